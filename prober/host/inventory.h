/* The host's tables at the end of a round. Each is read when a probe first needs it and then
 * serves all the others, which keeps thousands of failures linear. */
#pragma once

#include "prober/host/conntrack.h"
#include "prober/host/neighbour.h"
#include "prober/host/sockets.h"
#include "prober/node.h"

/* A zeroed one with `node` set is ready. */
typedef struct Inventory {
    const Node *node; /* may be null */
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
} Inventory;

void inventory_clear(Inventory *inventory);

/* No process if the holder is unknown. */
Process inventory_owner(Inventory *inventory, const Socket *socket);
/* No process if none has that name; see `processes_visible` afterwards. */
Process inventory_process(Inventory *inventory, const char *name);

/* Each of these fills its own part of `facts`, whose destination and route are set. */

/* inventory_sockets.c */
Listener inventory_serving_listener(ListenerTable *table, const HostFacts *facts);
void inventory_listeners(Inventory *inventory, HostFacts *facts);
/* Sets `stuck` if the component's connection to `peer` is, or one whose owner is hidden. */
void inventory_stuck(Inventory *inventory, const char *component, const Address *peer,
                     StuckFacts *stuck);

/* inventory_ports.c */
void inventory_ports(Inventory *inventory, HostFacts *facts);

/* inventory_node.c */
void inventory_node(Inventory *inventory, Service service, HostFacts *facts);
void inventory_service_ip(Inventory *inventory, HostFacts *facts);
