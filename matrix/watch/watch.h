/* A watch sweeps again and again, and remembers in constant memory how each path has fared.
 *
 * Rounds begin on time even while earlier ones still wait for a silent path, and are reported in
 * the order in which they began. Experiments run when an outage begins, and their cause stays. */
#pragma once

#include "matrix/sweep.h"
#include "matrix/watch/history.h"

typedef struct WatchOptions {
    SweepOptions sweep; /* its callbacks and history are the watch's to set */
    usec_t interval;
    bool jitter;         /* each wait is then up to a tenth longer or shorter */
    usec_t duration;     /* no round begins after this long; 0 for no end */
    size_t most_outages; /* of those that have ended, the latest so many are remembered */

    /* Called at the start, and before a round if the plan is `refresh` old (0: never), after
     * watch_replan, or when a certificate or credential has begun to fail. If a later call fails,
     * the old plan stays and the reports carry a notice. A discovery asks its questions in the
     * plan's first round. What it learnt is carried over to later plans while nobody answers. */
    PlanMaker *make_plan;
    usec_t refresh;

    /* These may be null. They are called from the event loop, and must not free the watch. */
    /* A path's status or cause is not what it was, or is known for the first time. `change` is a
     * line of `--watch`'s output, which docs/watch.md describes. */
    void (*changed)(void *user, json_t *change);
    /* After a round's changes. The report is the one that watch_report gives from now on. The
     * user may add to it, and then calls report_conclude if that adds rows. */
    void (*reported)(void *user, Report *report);
    /* The duration is over, and so is the last round. */
    void (*ended)(void *user);
    void *user;
} WatchOptions;

typedef struct Watch Watch;

/* Makes the first plan and begins the first round. It fails as make_plan does. */
int watch_start(struct event_base *base, const WatchOptions *options, Watch **watch, Error *error);
void watch_free(Watch *watch);
DEFINE_AUTO(Watch, watch_free)

/* The next round gets a fresh plan. */
void watch_replan(Watch *watch);

/* The latest round's report, valid until the next; null before the first. Its details hold
 * `interval_ms` and `outages`, which are those under way and those remembered, oldest first. */
const Report *watch_report(const Watch *watch);

const History *watch_history(const Watch *watch);

/* Begins no more rounds, and reports what is known of those under way. */
void watch_stop(Watch *watch);
