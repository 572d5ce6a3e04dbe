/* What this host knows about one path that is in trouble. The host inspector gathers it, and
 * rules_host*.c read it. A zeroed part means that nobody looked. It owns what it points to. */
#pragma once

#include "prober/evidence.h"
#include "prober/host/process.h"
#include "prober/host/route.h"

typedef struct Mac {
    uint8_t bytes[6];
} Mac;

/* What the kernel's table says. */
typedef enum NeighbourState {
    NEIGHBOUR_UNKNOWN,
    NEIGHBOUR_ABSENT,      /* there is no entry, or only a failure from before this round */
    NEIGHBOUR_ASKING,      /* the kernel still waits for an answer */
    NEIGHBOUR_FAILED,      /* it gave up during this round */
    NEIGHBOUR_UNCONFIRMED, /* it answered once, but not lately */
    NEIGHBOUR_CONFIRMED,
    NEIGHBOUR_STATIC, /* the kernel never asks */
} NeighbourState;

/* Who answered whyconn's own ARP request or neighbour solicitation. */
typedef struct Claims {
    usec_t listened; /* 0 if none was sent */
    Mac macs[4];
    unsigned count;
} Claims;

/* How a counter behaved while the follow-up connects were made. */
typedef struct Rise {
    unsigned connects; /* 0 if it was not watched */
    unsigned moved;    /* connect() calls during which it rose */
    double chance;     /* how many of those its pace at other times would explain */
    uint64_t total;    /* from the first suspect to the end of the round */
} Rise;

typedef enum Tracking {
    TRACKING_UNKNOWN, /* conntrack was not asked, or cannot be without root */
    TRACKING_UNUSED,  /* it holds no connection at all */
    TRACKING_NO_ENTRY,
    TRACKING_UNTRANSLATED,
    TRACKING_TRANSLATED,
} Tracking;

typedef struct ConntrackFacts {
    Tracking tracking;
    Address masqueraded; /* the source after NAT, if that changed it */
    uint64_t count, limit;
    Rise drops; /* watched only if the table is full */
} ConntrackFacts;

typedef struct ReversePathFacts {
    Lines strict; /* the links that filter strictly, but for the route's own */
    Rise drops;
} ReversePathFacts;

typedef struct Listener {
    Address address; /* no address for no listener */
    Device device;   /* the only one that it serves, if it is bound to one */
    unsigned waiting, backlog;
    Process owner;
} Listener;

static inline bool listener_full(const Listener *listener) {
    return listener->waiting > listener->backlog;
}

/* The socket table, for a destination on this host. */
typedef struct ListenerFacts {
    bool read;
    Listener serving;       /* the one that should take the connection, at the round's end */
    Listener earlier;       /* the same before the follow-up connects, without its owner */
    ARRAY(Listener) others; /* a few with the same port on other addresses */
} ListenerFacts;

typedef struct PortHolder {
    Process process; /* none for TIME_WAIT, and for holders that cannot be seen */
    bool time_wait;
    unsigned count;
} PortHolder;

/* Gathered when connect() found no local port. */
typedef struct PortFacts {
    unsigned first, last;      /* ip_local_port_range */
    unsigned usable;           /* of those, the ones that are not reserved */
    unsigned taken;            /* of those, the ones that a connection to this peer cannot have */
    ARRAY(PortHolder) holders; /* the largest few, largest first */
} PortFacts;

/* A connection to the peer that keeps retransmitting. */
typedef struct StuckFacts {
    Address local; /* no address if there is none */
    Process owner; /* the path's component, or none if descriptors cannot be read */
    unsigned unacknowledged, retransmits;
    char *component; /* for which it was sought: paths of several may share this evidence */
} StuckFacts;

typedef struct ServiceIpFacts {
    Address answering;       /* one of its endpoints that took a connection */
    const char *replacement; /* static: what may translate outside netfilter, or null */
    bool on_node;            /* this is the node's own network, not a pod's */
    bool kube_proxy_missing; /* processes are visible and none is kube-proxy */
} ServiceIpFacts;

/* One of the node's components, at the round's end. */
typedef struct ComponentState {
    char *name; /* null for none */
    char *origin;
    bool static_pod;
    bool listening;  /* on any of its addresses */
    bool configured; /* it is told to listen on exactly the peer's address and port */
    Process process;
    Address stale; /* one of its addresses that no interface has */
} ComponentState;

/* Gathered for a path to this node, or to an address that the node has lost. */
typedef struct NodeFacts {
    bool processes_visible;
    unsigned static_pods, static_pods_listening;
    ComponentState server; /* what should answer this path */
    ComponentState kubelet, etcd;
    ComponentState moved;            /* one whose stale address is the peer's */
    Addresses addresses;             /* a few that the interfaces have now */
    char *fatal_line, *fatal_source; /* of the kubelet's log */
} NodeFacts;

typedef struct HostFacts {
    Address destination; /* the peer, after any NAT that conntrack shows */
    Route route;         /* to the destination, as is all that follows */
    Device home;         /* for a local one, the link that has the address */
    Device detour;       /* the uplink, if a connection forced out by it was accepted */
    NeighbourState neighbour;
    Claims claims;
    ConntrackFacts conntrack;
    ReversePathFacts reverse_path;
    ListenerFacts listeners;
    PortFacts ports;
    StuckFacts stuck;
    ServiceIpFacts service;
    NodeFacts node;
    Lines unchecked;
} HostFacts;

void host_facts_free(HostFacts *facts);

/* Whether any of the path's own attempts or the follow-up connects got through. */
bool evidence_connected(const Evidence *evidence);

/* The kernel evicts what it can before it drops, so a full table hovers just under its limit. */
static inline bool conntrack_at_limit(uint64_t count, uint64_t limit) {
    return limit && count >= limit - limit / 50;
}
