/* One connection, taken through its stages without blocking: TCP, proxy tunnel, TLS, request.
 * What happens is written into the caller's Attempt. */
#pragma once

#include "prober/evidence.h"
#include "prober/path.h"

#include <event2/event.h>

/* What the dials of one event loop share. */
typedef struct Dialer {
    struct event_base *base;
    usec_t paused; /* how long whyconn itself has held up the loop; it counts against no peer */
    /* May be null. Follows each connect() at once. */
    void (*dialled)(void *user, const Attempt *attempt);
    void *user;
} Dialer;

static inline usec_t dialer_now(const Dialer *dialer) {
    return clock_monotonic() - dialer->paused;
}

typedef struct Patience {
    usec_t silence;   /* without a sign of life: the SYN, the tunnel, an unacknowledged hello */
    usec_t handshake; /* once the ClientHello is acknowledged */
    usec_t answer;
} Patience;

typedef struct DialOrder {
    /* Null only asks whether the port is open. The connection is then reset before it is complete,
     * so the server never sees it and logs nothing. */
    const Path *path;
    Address peer;
    Patience patience;

    /* Departures from what the real client does. */
    bool direct; /* the peer is the target, although the path has a proxy */
    bool small_hello, no_sni;
    bool read_first; /* wait for an alert before sending the request */
    unsigned mss, ttl;
} DialOrder;

typedef enum DialNews {
    DIAL_CONNECTED,
    DIAL_SLOW,  /* the present stage takes longer than a healthy one does */
    DIAL_ENDED, /* the dial is gone */
} DialNews;

typedef struct Dial Dial;
/* Always called from the event loop. Except for DIAL_ENDED, it must not stop this dial. */
typedef void DialCallback(void *user, DialNews news);

/* The SYN is sent before this returns. `attempt` is zeroed, and outlives the dial. */
Dial *dial_start(Dialer *dialer, const DialOrder *order, Attempt *attempt, DialCallback *callback,
                 void *user);
/* Ends it now with ENDING_TIMEOUT or ENDING_UNFINISHED, and does not call back. */
void dial_stop(Dial *dial, Ending ending);
