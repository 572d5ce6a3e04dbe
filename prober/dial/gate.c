#include "prober/dial/gate.h"

#include "prober/base/map.h"

enum {
    MOST_BUSY = 64,
    MOST_BUSY_PER_HOST = 16,
    MOST_OPEN_PER_HOST = 1024,
    /* Each may hold a TLS session's memory. */
    MOST_CONNECTED = 768,
};

constexpr usec_t BUSY_UNANSWERED = 10 * MILLISECOND;
constexpr usec_t BUSY_CONNECTED = 250 * MILLISECOND;

typedef TAILQ_HEAD(Tickets, Ticket) Tickets;

typedef struct GateHost {
    Tickets waiting;
    size_t busy, open;
    bool ready;
    TAILQ_ENTRY(GateHost) turn;
} GateHost;

struct Gate {
    Map by_address;
    ARRAY(GateHost *) hosts;
    TAILQ_HEAD(, GateHost) ready; /* those with a ticket that their own limits allow */
    Tickets busy_tickets;
    size_t descriptors, open, busy, connected, waiting;
    struct event *pump;
};

static void review(Gate *gate, GateHost *host) {
    bool ready = !TAILQ_EMPTY(&host->waiting) && host->busy < MOST_BUSY_PER_HOST &&
                 host->open < MOST_OPEN_PER_HOST;
    if (ready && !host->ready)
        TAILQ_INSERT_TAIL(&gate->ready, host, turn);
    if (!ready && host->ready)
        TAILQ_REMOVE(&gate->ready, host, turn);
    host->ready = ready;
}

static void set_busy(Gate *gate, Ticket *ticket, bool busy) {
    if (busy && !ticket->busy) {
        TAILQ_INSERT_TAIL(&gate->busy_tickets, ticket, queue);
        gate->busy++;
        ticket->host->busy++;
    } else if (!busy && ticket->busy) {
        TAILQ_REMOVE(&gate->busy_tickets, ticket, queue);
        gate->busy--;
        ticket->host->busy--;
    }
    ticket->busy = busy;
    review(gate, ticket->host);
}

static void retire_idle(Gate *gate, usec_t now) {
    for (Ticket *ticket = TAILQ_FIRST(&gate->busy_tickets), *next; ticket; ticket = next) {
        next = TAILQ_NEXT(ticket, queue);
        if (now - ticket->since >= (ticket->connected ? BUSY_CONNECTED : BUSY_UNANSWERED))
            set_busy(gate, ticket, false);
    }
}

/* A timer, so that the loop looks at the open sockets between one batch and the next. */
static void pump_after(Gate *gate, usec_t delay) {
    struct timeval interval = duration_timeval(delay);
    if (gate->waiting)
        event_add(gate->pump, &interval);
}

static void pump(evutil_socket_t fd, short what, void *user) {
    Gate *gate = user;
    usec_t now = clock_monotonic();
    retire_idle(gate, now);
    while (!TAILQ_EMPTY(&gate->ready) && gate->busy < MOST_BUSY && gate->open < gate->descriptors &&
           gate->connected < MOST_CONNECTED) {
        /* Hosts take turns. */
        GateHost *host = TAILQ_FIRST(&gate->ready);
        TAILQ_REMOVE(&gate->ready, host, turn);
        host->ready = false;
        Ticket *ticket = TAILQ_FIRST(&host->waiting);
        TAILQ_REMOVE(&host->waiting, ticket, queue);
        gate->waiting--;
        gate->open++;
        host->open++;
        ticket->since = now;
        set_busy(gate, ticket, true);
        ticket->admit(ticket);
    }
    if (gate->busy && !evtimer_pending(gate->pump, nullptr))
        pump_after(gate, BUSY_UNANSWERED);
}

Gate *gate_new(struct event_base *base, size_t descriptors) {
    Gate *gate = NEW(Gate);
    gate->descriptors = descriptors;
    gate->pump = evtimer_new(base, pump, gate);
    TAILQ_INIT(&gate->ready);
    TAILQ_INIT(&gate->busy_tickets);
    return gate;
}

void gate_free(Gate *gate) {
    if (!gate)
        return;
    FOREACH (host, &gate->hosts)
        free(*host);
    ARRAY_CLEAR(&gate->hosts);
    map_clear(&gate->by_address);
    event_free(gate->pump);
    free(gate);
}

void gate_enter(Gate *gate, Ticket *ticket, const Address *host) {
    void **slot = map_slot(&gate->by_address, host->bytes, address_size(host));
    if (!*slot) {
        GateHost *added = *slot = NEW(GateHost);
        TAILQ_INIT(&added->waiting);
        ARRAY_PUSH(&gate->hosts, added);
    }
    ticket->host = *slot;
    TAILQ_INSERT_TAIL(&ticket->host->waiting, ticket, queue);
    gate->waiting++;
    review(gate, ticket->host);
    pump_after(gate, 0);
}

void gate_connected(Gate *gate, Ticket *ticket) {
    ticket->connected = true;
    ticket->since = clock_monotonic();
    gate->connected++;
    set_busy(gate, ticket, true);
}

void gate_leave(Gate *gate, Ticket *ticket) {
    gate->connected -= ticket->connected;
    ticket->connected = false;
    gate->open--;
    ticket->host->open--;
    set_busy(gate, ticket, false);
    pump_after(gate, 0);
}
