#include "matrix/health/history.h"

constexpr usec_t SLOT = MINUTE;
constexpr usec_t RECENT = MINUTE;
constexpr usec_t LASTING = 10 * MINUTE;
constexpr usec_t LOOK_AGAIN = 5 * MINUTE;
/* A process's start time is worked out from the boot time, which wavers. */
constexpr usec_t SAME_START = 1500 * MILLISECOND;

enum {
    SLOTS = LASTING / SLOT + 1,
    MOST_TRAILS = 2 * MOST_MEMBERS,
    MOST_RECOLLECTIONS = 8,
};

typedef struct Slot {
    usec_t start, end; /* `end` is 0 in an unused one */
    Ledger change;
} Slot;

typedef struct Trail {
    uint64_t id;
    EtcdSample last;   /* its ID is 0 before the first */
    Slot slots[SLOTS]; /* newest first */
} Trail;

struct HealthHistory {
    ARRAY(Trail) trails;
    Recollection recollections[MOST_RECOLLECTIONS];
};

HealthHistory *health_history_new(void) {
    return NEW(HealthHistory);
}

static void recollection_clear(Recollection *recollection) {
    free(recollection->key);
    api_load_clear(&recollection->load);
    *recollection = (Recollection){};
}

void health_history_free(HealthHistory *history) {
    if (!history)
        return;
    ARRAY_CLEAR(&history->trails);
    FOREACH_STATIC (recollection, history->recollections)
        recollection_clear(recollection);
    free(history);
}

static Trail *trail_of(HealthHistory *history, uint64_t id, usec_t now) {
    Trail *stalest = nullptr;
    FOREACH (trail, &history->trails) {
        if (trail->id == id)
            return trail;
        if (!stalest || trail->slots[0].end < stalest->slots[0].end)
            stalest = trail;
    }
    bool full = stalest && history->trails.count >= MOST_TRAILS;
    Trail *trail = full ? stalest : ARRAY_ADD(&history->trails);
    *trail = (Trail){.id = id, .slots[0] = {now, now}};
    return trail;
}

static bool has_restarted(const EtcdSample *last, const EtcdSample *sample) {
    const size_t fsyncs = COUNTER_FSYNC + DISK_BUCKETS - 1;
    if (last->started && sample->started)
        return llabs(sample->started - last->started) > SAME_START;
    return sample->ledger.counts[fsyncs] < last->ledger.counts[fsyncs];
}

static Ledger change_since(const EtcdSample *last, const EtcdSample *sample) {
    bool restarted = has_restarted(last, sample);
    Ledger change = restarted ? sample->ledger : ledger_since(&sample->ledger, &last->ledger);
    change.counts[COUNTER_RESTARTS] = restarted;
    /* The term outlives a process. Where it is not known, the leader changes stand alone. */
    if (last->term && sample->term)
        change.counts[COUNTER_TERMS] = sample->term > last->term ? sample->term - last->term : 0;
    else
        change.counts[COUNTER_TERMS] = change.counts[COUNTER_LEADER_CHANGES];
    return change;
}

static void note(Trail *trail, const Ledger *change, usec_t now) {
    Slot *slots = trail->slots;
    if (slots[0].end - slots[0].start >= SLOT) {
        memmove(slots + 1, slots, (SLOTS - 1) * sizeof *slots);
        slots[0] = (Slot){.start = slots[1].end};
    }
    slots[0].end = now;
    ledger_add(&slots[0].change, change);
}

static Period period_of(const Trail *trail, usec_t span, usec_t now) {
    Ledger sum = {};
    usec_t start = now;
    FOREACH_STATIC (slot, trail->slots)
        if (slot->end && now - slot->end < span) {
            ledger_add(&sum, &slot->change);
            start = slot->start;
        }
    return start < now ? ledger_period(&sum, now - start) : (Period){};
}

static Period since_start(const EtcdSample *sample) {
    Ledger ledger = sample->ledger;
    /* The first leader is elected in term 2. */
    ledger.counts[COUNTER_TERMS] = sample->term >= 2 ? sample->term - 2 : UINT64_MAX;
    usec_t uptime = sample->started ? clock_wall() - sample->started : 0;
    Period period = ledger_period(&ledger, uptime > 0 ? uptime : 0);
    period.since_start = true;
    return period;
}

void health_review(HealthHistory *history, EtcdMember *member, const EtcdSample *sample,
                   usec_t now) {
    if (!history) {
        if (sample)
            member->recent = member->lasting = since_start(sample);
        return;
    }
    Trail *trail = trail_of(history, member->id, now);
    Ledger change = {};
    /* Sweeps overlap while a path is silent, so a sample may be older than the last. */
    if (sample && sample->taken > trail->last.taken) {
        if (trail->last.id)
            change = change_since(&trail->last, sample);
        trail->last = *sample;
    }
    change.counts[COUNTER_LOSSY] = member->peer.lossy;
    change.counts[COUNTER_UNRESPONSIVE] = member->peer.late || member->peer.reach == REACH_STALLED;
    note(trail, &change, now);
    member->recent = period_of(trail, RECENT, now);
    member->lasting = period_of(trail, LASTING, now);
    /* etcd measures round trips only twice a minute. */
    if (!member->recent.round_trip)
        member->recent.round_trip = member->lasting.round_trip;
}

Recollection *health_recall(HealthHistory *history, const char *key, usec_t now, bool *due) {
    Recollection *place = history->recollections;
    FOREACH_STATIC (recollection, history->recollections) {
        if (text_equal(recollection->key, key)) {
            place = recollection;
            break;
        }
        if (recollection->time < place->time)
            place = recollection;
    }
    *due = !text_equal(place->key, key) || now - place->time >= LOOK_AGAIN;
    if (*due) {
        recollection_clear(place);
        *place = (Recollection){.key = xstrdup(key), .time = now};
    }
    return place;
}
