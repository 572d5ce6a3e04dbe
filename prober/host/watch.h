/* What has to be seen while a suspect's follow-up connects are made: the drop counters, who claims
 * the next hop, the listener's queue, and whether the target answers by another link. */
#pragma once

#include "prober/host/inventory.h"

typedef struct Watch Watch;

Watch *watch_new(void);
void watch_free(Watch *watch);

/* `facts` has its destination and route, and outlives the watch's last use. Returns how long
 * answers may take to come. */
usec_t watch_begin(Watch *watch, const Evidence *evidence, HostFacts *facts);
void watch_before_connect(Watch *watch);
void watch_after_connect(Watch *watch, const HostFacts *facts);
/* Adds what it saw to each suspect's facts. */
void watch_end(Watch *watch);
