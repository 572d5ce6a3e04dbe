#include "capture/tracker.h"

#include <event2/util.h>
#include <sys/param.h>
#include <sys/queue.h>

/* A connection that is over stays a while, to take in its stragglers. */
constexpr usec_t LINGER = 2 * SECOND;
/* Above the longest gap between retransmissions. */
constexpr usec_t IDLE_LIMIT = 5 * MINUTE;
/* A gap between packets counts for at most this, since the clock may have been set. */
constexpr usec_t LONGEST_STEP = 5 * SECOND;

enum {
    BUCKETS = 1 << 16,
    MOST_LINGERING = 4096,
};

typedef enum Phase {
    PHASE_OVER,
    PHASE_OPENING,
    PHASE_OPEN,
    PHASE_COUNT,
} Phase;

typedef struct Entry {
    LIST_ENTRY(Entry) in_bucket;
    TAILQ_ENTRY(Entry) in_queue;
    Phase phase;
    usec_t active; /* by the tracker's clock */
    Flow flow;
} Entry;

typedef LIST_HEAD(, Entry) Bucket;

/* Least recently active first. */
typedef struct Queue {
    TAILQ_HEAD(, Entry) entries;
    size_t count;
} Queue;

struct Tracker {
    FlowEnded *ended;
    void *user;
    Bucket buckets[BUCKETS];
    Queue queues[PHASE_COUNT];
    Entry *latest;      /* or null. Most packets come in runs of one connection. */
    uint64_t secret[3]; /* keeps a sender from aiming at one bucket */
    usec_t clock;       /* how long the capture has run, without its steps */
    usec_t time;        /* of the latest packet */
    usec_t next_expiry;
    usec_t last_loss;
    Glossary glossary;
    Voices voices;
    TrackerCounts counts;
};

Tracker *tracker_new(FlowEnded *ended, void *user) {
    Tracker *tracker = NEW(Tracker);
    tracker->ended = ended;
    tracker->user = user;
    FOREACH_STATIC (queue, tracker->queues)
        TAILQ_INIT(&queue->entries);
    evutil_secure_rng_get_bytes(tracker->secret, sizeof tracker->secret);
    return tracker;
}

static uint64_t mix(uint64_t a, uint64_t b) {
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint64_t hash_address(const Tracker *tracker, const Address *address) {
    uint64_t words[2];
    memcpy(words, address->bytes, sizeof words);
    uint64_t host = mix(words[0] ^ tracker->secret[0], words[1] ^ tracker->secret[1]);
    return mix(host ^ address->port, tracker->secret[2] | 1);
}

/* The same for both directions. */
static inline Bucket *bucket_of(Tracker *tracker, const Packet *packet) {
    uint64_t sum =
        hash_address(tracker, &packet->source) + hash_address(tracker, &packet->destination);
    return &tracker->buckets[(sum >> 32) % BUCKETS];
}

/* Ports differ most often, and packets have no scope. */
static inline bool same_end(const Address *known, const Address *seen) {
    return known->port == seen->port && known->family == seen->family &&
           memcmp(known->bytes, seen->bytes, sizeof seen->bytes) == 0;
}

static inline bool runs(const Flow *flow, End from, const Packet *packet) {
    return same_end(&flow->ends[from].address, &packet->source) &&
           same_end(&flow->ends[other_end(from)].address, &packet->destination);
}

static inline bool matches(const Entry *entry, const Packet *packet, End *from) {
    return runs(&entry->flow, *from = END_CLIENT, packet) ||
           runs(&entry->flow, *from = END_SERVER, packet);
}

static inline Entry *find(Tracker *tracker, const Packet *packet, End *from) {
    Entry *entry = tracker->latest;
    if (entry && matches(entry, packet, from))
        return entry;
    LIST_FOREACH (entry, bucket_of(tracker, packet), in_bucket)
        if (matches(entry, packet, from))
            break;
    return entry;
}

static void enqueue(Tracker *tracker, Entry *entry) {
    entry->phase = flow_is_over(&entry->flow) ? PHASE_OVER
                   : entry->flow.established  ? PHASE_OPEN
                                              : PHASE_OPENING;
    entry->active = tracker->clock;
    tracker->latest = entry;
    TAILQ_INSERT_TAIL(&tracker->queues[entry->phase].entries, entry, in_queue);
    tracker->queues[entry->phase].count++;
}

static void dequeue(Queue *queue, Entry *entry) {
    TAILQ_REMOVE(&queue->entries, entry, in_queue);
    queue->count--;
}

static void show(const Tracker *tracker, const Entry *entry, FlowEnded *visit, void *user) {
    Outcome outcome;
    outcome_of(&entry->flow,
               entry->flow.first <= tracker->last_loss ? 0 : tracker->clock - entry->active,
               &outcome);
    visit(&entry->flow, &outcome, user);
}

static void retire(Tracker *tracker, Queue *queue, Entry *entry) {
    dequeue(queue, entry);
    LIST_REMOVE(entry, in_bucket);
    tracker->latest = nullptr;
    flow_end(&entry->flow, &tracker->glossary);
    if (tracker->ended)
        show(tracker, entry, tracker->ended, tracker->user);
    flow_close(&entry->flow, &tracker->glossary);
    free(entry);
}

static void retire_oldest(Tracker *tracker, Queue *queue) {
    retire(tracker, queue, TAILQ_FIRST(&queue->entries));
}

/* The longer queue gives way, so that a flood of SYNs cannot push out real connections. */
static void make_room(Tracker *tracker) {
    Queue *over = &tracker->queues[PHASE_OVER], *opening = &tracker->queues[PHASE_OPENING],
          *open = &tracker->queues[PHASE_OPEN];
    while (over->count > MOST_LINGERING)
        retire_oldest(tracker, over);
    if (opening->count + open->count < MOST_FLOWS)
        return;
    retire_oldest(tracker, opening->count > open->count ? opening : open);
    tracker->counts.evicted++;
}

static void expire(Tracker *tracker) {
    tracker->next_expiry = tracker->clock + LINGER / 4;
    FOREACH_STATIC (queue, tracker->queues) {
        usec_t limit = queue == &tracker->queues[PHASE_OVER] ? LINGER : IDLE_LIMIT;
        while (queue->count && tracker->clock - TAILQ_FIRST(&queue->entries)->active > limit)
            retire_oldest(tracker, queue);
    }
}

void tracker_advance(Tracker *tracker, usec_t time) {
    usec_t step = time - tracker->time;
    /* Packets of several queues are a little out of order. */
    if (step <= 0 && step > -LONGEST_STEP)
        return;
    if (step > 0 && step < HOUR)
        tracker->clock += MIN(step, LONGEST_STEP);
    tracker->time = time;
    if (tracker->clock >= tracker->next_expiry)
        expire(tracker);
}

static void count(TrackerCounts *counts, const Packet *packet) {
    if (!counts->packets++ || packet->time < counts->first)
        counts->first = packet->time;
    counts->last = MAX(counts->last, packet->time);
    counts->kinds[packet->kind]++;
    if (packet->kind == PACKET_UNKNOWN_LINK)
        counts->unknown_link = packet->link;
}

/* The packet's entry, taken out of its queue, and its sender; or null. */
static Entry *claim(Tracker *tracker, const Packet *packet, End *from) {
    Entry *entry = find(tracker, packet, from);
    if (entry && !flow_is_replaced_by(&entry->flow, packet, *from)) {
        dequeue(&tracker->queues[entry->phase], entry);
        return entry;
    }
    if (entry)
        retire(tracker, &tracker->queues[entry->phase], entry);
    if (!flow_can_open(packet))
        return nullptr;
    make_room(tracker);
    entry = xmalloc(sizeof *entry);
    flow_open(&entry->flow, packet);
    LIST_INSERT_HEAD(bucket_of(tracker, packet), entry, in_bucket);
    *from = runs(&entry->flow, END_CLIENT, packet) ? END_CLIENT : END_SERVER;
    return entry;
}

uint32_t tracker_feed(Tracker *tracker, const Packet *packet) {
    count(&tracker->counts, packet);
    tracker_advance(tracker, packet->time);
    if (packet->kind == PACKET_ECHO_REPLY)
        voices_hear(&tracker->voices, packet);
    End from = END_CLIENT;
    Entry *entry = packet->kind <= PACKET_ICMP_ERROR ? claim(tracker, packet, &from) : nullptr;
    if (!entry)
        return packet->header_size;

    Flow *flow = &entry->flow;
    if (flow_feed(flow, packet, from, &tracker->glossary))
        voices_hear(&tracker->voices, packet);
    enqueue(tracker, entry);
    return flow_public_size(flow, packet, from);
}

bool tracker_follows(Tracker *tracker, const Packet *packet) {
    return find(tracker, packet, &(End){END_CLIENT});
}

void tracker_note_loss(Tracker *tracker, usec_t time) {
    tracker->last_loss = time;
}

void tracker_peek(const Tracker *tracker, FlowEnded *visit, void *user) {
    const Entry *entry;
    FOREACH_STATIC (queue, tracker->queues)
        TAILQ_FOREACH (entry, &queue->entries, in_queue)
            show(tracker, entry, visit, user);
}

void tracker_finish(Tracker *tracker) {
    FOREACH_STATIC (queue, tracker->queues)
        while (queue->count)
            retire_oldest(tracker, queue);
}

const TrackerCounts *tracker_counts(const Tracker *tracker) {
    return &tracker->counts;
}

const Voices *tracker_voices(const Tracker *tracker) {
    return &tracker->voices;
}

void tracker_free(Tracker *tracker) {
    if (!tracker)
        return;
    tracker->ended = nullptr;
    tracker_finish(tracker);
    glossary_clear(&tracker->glossary);
    voices_clear(&tracker->voices);
    free(tracker);
}
