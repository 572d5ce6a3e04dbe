/* Turns the rules that a walk found into facts: their words, and what their counters and queues
 * did during the round. */
#pragma once

#include "prober/host/firewall/facts.h"
#include "prober/host/firewall/trace.h"

/* The host at the end of the round, for one address family. Each part is read when first needed.
 * A zeroed one is ready. */
typedef struct Aftermath {
    Ruleset *ruleset;
    Queues queues;
    bool queues_tried, queues_read;
    SocketOwners owners;
    bool owners_read;
} Aftermath;

void aftermath_clear(Aftermath *aftermath);

/* `since` is when the follow-up connects began, or 0 if there were none. */
Stop stop_from_hit(const Walk *walk, const Hit *hit, usec_t since, Aftermath *aftermath);

/* Marks the hit that nftrace saw. It adds one if the walk had missed it. */
void walk_add_traced(Walk *walk, const TracedDrop *drop);
