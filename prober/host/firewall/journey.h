/* Follows one connection through netfilter's hooks: its SYN out, into this host again if the
 * target is local, and the reply back, with conntrack, NAT and routing in between. */
#pragma once

#include "prober/host/firewall/walk.h"
#include "prober/host/route.h"

/* Set the first three; the rest gathers over any number of connections. */
typedef struct Journey {
    Walk walk;
    Routing *routing;
    bool with_data; /* follow the packets after the handshake too */

    bool syn_passes, reply_passes, data_passes; /* some form of it may get all the way */
    bool local;                                 /* the SYN may end at this host */
    Addresses destinations;                     /* where NAT may send it, if elsewhere */
} Journey;

/* What `local` lacks is unknown: its port, or all of it. */
void journey_follow(Journey *journey, const Address *local, const Address *peer);
/* Follows only the SYN, of a connection that comes from another host or network namespace. */
void journey_forward(Journey *journey, const Address *source, const Address *peer);
void journey_clear(Journey *journey);
