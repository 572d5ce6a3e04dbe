/* Before `kubeadm init`: whether connections to this node's own addresses, and to its balancer,
 * will come back to it. */
#pragma once

#include "matrix/sweep.h"

typedef struct PreflightOptions {
    const DiscoverOptions *discover; /* for the external addresses and the cloud */
    Lines balancers;                 /* HOST or HOST:PORT */
    usec_t wait;                     /* for the balancers to admit this node */
} PreflightOptions;

typedef struct Preflight Preflight;

/* Starts to listen and fills the empty plan, which outlives the result. To ask the cloud and to
 * wait for balancers, it runs the event loop. */
int preflight_open(struct event_base *base, const PreflightOptions *options,
                   const SweepOptions *sweep_options, Plan *plan, Preflight **preflight,
                   Error *error);
void preflight_free(Preflight *preflight);
DEFINE_AUTO(Preflight, preflight_free)

/* After the plan's sweep: revises the verdicts by what the listening end saw. */
void preflight_conclude(const Preflight *preflight, Report *report);
