/* Decides when a connection may start. There is no rate limit, only limits on how many are open:
 *
 * - in all, by the descriptors there are;
 * - busy ones, in all and for each host, so that whyconn neither floods a server nor inflates its
 *   own timings. A connection that is merely waiting soon stops counting as busy, which is how
 *   silent targets come to wait side by side. */
#pragma once

#include "prober/base/address.h"
#include "prober/base/clock.h"

#include <event2/event.h>
#include <sys/queue.h>

typedef struct Gate Gate;

/* Embedded in whatever waits. Zero it and set `admit`; the rest is the gate's. */
typedef struct Ticket {
    void (*admit)(struct Ticket *ticket);

    struct GateHost *host;
    TAILQ_ENTRY(Ticket) queue;
    usec_t since;
    bool busy, connected;
} Ticket;

Gate *gate_new(struct event_base *base, size_t descriptors);
/* Forgets the tickets that it still holds. */
void gate_free(Gate *gate);

/* `admit` is called from the event loop. */
void gate_enter(Gate *gate, Ticket *ticket, const Address *host);
void gate_connected(Gate *gate, Ticket *ticket);
/* For a ticket that was admitted. It may then enter again. */
void gate_leave(Gate *gate, Ticket *ticket);
