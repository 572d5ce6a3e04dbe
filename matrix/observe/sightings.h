/* What one capture saw of each connection, in a form that finds the same connection in another
 * capture, across NAT. A zeroed Sightings is empty. */
#pragma once

#include "capture/outcome.h"

enum {
    MOST_SIGHTINGS = 1 << 20,
};

typedef struct Sighting {
    uint32_t origins[2]; /* each end's first sequence number, which NAT leaves alone */
    uint32_t heard[2];   /* how many bytes of each end's data were captured without a gap */
    uint32_t hosts[2];   /* digests of the addresses */
    uint16_t ports[2];
    uint8_t ttls[2]; /* 0 for an end that was not seen */
    bool resets[2];
    bool accepted; /* a SYN-ACK was seen */
    uint8_t course;
    uint8_t syns;
    usec_t first, last_syn, last;
    usec_t stuck;        /* since when its undelivered data waits, if that is its course */
    usec_t answer_delay; /* from the SYN to its answer */
} Sighting;

typedef struct Sightings {
    ARRAY(Sighting) all;
    const Sighting **by_origin, **by_port;
    bool overflowed;
} Sightings;

Sighting sighting_of(const Flow *flow, const Outcome *outcome);
/* Whether two sightings are surely of one connection, and begin with the same SYN. */
bool sightings_are_twins(const Sighting *a, const Sighting *b);
/* Of two sightings of one connection, whether `a` was made nearer the client than `b`. */
bool sighting_is_nearer_client(const Sighting *a, const Sighting *b, bool if_equal);

void sightings_add(Sightings *sightings, const Sighting *sighting);
/* After the last is added, and before any is looked for. */
void sightings_index(Sightings *sightings);
/* The same connection as `wanted`, which another capture saw; or null. `expected` is when it
 * began by this capture's clock, or 0 if the clocks are not yet compared. */
const Sighting *sightings_find(const Sightings *sightings, const Sighting *wanted, usec_t expected);
void sightings_clear(Sightings *sightings);
