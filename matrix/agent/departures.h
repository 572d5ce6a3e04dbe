/* Autoscalers remove Nodes without a cordon, and only a watch of every Node would show their
 * taints. So an agent asks for a peer's Node when that peer fails. */
#pragma once

#include "matrix/agent/access.h"

typedef struct Departures Departures;

/* `changed` is called from the event loop when departures_include answers otherwise. */
Departures *departures_new(struct event_base *base, Access *access, void (*changed)(void *user),
                           void *user);
/* Before its access is freed. */
void departures_free(Departures *departures);

/* Asks, unless it has lately. A Node that is leaving is asked about until it is gone or stays. */
void departures_ask(Departures *departures, const char *node);
bool departures_include(const Departures *departures, const char *node);
