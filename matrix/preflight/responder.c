#include "matrix/preflight/responder.h"

#include "prober/base/text.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <inttypes.h>
#include <openssl/rand.h>

enum {
    MOST_VISITS = 256,
    /* A PROXY header and a challenge fit. */
    VISIT_LIMIT = 1024,
    VISIT_SECONDS = 10,
};

typedef struct Visit {
    Responder *responder;
    struct bufferevent *connection; /* null in a free place */
    Address from;
} Visit;

struct Responder {
    struct event_base *base;
    ARRAY(struct evconnlistener *) listeners;
    ARRAY(Challenge *) challenges;
    Address checker;
    /* A ring: the newest visit ends the oldest, so idle clients cannot shut ours out. */
    Visit visits[MOST_VISITS];
    size_t next_visit;
};

static void end_visit(Visit *visit) {
    if (visit->connection)
        bufferevent_free(TAKE(visit->connection));
}

static bool begins_with(const char *bytes, size_t size, const char *start) {
    return size >= strlen(start) && memcmp(bytes, start, strlen(start)) == 0;
}

static void on_bytes(struct bufferevent *connection, void *user) {
    Visit *visit = user;
    struct evbuffer *input = bufferevent_get_input(connection);
    size_t size = evbuffer_get_length(input);
    const char *bytes = (const char *)evbuffer_pullup(input, -1);
    FOREACH (each, &visit->responder->challenges) {
        Challenge *challenge = *each;
        if (!memmem(bytes, size, challenge->text, strlen(challenge->text)))
            continue;
        challenge->from = visit->from;
        challenge->proxy_header =
            begins_with(bytes, size, "PROXY ") || begins_with(bytes, size, "\r\n\r\n");
        bufferevent_write(connection, challenge->response, strlen(challenge->response));
        evbuffer_drain(input, size);
        return;
    }
    bool checks = begins_with(bytes, size, "\x16\x03") || memmem(bytes, size, " HTTP/1.", 8);
    if (checks)
        visit->responder->checker = visit->from;
    if (checks || size >= VISIT_LIMIT)
        end_visit(visit);
}

static void on_end(struct bufferevent *connection, short what, void *visit) {
    end_visit(visit);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *from,
                      int size, void *user) {
    Responder *responder = user;
    Visit *visit = &responder->visits[responder->next_visit++ % MOST_VISITS];
    end_visit(visit);
    *visit =
        (Visit){responder, must(bufferevent_socket_new(responder->base, fd, BEV_OPT_CLOSE_ON_FREE)),
                address_from_socket(from)};
    bufferevent_setcb(visit->connection, on_bytes, nullptr, on_end, visit);
    bufferevent_set_timeouts(visit->connection, &(struct timeval){VISIT_SECONDS},
                             &(struct timeval){VISIT_SECONDS});
    bufferevent_enable(visit->connection, EV_READ);
}

int responder_listen(Responder *responder, uint16_t port) {
    SocketAddress address;
    socklen_t size = address_to_socket(&(Address){.family = AF_INET6, .port = port}, &address);
    AUTO_CLOSE int fd = socket(AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    } else if (errno == EAFNOSUPPORT) {
        size = address_to_socket(&(Address){.family = AF_INET, .port = port}, &address);
        fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    }
    /* Reusable, or our closed connections would keep the port from the real server. */
    if (fd < 0 || evutil_make_listen_socket_reuseable(fd) < 0 || bind(fd, &address.any, size) < 0)
        return -errno;
    struct evconnlistener *listener =
        evconnlistener_new(responder->base, on_accept, responder,
                           LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, MOST_VISITS, fd);
    if (!listener)
        return -errno;
    take_descriptor(&fd);
    ARRAY_PUSH(&responder->listeners, listener);
    return 0;
}

static void make_secret(char secret[SECRET_SIZE]) {
    uint64_t random[2];
    if (RAND_bytes((unsigned char *)random, sizeof random) != 1)
        out_of_memory();
    snprintf(secret, SECRET_SIZE, "whyconn %016" PRIx64 "%016" PRIx64 "\r\n", random[0], random[1]);
}

const Challenge *responder_issue(Responder *responder) {
    Challenge *challenge = ARRAY_PUSH(&responder->challenges, NEW(Challenge));
    make_secret(challenge->text);
    make_secret(challenge->response);
    return challenge;
}

const Address *responder_checker(const Responder *responder) {
    return responder->checker.family ? &responder->checker : nullptr;
}

Responder *responder_new(struct event_base *base) {
    Responder *responder = NEW(Responder);
    responder->base = base;
    return responder;
}

void responder_free(Responder *responder) {
    FOREACH_STATIC (visit, responder->visits)
        end_visit(visit);
    FOREACH (listener, &responder->listeners)
        evconnlistener_free(*listener);
    FOREACH (challenge, &responder->challenges)
        free(*challenge);
    ARRAY_CLEAR(&responder->listeners);
    ARRAY_CLEAR(&responder->challenges);
    free(responder);
}
