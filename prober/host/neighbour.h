/* The kernel's ARP and neighbour-discovery table. It needs no privilege. */
#pragma once

#include "prober/host/facts.h"

/* The table at one moment. A zeroed one is read when it is first asked. */
typedef struct NeighbourTable {
    bool read, complete;
    ARRAY(struct Neighbour) entries;
    Map by_place;
} NeighbourTable;

/* A failure that is older than `since`, a monotonic time, does not count. */
NeighbourState neighbour_state(NeighbourTable *table, int device, const Address *address,
                               usec_t since);
void neighbour_table_clear(NeighbourTable *table);
