#include "matrix/agent/door.h"

#include "prober/base/address.h"
#include "prober/base/clock.h"

#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <netinet/tcp.h>

/* From the accept to the last byte of the answer, however busily the client trickles. */
constexpr usec_t VISIT_LIMIT = 15 * SECOND;
/* So long may a client stay while others wait. Much longer, and a full backlog of idle clients
 * would outlast a peer's patience. */
constexpr usec_t CROWDED_LIMIT = 250 * MILLISECOND;

enum {
    MOST_VISITS = 64,
    UNREAD_LIMIT = 32 << 10,
};

typedef struct Visit {
    Door *door;
    SSL *ssl;
    struct bufferevent *stream;
    struct event *timer;
    usec_t since;
    Address client; /* no address until its socket is known */
} Visit;

struct Door {
    struct evconnlistener *listener;
    struct event *crowded;
    ARRAY(Visit *) visits; /* oldest first */
    int index;             /* of a visit among its session's data */
};

static void visit_free(Visit *visit) {
    SSL_set_ex_data(visit->ssl, visit->door->index, nullptr);
    event_free(visit->timer);
    free(visit);
}

/* The HTTP server tells of no closed connection before its first request, but OpenSSL does. */
static void on_session_freed(void *ssl, void *data, CRYPTO_EX_DATA *all, int index, long number,
                             void *pointer) {
    Visit *visit = data;
    if (!visit)
        return;
    Door *door = visit->door;
    size_t kept = 0;
    FOREACH (other, &door->visits)
        if (*other != visit)
            door->visits.items[kept++] = *other;
    door->visits.count = kept;
    visit_free(visit);
    evconnlistener_enable(door->listener);
}

/* The HTTP server sees the end of the stream, and cleans up. */
static void show_out(const Visit *visit) {
    shutdown(bufferevent_getfd(visit->stream), SHUT_RDWR);
}

static void on_timer(evutil_socket_t unused, short what, void *user) {
    Visit *visit = user;
    if (visit->client.family) {
        show_out(visit);
        return;
    }
    int fd = bufferevent_getfd(visit->stream);
    SocketAddress peer = {.any.sa_family = AF_INET};
    getpeername(fd, &peer.any, &(socklen_t){sizeof peer});
    visit->client = address_from_socket(&peer.any);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct timeval limit = duration_timeval(VISIT_LIMIT);
    evtimer_add(visit->timer, &limit);
}

/* The oldest connection of the host that has most, so that one host cannot crowd out the rest. */
static const Visit *greediest(const Door *door) {
    const Visit *found = nullptr;
    size_t most = 0;
    FOREACH (visit, &door->visits) {
        size_t count = 0;
        FOREACH (other, &door->visits)
            count += address_same_host(&(*visit)->client, &(*other)->client);
        if (count > most) {
            most = count;
            found = *visit;
        }
    }
    return found;
}

static void make_room_in(Door *door, usec_t time) {
    struct timeval delay = duration_timeval(time);
    evtimer_add(door->crowded, &delay);
}

static void on_crowded(evutil_socket_t fd, short what, void *user) {
    Door *door = user;
    if (door->visits.count < MOST_VISITS)
        return;
    const Visit *visit = greediest(door);
    usec_t left = visit->since + CROWDED_LIMIT - clock_monotonic();
    if (left <= 0)
        show_out(visit);
    make_room_in(door, left > 0 ? left : CROWDED_LIMIT);
}

struct bufferevent *door_admit(Door *door, SSL_CTX *context) {
    struct event_base *base = evconnlistener_get_base(door->listener);
    Visit *visit = ARRAY_PUSH(&door->visits, NEW(Visit));
    *visit = (Visit){door, must(SSL_new(context)), .timer = evtimer_new(base, on_timer, visit),
                     .since = clock_monotonic()};
    if (!SSL_set_ex_data(visit->ssl, door->index, visit))
        out_of_memory();
    visit->stream = must(bufferevent_openssl_socket_new(
        base, -1, visit->ssl, BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setwatermark(visit->stream, EV_READ, 0, UNREAD_LIMIT);
    event_active(visit->timer, EV_TIMEOUT, 0);
    if (door->visits.count >= MOST_VISITS) {
        evconnlistener_disable(door->listener);
        make_room_in(door, 0);
    }
    return visit->stream;
}

Door *door_new(struct evconnlistener *listener) {
    Door *door = NEW(Door);
    *door = (Door){.listener = listener,
                   .crowded = evtimer_new(evconnlistener_get_base(listener), on_crowded, door),
                   .index = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, on_session_freed)};
    return door;
}

void door_free(Door *door) {
    FOREACH (visit, &door->visits)
        visit_free(*visit);
    ARRAY_CLEAR(&door->visits);
    event_free(door->crowded);
    free(door);
}
