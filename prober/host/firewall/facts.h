/* What this host's firewall, agents and security modules may have done to one path. The firewall
 * inspector gathers it, and rules_firewall*.c read it. It owns what it points to. */
#pragma once

#include "prober/host/firewall/confinement.h"
#include "prober/host/firewall/signals.h"
#include "prober/host/firewall/walk.h"
#include "prober/host/process.h"

/* While the follow-up connects ran. */
typedef struct QueueFacts {
    unsigned number;
    bool read;      /* some program reads it */
    Process reader; /* none if it cannot be seen */
    bool watched;   /* the rest is known */
    unsigned entered, waiting, overflow;
} QueueFacts;

/* A rule or policy that the connection's packets can reach and match, and that can end them. */
typedef struct Stop {
    Leg leg;
    Hook hook;
    ActionKind action;
    char *place, *text, *command; /* see describe.h */
    char *comment, *map;          /* see Hit; either may be null */
    const Agent *agent;
    Address destination; /* see Hit */
    bool legacy;         /* so nftrace cannot see it */
    bool traced;         /* nftrace saw it drop a packet of this connection */
    bool counted; /* it has a counter that was read before and after the follow-up connects */
    uint64_t hits;
    QueueFacts queue;
} Stop;

/* What nftrace showed of the follow-up connects that failed. */
typedef struct TraceFacts {
    bool complete; /* it followed them all, and missed nothing */
    bool departed, answered;
} TraceFacts;

typedef ARRAY(Stop) StopList;

/* Of the node around this network namespace; see outer.h. */
typedef struct OuterFacts {
    bool read;      /* its rules were followed */
    bool rejected;  /* it answered the SYN with an ICMP error that only a rule sends */
    StopList stops; /* those that can have done so, or else those that no way leads past */
} OuterFacts;

typedef struct FirewallFacts {
    /* The walk through the rules. */
    char *gap;       /* why some or all of them were not followed; null if they were */
    bool needs_root; /* that is the reason */
    StopList stops;
    bool syn_blocked, reply_blocked, data_blocked; /* no way leads past the stops */
    bool local;                                    /* the target is, or may be, on this host */
    bool translated;                               /* a NAT rule may have applied */
    Addresses destinations;                        /* where to, if it changed that */
    TraceFacts trace;

    /* Of the follow-up connects that failed. */
    unsigned connects;
    Departure departure;
    Losses losses;

    bool icmp_from_here; /* an attempt's ICMP error came from one of this host's addresses */
    bool route_prohibits;
    bool queue_readers_possible, ipsec_refuses;
    bool guest; /* this is not the network namespace of process 1, whose rules may apply too */
    bool in_pod;
    OuterFacts outer;
    AgentSet present, translators;
    Confinement confinement;
    Lines unchecked;
} FirewallFacts;

void firewall_facts_free(FirewallFacts *facts);
