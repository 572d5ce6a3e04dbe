/* The DaemonSet's two processes. Each runs until SIGTERM or SIGINT, and fails only at its start. */
#pragma once

#include "matrix/agent/access.h"
#include "matrix/sweep.h"
#include "matrix/targets.h"

typedef enum Network {
    NETWORK_HOST,
    NETWORK_POD,
} Network;

/* All that it points to is borrowed; null or empty where the user gave none. */
typedef struct AgentOptions {
    const char *node_name;
    usec_t interval;
    SweepOptions sweep;

    /* The listener's. */
    const char *listen, *secrets, *state, *collected;
    Network network;
    unsigned peers;
    AccessOptions access;
    Lines targets;
    TargetOptions target_options;

    /* The collector's. */
    const char *collect;
    DiscoverOptions discover;
} AgentOptions;

/* Probes peers and serves reports. It drops every capability and reads no file of the host. */
int listener_run(struct event_base *base, const AgentOptions *options, Error *error);
/* Probes what discovery finds, opens no port, and leaves its report for the listener. */
int collector_run(struct event_base *base, const AgentOptions *options, Error *error);
