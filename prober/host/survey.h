/* The host's tables at the end of a round. Each is read when a probe first needs it and then
 * serves all the others, which keeps thousands of failures linear. */
#pragma once

#include "prober/host/conntrack.h"
#include "prober/host/neighbour.h"
#include "prober/host/sockets.h"
#include "prober/node.h"

/* A zeroed one with `node` set is ready. */
typedef struct Survey {
    const Node *node; /* may be NULL */
    Routing routing;
    NeighbourTable neighbours;
    Conntrack conntrack;
    ListenerTable listeners;

    bool owners_read, processes_read, retransmitting_read, log_read;
    SocketOwners owners;
    Processes processes;
    bool processes_visible;
    Sockets retransmitting;
    unsigned censuses;
    char *fatal_line, *fatal_source;
} Survey;

void survey_clear(Survey *survey);

/* No process if the holder is unknown. */
Process survey_owner(Survey *survey, const Socket *socket);
/* No process if none has that name; see `processes_visible` afterwards. */
Process survey_process(Survey *survey, const char *name);

/* Each of these fills its own part of `facts`, whose destination and route are set. */

/* survey_sockets.c */
Listener survey_serving_listener(ListenerTable *table, const HostFacts *facts);
void survey_listeners(Survey *survey, HostFacts *facts);
/* Sets `stuck` if the component's connection to `peer` is, or one whose owner is hidden. */
void survey_stuck(Survey *survey, const char *component, const Address *peer, StuckFacts *stuck);

/* survey_ports.c */
void survey_ports(Survey *survey, HostFacts *facts);

/* survey_node.c */
void survey_node(Survey *survey, Service service, HostFacts *facts);
void survey_service_ip(Survey *survey, HostFacts *facts);
