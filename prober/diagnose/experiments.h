/* What the follow-up experiments found for one path to one address. */
#pragma once

#include "prober/evidence.h"

typedef enum PortState {
    PORT_SILENT,
    PORT_OPEN,
    PORT_REFUSED,
    PORT_REJECTED, /* by ICMP, or by this host */
} PortState;

typedef struct PortAnswer {
    uint16_t port;
    PortState state;
    usec_t time;
} PortAnswer;

/* Signs of life from the peer's host, which all paths to it share. */
typedef struct HostSigns {
    bool surveyed; /* control ports were tried */
    bool pinged, ping_answered;
    usec_t ping_time;
    ARRAY(PortAnswer) ports; /* control ports, and some of the round's other paths */
    bool resets_are_ours;    /* this node sent RSTs while those ports were tried */
    bool walked;
    Address last_hop; /* the furthest router that answered the TTL walk, if any */
    unsigned last_hop_distance;
} HostSigns;

/* The path's own exchange, tried again with one thing changed. */
typedef enum TrialKind {
    TRIAL_REPEAT, /* nothing changed: the control */
    TRIAL_SMALL_MSS,
    TRIAL_SMALL_HELLO,
    TRIAL_NO_SNI,
    TRIAL_MSS_SEARCH,
    TRIAL_DIRECT,   /* without the proxy */
    TRIAL_PRIVATE,  /* the private address in place of the external one */
    TRIAL_LOOPBACK, /* the same for loopback */
    TRIAL_KINDS,
} TrialKind;

typedef struct Tally {
    unsigned passed, failed;
} Tally;

typedef struct Experiments {
    bool over_budget; /* too many paths failed for this one to get experiments of its own */
    HostSigns signs;
    Tally trials[TRIAL_KINDS];
    unsigned passing_mss, failing_mss; /* the largest and the smallest that were seen to */
    bool own_external;                 /* the peer is this node's own external address */
    Address private_address;
} Experiments;

enum {
    /* How often a change must help, and its control fail, before chance is ruled out. */
    TRIAL_CONFIRMATIONS = 4,
};

/* Whether this change always helped, and the unchanged exchange never passed. */
static inline bool experiments_confirm(const Experiments *experiments, TrialKind kind) {
    Tally changed = experiments->trials[kind], control = experiments->trials[TRIAL_REPEAT];
    return changed.passed > TRIAL_CONFIRMATIONS && !changed.failed &&
           control.failed >= TRIAL_CONFIRMATIONS && !control.passed;
}

void experiments_free(Experiments *experiments);
