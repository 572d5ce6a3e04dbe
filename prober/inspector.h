/* An inspector adds evidence that a socket cannot see: the host's state, its firewall, the
 * packets. It is embedded at the start of its own state, and lives for one round. */
#pragma once

#include "prober/evidence.h"
#include "prober/node.h"

/* One path to one address. */
typedef struct Probe {
    const Path *path;
    Evidence *evidence; /* paths that dial alike share it; inspectors see it once */
    bool suspect;       /* it failed or was slow, and the inspectors' `begin` saw it */
} Probe;

typedef ARRAY(Probe) Probes;

typedef struct Inspector Inspector;

/* The calls block the event loop, so they are quick and never sleep. Any may be null. An inspector
 * opens nothing before it has to: healthy paths pay nothing. */
struct Inspector {
    /* A probe to evidence->peer has failed, or has waited a quarter of a second. Its attempts may
     * still be running. Follow-up connects start after this returns, so this is the moment for a
     * snapshot. It is called for at most a few dozen probes a round. Returns how long the
     * inspector needs before `finish`. */
    usec_t (*begin)(Inspector *inspector, const Probe *probe);
    /* These enclose each follow-up connect() to evidence->peer, with nothing else in between. */
    void (*before_connect)(Inspector *inspector, const Probe *probe);
    void (*after_connect)(Inspector *inspector, const Probe *probe, const Address *local);
    /* Once, with every probe of the round, healthy ones too, when all connections have ended. */
    void (*finish)(Inspector *inspector, const Probes *probes);
    void (*free)(Inspector *inspector);
    /* Follows every connect() of the round at once, those of healthy paths too. */
    void (*dialled)(Inspector *inspector, const Attempt *attempt);
};

typedef ARRAY(Inspector *) Inspectors;
