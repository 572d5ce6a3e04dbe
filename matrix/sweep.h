/* One sweep: probes a plan's paths on an event loop, with those that discovery adds meanwhile, and
 * judges them. Several sweeps can share a loop. */
#pragma once

#include "capture/witness.h"
#include "matrix/discover/discover.h"
#include "matrix/health/health.h"
#include "matrix/report/report.h"
#include "prober/dial/resolver.h"

/* All that it points to is borrowed, and outlives the sweep. */
typedef struct SweepOptions {
    unsigned attempts; /* for each path and address */
    usec_t timeout;    /* for each stage; 0 for the defaults */
    NameFiles names;
    unsigned kinds; /* a bit for each PathKind to report; 0 for all */
    bool trace;
    Witness *witness; /* may be null */
    /* With one, etcd's figures are those since earlier sweeps, and not since its start. */
    HealthHistory *history;

    /* Called once from the event loop when all is done. It may call sweep_finish. */
    void (*ended)(void *user);
    /* May be null, for yes. Whether a failure at this address is to get experiments. */
    bool (*investigates)(void *user, const Path *path, const Attempt *trouble);
    /* May be null, for yes. Sees each row that was probed, and says whether the witness is to keep
     * its packets. */
    bool (*judged)(void *user, const Probe *probe, const Row *row);
    void *user;
} SweepOptions;

/* Fills the empty plan, and sets `discovery` if one made it. Both are then the caller's. */
typedef int PlanMaker(void *user, Plan *plan, Discovery **discovery, Error *error);

typedef struct Sweep Sweep;

/* `discovery` made the plan, or is null. Both outlive the sweep, and a discovery serves only one.
 */
Sweep *sweep_start(struct event_base *base, Plan *plan, Discovery *discovery,
                   const SweepOptions *options);
/* How many probes have ended, for a progress line. */
void sweep_progress(const Sweep *sweep, size_t *ended, size_t *all);
/* Stops what still runs, adds the verdicts to the report, concludes it and frees the sweep.
 * Fails if whyconn's own trouble left a path without a verdict; the report is whole even then. */
int sweep_finish(Sweep *sweep, Report *report, Error *error);

/* Adds the plan's paths to the report as skipped, for a dry run. */
void sweep_list(const Plan *plan, unsigned kinds, Report *report);
