/* The inside of a dial: its state, the layers that carry its bytes, and its steps. */
#pragma once

#include "prober/dial/dial.h"
#include "prober/dial/http_reply.h"

#include <openssl/ssl.h>

/* The socket, or a TLS session over the layer below. */
typedef struct Layer {
    Dial *dial;
    SSL *ssl;
    int alert; /* a fatal one from the peer, or -1 */
} Layer;

typedef enum Progress {
    PROGRESS_WAIT,
    PROGRESS_NEXT,
    PROGRESS_END, /* the attempt's ending is set */
} Progress;

typedef struct Step {
    Stage stage;
    bool (*wanted)(const Dial *dial);
    void (*begin)(Dial *dial); /* may be null */
    Progress (*advance)(Dial *dial);
    /* If set, the step only listens this long; silence is no failure and its time is not counted.
     */
    usec_t (*listens)(const Dial *dial);
} Step;

struct Dial {
    Dialer *dialer;
    DialOrder order;
    Attempt *attempt;
    DialCallback *callback;
    void *user;

    size_t step;
    usec_t stage_began, step_began, advanced;
    bool called_slow;
    struct event *timer, *readiness;

    int fd;
    int socket_error; /* one that a write or a look at the socket took away from the next read */
    Layer layers[3];  /* the socket, then TLS to the proxy and to the target as needed */
    size_t top;
    Buffer unsent;

    HttpReply reply;
    unsigned exchanges; /* how far a step with several messages has come */
};

extern const Step step_connect, step_proxy_tls, step_connect_tunnel, step_socks_tunnel, step_tls,
    step_tls_listen, step_request, step_grpc, step_challenge;

/* The path's proxy, or null. */
const Url *dial_proxy(const Dial *dial);
/* Whether a request goes to the proxy as it is, without a tunnel. */
bool dial_is_forwarded(const Dial *dial);
/* The Proxy-Authorization line with its line end, or an empty string; the caller frees it. */
char *proxy_authorization(const Url *proxy);

Progress dial_end(Dial *dial, Ending ending);
PRINTF_LIKE(3, 4) Progress dial_end_with(Dial *dial, Ending ending, const char *detail, ...);
/* For a read's result that is not data: waits, or ends the attempt as the result says. */
Progress dial_no_data(Dial *dial, ssize_t result);
/* Reads into dial->reply; PROGRESS_NEXT once it is complete. */
Progress dial_read_reply(Dial *dial);

/* Returns the size read, 0 at the end, or a negative errno: -EAGAIN, or -EPROTO from TLS. */
ssize_t layer_read(Layer *layer, void *bytes, size_t size);
/* The bytes wait in memory until the next read or flush, so that a flight is one system call. */
void layer_write(Layer *layer, const void *bytes, size_t size);
void layers_flush(Dial *dial);
/* Puts a TLS session, which it takes over, on top. */
void layers_push(Dial *dial, SSL *ssl);
/* What layer_read would return for a TLS call that returned `result`. */
ssize_t layer_tls_result(Layer *layer, int result);
/* Says goodbye on each TLS layer that is still whole. */
void layers_shut_down(Dial *dial);
void layers_clear(Dial *dial);

static inline Layer *dial_top(Dial *dial) {
    return &dial->layers[dial->top];
}

/* Brings attempt->tcp up to date from the kernel. */
void tcp_observe(Dial *dial);
/* How long ago the latest data arrived. */
usec_t tcp_age_of_data(const Dial *dial);
/* Ends the attempt as this errno from its socket says. */
Progress tcp_end_by_errno(Dial *dial, int error);
