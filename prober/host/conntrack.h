/* Connection tracking: how full its table is, and what NAT did to a connection. */
#pragma once

#include "prober/host/facts.h"

/* The table's fill at one moment. A zeroed one has not been read. */
typedef struct Conntrack {
    bool read;
    uint64_t count, limit;
    Netlink netlink;
    int error; /* negative errno, once the kernel has refused a query */
} Conntrack;

/* Reads the count and the limit at the first call. This loads no module. */
void conntrack_load(Conntrack *conntrack);
void conntrack_clear(Conntrack *conntrack);

/* Looks up the attempt's connection, which needs CAP_NET_ADMIN. An empty table is never queried,
 * since that could load conntrack. `destination` and `source` are set where NAT changed them. */
Tracking conntrack_look_up(Conntrack *conntrack, const Attempt *attempt, Address *destination,
                           Address *source);

/* Packets dropped for want of an entry, on all processors. Returns 0 or a negative errno. */
int conntrack_drops(Conntrack *conntrack, uint64_t *drops);
/* The same from the text of /proc/net/stat/nf_conntrack. */
int conntrack_parse_drops(const char *text, uint64_t *drops);
