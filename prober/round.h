/* The engine: one round of probing a set of paths on an event loop, with its follow-up
 * experiments. Several rounds can share a loop. */
#pragma once

#include "prober/dial/resolver.h"
#include "prober/inspector.h"

typedef struct RoundOptions {
    unsigned attempts; /* for each path and address */
    usec_t timeout;    /* for each stage; 0 for the defaults, which depend on signs of life */
    NameFiles names;
    Inspectors inspectors; /* the round takes them over */

    /* Called from the event loop. They may add paths; `idle` may finish and free the round. */
    void (*idle)(void *user);
    /* May be null. An attempt got an HTTP answer from a server that it does not distrust. */
    void (*answered)(void *user, const Path *path, const Attempt *attempt);
    /* May be null, for yes. Whether a failure at this address is to get experiments. */
    bool (*investigates)(void *user, const Path *path, const Attempt *trouble);
    void *user;
} RoundOptions;

typedef struct Round Round;

Round *round_new(struct event_base *base, const RoundOptions *options);
void round_free(Round *round);

/* The path outlives the round. */
void round_add(Round *round, const Path *path);
bool round_busy(const Round *round);
/* How many probes have ended, for a progress line. */
void round_progress(const Round *round, size_t *ended, size_t *all);
/* Stops what still runs, and completes the evidence. Call it once. */
void round_finish(Round *round);
/* After round_finish: one probe for each of the path's addresses, or one if it has none. */
const Probes *round_probes(const Round *round, const Path *path);
