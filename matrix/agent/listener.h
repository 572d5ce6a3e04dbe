/* What the parts of the listener share. Nothing outside matrix/agent includes this. */
#pragma once

#include "matrix/agent/handover.h"
#include "matrix/agent/membership.h"
#include "matrix/agent/routine.h"
#include "matrix/agent/server.h"

typedef struct Listener {
    const AgentOptions *options;
    struct event_base *base;
    Secrets secrets;
    Server *server;
    Access *access; /* may be null */
    Membership *membership;
    Handover handover;
    bool collector_has_api; /* the plan leaves the apiservers to the collector */

    struct event *start;
    Watch *watch;   /* null until the roster is known, or has been waited for */
    Report *report; /* the watch's latest, or null */
    Scoreboard scoreboard;
    uint64_t rounds;
    Lines told;
} Listener;

static inline const char *network_name(Network network) {
    return network == NETWORK_POD ? "pod" : "host";
}

/* paths.c */

/* Fills the empty plan. */
int listener_plan(const Listener *listener, Plan *plan, Error *error);
/* The Node that the row leads to, or null if it is not a peer's. */
const char *row_peer(const Row *row);

/* pages.c */

/* Their `user` is the Listener. */
extern const Page listener_pages[];
