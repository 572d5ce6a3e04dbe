/* The one thing that whyconn ever adds to a host: a table that turns nftrace on for chosen packets.
 * The kernel ties it to a socket, so it goes when the process does, by whatever signal. */
#pragma once

#include "prober/base/error.h"
#include "prober/host/netlink.h"

/* Its chains give no verdict. The first two come before all others, the third after. */
#define TRACE_CHAIN_OUTPUT "output"
#define TRACE_CHAIN_PREROUTING "prerouting"
#define TRACE_CHAIN_LEAVING "leaving"

typedef struct TraceTable {
    struct nl_sock *socket;
    char name[32];
} TraceTable;

/* These return 0 or a negative errno. */
int trace_table_create(TraceTable *table, Error *error);
int trace_table_follow_handshakes(TraceTable *table, const Address *peer);
int trace_table_follow_replies(TraceTable *table, const Address *local);

void trace_table_destroy(TraceTable *table);
