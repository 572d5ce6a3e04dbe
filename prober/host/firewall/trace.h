/* Follows whyconn's own connections by nftrace, and keeps what became of each. */
#pragma once

#include "prober/host/firewall/trace_table.h"

/* A rule or policy that dropped a packet. */
typedef struct TracedDrop {
    int family; /* of the table */
    char *table, *chain;
    uint64_t handle; /* 0 for the policy */
    bool reply;
    bool looped; /* the packet had come back in, to a target on this host */
} TracedDrop;

typedef struct TracedConnection {
    Address local, peer;
    bool seen;     /* its SYN entered netfilter */
    bool departed; /* and got past the last chain */
    bool answered; /* a reply entered netfilter */
    ARRAY(TracedDrop) drops;
} TracedConnection;

typedef struct Trace Trace;

/* Null, with the error, if tracing cannot work here. */
Trace *trace_start(Error *error);
/* Before the connections to this peer. */
void trace_expect(Trace *trace, const Address *peer);
/* Right after each connect(). */
void trace_add(Trace *trace, const Address *local, const Address *peer);
/* Takes in what the kernel has reported. Returns whether nothing at all was missed. */
bool trace_collect(Trace *trace);
/* Null if it was not added. */
const TracedConnection *trace_find(const Trace *trace, const Address *local, const Address *peer);
void trace_free(Trace *trace);
