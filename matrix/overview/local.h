/* The agents that run on this node, found by their processes. */
#pragma once

#include "prober/base/text.h"

/* It owns its strings, each of which is null if it is unknown. */
typedef struct LocalAgents {
    char *root, *secrets; /* an agent's secrets folder, and the root that it is under */
    char *host, *pod;     /* the address and port of each network's agent */
} LocalAgents;

LocalAgents local_agents_find(void);
void local_agents_clear(LocalAgents *agents);
