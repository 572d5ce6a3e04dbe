/* Follows every TCP connection of a capture in bounded memory, and reports each once. */
#pragma once

#include "capture/outcome.h"
#include "capture/voices.h"

enum {
    MOST_FLOWS = 40000,
};

typedef struct Tracker Tracker;

/* The flow lasts for the call; what the outcome points to, as long as the tracker. */
typedef void FlowEnded(const Flow *flow, const Outcome *outcome, void *user);

typedef struct TrackerCounts {
    uint64_t packets;
    uint64_t kinds[PACKET_KIND_COUNT];
    uint64_t evicted;   /* connections given up for want of room */
    usec_t first, last; /* of all packets */
    uint16_t unknown_link;
} TrackerCounts;

Tracker *tracker_new(FlowEnded *ended, void *user);
void tracker_free(Tracker *tracker);
DEFINE_AUTO(Tracker, tracker_free)

/* Returns how many of its frame's bytes are headers or part of a TLS handshake. */
uint32_t tracker_feed(Tracker *tracker, const Packet *packet);
/* Whether the packet is of, or about, a connection that it has open. */
bool tracker_follows(Tracker *tracker, const Packet *packet);
/* The capture was listening until this time. */
void tracker_advance(Tracker *tracker, usec_t time);
/* The capture lost packets before this time, so an older connection's silence proves nothing. */
void tracker_note_loss(Tracker *tracker, usec_t time);
/* Shows the connections that were not reported yet as they stand, and leaves them be. */
void tracker_peek(const Tracker *tracker, FlowEnded *visit, void *user);
/* Reports all that remain. */
void tracker_finish(Tracker *tracker);

const TrackerCounts *tracker_counts(const Tracker *tracker);
const Voices *tracker_voices(const Tracker *tracker);
