/* The node around a pod's network namespace. kube-proxy and network policies act there, on packets
 * that it forwards. It is taken to be the namespace of process 1. */
#pragma once

#include "prober/evidence.h"
#include "prober/host/firewall/facts.h"
#include "prober/host/route.h"

/* Kept for one round. A zeroed one is ready. */
typedef struct Outer {
    Ruleset *rulesets[2];
    Routing routing;
} Outer;

/* Whether whyconn is in another network namespace than process 1. */
bool outer_exists(void);
/* For an attempt whose SYN failed. It takes root, and leaves `facts` empty without. */
void outer_inspect(Outer *outer, const Attempt *attempt, OuterFacts *facts);
void outer_clear(Outer *outer);
