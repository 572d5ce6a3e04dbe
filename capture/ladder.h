/* The first packets of a connection, kept small, and drawn a line each. A zeroed Ladder is empty.
 */
#pragma once

#include "capture/dialogue.h"
#include "capture/packet.h"

typedef struct Rung {
    uint32_t time; /* after the first, in tenths of a millisecond */
    uint16_t size;
    uint8_t flags, ttl;
    uint8_t end;
    Said said;
    bool icmp;
    uint8_t repeats;
} Rung;

typedef struct Ladder {
    usec_t start;
    uint32_t last_sequence[2], last_time[2]; /* of each end */
    uint8_t count;
    bool abridged; /* the last rung has replaced others */
    Rung rungs[12];
} Ladder;

void ladder_add(Ladder *ladder, const Packet *packet, End from, Said said);
/* `icmp` describes its ICMP rungs. */
void ladder_draw(const Ladder *ladder, const IcmpFacts *icmp, Lines *lines);
