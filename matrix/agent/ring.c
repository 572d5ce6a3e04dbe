#include "matrix/agent/ring.h"

enum {
    /* How far a missing zone is sought, in multiples of the peer count. Without a limit, the only
     * Node of a zone would be probed by every other. */
    REACH = 3
};

typedef struct Place {
    uint64_t distance; /* round the ring from self */
    const Member *member;
    bool taken;
} Place;

typedef ARRAY(Place) Places;

/* FNV-1a, then stirred, since the names of Nodes differ in their last characters only. Agents of
 * different releases must agree on it. */
static uint64_t position_of(const char *name) {
    uint64_t hash = 0xcbf29ce484222325;
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 0x100000001b3;
    hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ hash >> 27) * 0x94d049bb133111eb;
    return hash ^ hash >> 31;
}

static int compare_places(const void *left, const void *right) {
    const Place *a = left, *b = right;
    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    return strcmp(a->member->name, b->member->name);
}

static Places successors(const Roster *roster, const char *self) {
    uint64_t origin = position_of(self);
    Places places = {};
    FOREACH (member, &roster->members)
        if (member_state(member) == MEMBER_READY && !text_equal(member->name, self))
            ARRAY_PUSH(&places, ((Place){position_of(member->name) - origin, member}));
    ARRAY_SORT(&places, compare_places);
    return places;
}

static bool has_zone(const Peers *peers, const char *zone) {
    FOREACH (peer, peers)
        if (text_equal((*peer)->zone, zone))
            return true;
    return false;
}

static void take_until(Places *places, Peers *peers, size_t count, bool new_zones_only) {
    FOREACH (place, places) {
        if (peers->count >= count || place->taken ||
            (new_zones_only && has_zone(peers, place->member->zone)))
            continue;
        place->taken = true;
        ARRAY_PUSH(peers, place->member);
    }
}

Peers ring_peers(const Roster *roster, const char *self, size_t count) {
    Places places = successors(roster, self);
    if (places.count > REACH * count)
        places.count = REACH * count;
    Peers peers = {};
    take_until(&places, &peers, count - count / 3, false);
    take_until(&places, &peers, count, true);
    take_until(&places, &peers, count, false);
    ARRAY_CLEAR(&places);
    return peers;
}
