/* How each path has fared, round by round. It does no I/O, and its size depends on the number of
 * paths alone. It owns all that it points to. */
#pragma once

#include "matrix/watch/inquest.h"
#include "matrix/watch/latency.h"
#include "matrix/watch/outage.h"
#include "prober/base/map.h"

/* One path to one address. */
typedef struct Track {
    char *key;
    Address peer;
    uint64_t named_in; /* the last round that asked for it */
    uint64_t seen_in;  /* the last that was recorded, or 0 */
    bool gone;         /* the latest round did not have it */

    Row row; /* as last reported */
    uint64_t rounds, connections, lost, outages;
    Latency latency;
    Inquest inquest;

    /* It fails. That is an outage only if something depends on the path. */
    bool down;
    Outage outage;
    usec_t fell, answered; /* monotonic; `answered` is 0 until an answer has come since */

    bool kept_failing; /* what the capture file last got of it */
} Track;

/* A row of a round's report, with what else is known of it. */
typedef struct Reading {
    Track *track;
    size_t row;
    Sample sample;
} Reading;

typedef ARRAY(Reading) Readings;

typedef struct History {
    usec_t interval;
    size_t most_outages;
    void (*changed)(void *user, json_t *change); /* may be null */
    void *user;

    RenewDeadline deadline;
    usec_t began; /* wall time */
    uint64_t rounds, forgotten_outages;
    Status worst;
    ARRAY(Track *) tracks;
    Map by_key;
    ARRAY(Outage) ended;
} History;

/* The track stays at least until that round has been recorded. */
Track *history_track(History *history, const Path *path, const Address *peer, uint64_t round);

/* Takes each round in turn. It revises the report's verdicts by what earlier rounds found, drops
 * rows that repeat others, and concludes it. Unless the round is `partial`, a path that it lacks
 * is gone. */
void history_record(History *history, const Readings *readings, bool partial, Report *report);

typedef ARRAY(const Outage *) Outages;

/* Those under way and those remembered, by their start. Valid until the next round. */
Outages history_outages(const History *history);
void history_clear(History *history);
