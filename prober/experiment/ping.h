/* A few ICMP echo requests to one host, until one is answered. */
#pragma once

#include "prober/base/address.h"
#include "prober/base/clock.h"

#include <event2/event.h>

typedef struct Ping Ping;

/* Null if this process may not ping. The callback may free the ping. */
Ping *ping_start(struct event_base *base, const Address *host,
                 void (*answered)(void *user, usec_t time), void *user);
void ping_free(Ping *ping);
