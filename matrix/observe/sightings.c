#include "matrix/observe/sightings.h"

#include <zlib.h>

/* The first SYN to get through may be the last that Linux sends. */
constexpr usec_t LONGEST_DELAY = 130 * SECOND;

enum {
    /* Bounds the search among connections that share a number. */
    MOST_CANDIDATES = 256,
};

Sighting sighting_of(const Flow *flow, const Outcome *outcome) {
    Sighting sighting = {
        .accepted = flow->ends[END_SERVER].sent_syn,
        .course = outcome->signature.course,
        .syns = flow->syns,
        .first = flow->first,
        .last_syn = flow->syns ? flow->last_syn : flow->first,
        .last = flow->last,
        .stuck = flow->ends[outcome->signature.culprit].stream.waiting_since,
        .answer_delay = outcome->connect_time,
    };
    for (End end = END_CLIENT; end <= END_SERVER; end++) {
        const Party *party = &flow->ends[end];
        sighting.origins[end] = party->stream.origin;
        sighting.heard[end] = party->stream.heard;
        sighting.hosts[end] = (uint32_t)crc32(0, party->address.bytes, sizeof party->address.bytes);
        sighting.ports[end] = party->address.port;
        sighting.ttls[end] = party->first_ttl ? party->first_ttl : party->reset_ttl;
        sighting.resets[end] = party->sent_reset;
    }
    return sighting;
}

bool sightings_are_twins(const Sighting *a, const Sighting *b) {
    bool same_data = a->heard[END_CLIENT] && memcmp(a->heard, b->heard, sizeof a->heard) == 0;
    return a->syns && a->syns == b->syns &&
           (a->origins[END_CLIENT] == b->origins[END_CLIENT] || same_data);
}

bool sighting_is_nearer_client(const Sighting *a, const Sighting *b, bool if_equal) {
    if (a->ttls[END_CLIENT] && b->ttls[END_CLIENT] && a->ttls[END_CLIENT] != b->ttls[END_CLIENT])
        return a->ttls[END_CLIENT] > b->ttls[END_CLIENT];
    if (!a->ttls[END_SERVER] != !b->ttls[END_SERVER] && a->syns > 1 && b->syns > 1)
        return !a->ttls[END_SERVER];
    if (a->answer_delay && b->answer_delay && a->answer_delay != b->answer_delay)
        return a->answer_delay > b->answer_delay;
    return if_equal;
}

void sightings_add(Sightings *sightings, const Sighting *sighting) {
    if (sightings->all.count == MOST_SIGHTINGS)
        sightings->overflowed = true;
    else
        ARRAY_PUSH(&sightings->all, *sighting);
}

typedef uint64_t SortKey(const Sighting *sighting);

static uint64_t origin_key(const Sighting *sighting) {
    return sighting->origins[END_CLIENT];
}

static uint64_t port_key(const Sighting *sighting) {
    return (uint64_t)(sighting->hosts[END_CLIENT] ^ sighting->hosts[END_SERVER]) << 32 |
           (uint64_t)sighting->ports[END_CLIENT] << 16 | sighting->ports[END_SERVER];
}

static int compare(const void *left, const void *right, void *key_of) {
    SortKey *key = *(SortKey **)key_of;
    uint64_t a = key(*(const Sighting *const *)left), b = key(*(const Sighting *const *)right);
    return (a > b) - (a < b);
}

static const Sighting **sorted(const Sightings *sightings, SortKey *key) {
    const Sighting **index = xcalloc(sightings->all.count, sizeof(void *));
    for (size_t i = 0; i < sightings->all.count; i++)
        index[i] = &sightings->all.items[i];
    qsort_r(index, sightings->all.count, sizeof(void *), compare, &key);
    return index;
}

void sightings_index(Sightings *sightings) {
    sightings->by_origin = sorted(sightings, origin_key);
    sightings->by_port = sorted(sightings, port_key);
}

/* Among a million connections some share a number by chance, so something else must agree. */
static bool agrees(const Sighting *a, const Sighting *b, usec_t expected) {
    if (a->ports[END_CLIENT] == b->ports[END_CLIENT])
        return true;
    if (a->accepted && b->accepted)
        return a->origins[END_SERVER] == b->origins[END_SERVER];
    return expected || a->ports[END_SERVER] == b->ports[END_SERVER];
}

/* The nearest in time of those with the same key. */
static const Sighting *search(const Sighting **index, size_t count, SortKey *key,
                              const Sighting *wanted, usec_t expected) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (key(index[middle]) < key(wanted))
            low = middle + 1;
        else
            high = middle;
    }
    const Sighting *best = nullptr;
    usec_t nearest = LONGEST_DELAY;
    for (size_t i = low; i < count && i < low + MOST_CANDIDATES && key(index[i]) == key(wanted);
         i++) {
        usec_t distance = expected ? llabs(index[i]->first - expected) : 0;
        if (distance < nearest && agrees(index[i], wanted, expected)) {
            best = index[i];
            nearest = distance;
        }
    }
    return best;
}

const Sighting *sightings_find(const Sightings *sightings, const Sighting *wanted,
                               usec_t expected) {
    size_t count = sightings->all.count;
    const Sighting *found = search(sightings->by_origin, count, origin_key, wanted, expected);
    /* Some firewalls rewrite sequence numbers. Without NAT, the addresses and ports still agree. */
    return found ? found : search(sightings->by_port, count, port_key, wanted, expected);
}

void sightings_clear(Sightings *sightings) {
    ARRAY_CLEAR(&sightings->all);
    free(sightings->by_origin);
    free(sightings->by_port);
}
