/* What has to be seen while a suspect's follow-up connects are made: the drop counters, who claims
 * the next hop, the listener's queue, and whether the target answers by another link. */
#pragma once

#include "prober/host/inventory.h"

typedef struct Lookout Lookout;

Lookout *lookout_new(void);
void lookout_free(Lookout *lookout);

/* `facts` has its destination and route, and outlives the lookout's last use. Returns how long
 * answers may take to come. */
usec_t lookout_begin(Lookout *lookout, const Evidence *evidence, HostFacts *facts);
void lookout_before_connect(Lookout *lookout);
void lookout_after_connect(Lookout *lookout, const HostFacts *facts);
/* Adds what it saw to each suspect's facts. */
void lookout_end(Lookout *lookout);
