#include "prober/dial/nameserver.h"

#include "prober/base/clock.h"

/* Its replacements for ares_query and the answer parsers are newer than Debian 12's c-ares. */
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <arpa/nameser.h>
#include <errno.h>
#include <netdb.h>
#include <unistd.h>

enum {
    FIRST_RETRY_MS = 1000,
    TRIES = 4,
};

struct Nameserver {
    struct event_base *base;
    ares_channel channel; /* null if it could not be made */
    struct event *timer;
    ARRAY(struct event *) sockets;
};

static void arm_timer(Nameserver *server) {
    struct timeval delay;
    if (ares_timeout(server->channel, nullptr, &delay))
        event_add(server->timer, &delay);
}

static void on_event(evutil_socket_t fd, short what, void *user) {
    Nameserver *server = user;
    ares_process_fd(server->channel, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
    arm_timer(server);
}

static void watch_socket(void *user, ares_socket_t fd, int readable, int writable) {
    Nameserver *server = user;
    FOREACH (watch, &server->sockets)
        if (event_get_fd(*watch) == fd) {
            event_free(*watch);
            *watch = server->sockets.items[--server->sockets.count];
            break;
        }
    if (!readable && !writable)
        return;
    short events = (short)(EV_PERSIST | (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0));
    struct event *watch = event_new(server->base, fd, events, on_event, server);
    event_add(watch, nullptr);
    ARRAY_PUSH(&server->sockets, watch);
}

Nameserver *nameserver_new(struct event_base *base, const Address *address, bool use_tcp) {
    Nameserver *server = NEW(Nameserver);
    server->base = base;
    server->timer = evtimer_new(base, on_event, server);
    struct ares_options options = {
        .flags = ARES_FLAG_NOCHECKRESP | ARES_FLAG_STAYOPEN | (use_tcp ? ARES_FLAG_USEVC : 0),
        .timeout = FIRST_RETRY_MS,
        .tries = TRIES,
        .sock_state_cb = watch_socket,
        .sock_state_cb_data = server,
    };
    int given = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB;
    if (ares_init_options(&server->channel, &options, given) != ARES_SUCCESS) {
        server->channel = nullptr;
        return server;
    }
    struct ares_addr_node only = {.family = address->family};
    memcpy(&only.addr, address->bytes, address_size(address));
    if (ares_set_servers(server->channel, &only) != ARES_SUCCESS)
        out_of_memory();
    return server;
}

void nameserver_free(Nameserver *server) {
    if (server->channel)
        ares_destroy(server->channel);
    FOREACH (watch, &server->sockets)
        event_free(*watch);
    ARRAY_CLEAR(&server->sockets);
    event_free(server->timer);
    free(server);
}

static int take_addresses(Question *question, const unsigned char *message, int size) {
    struct hostent *host = nullptr;
    int status = question->family == AF_INET
                     ? ares_parse_a_reply(message, size, &host, nullptr, nullptr)
                     : ares_parse_aaaa_reply(message, size, &host, nullptr, nullptr);
    if (status != ARES_SUCCESS)
        return status;
    for (char **each = host->h_addr_list; *each; each++)
        ARRAY_PUSH(&question->addresses, address_from_bytes(question->family, *each, 0));
    ares_free_hostent(host);
    return question->addresses.count ? ARES_SUCCESS : ARES_ENODATA;
}

/* c-ares reports a socket that it could not open as a server that it could not reach. */
static bool lacks_descriptors(void) {
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return fd < 0 && (errno == EMFILE || errno == ENFILE);
}

static void on_reply(void *user, int status, int timeouts, unsigned char *message, int size) {
    static const struct {
        int status;
        Answer answer;
        const char *failure;
    } meanings[] = {
        {ARES_SUCCESS, ANSWER_FOUND},
        {ARES_ENOTFOUND, ANSWER_NO_SUCH_NAME},
        {ARES_ENODATA, ANSWER_NO_SUCH_NAME},
        {ARES_EBADNAME, ANSWER_NO_SUCH_NAME},
        {ARES_ESERVFAIL, ANSWER_FAILED, "answers SERVFAIL"},
        {ARES_EREFUSED, ANSWER_FAILED, "answers REFUSED"},
        {ARES_ECONNREFUSED, ANSWER_FAILED, "cannot be reached, or nothing listens on its port 53"},
        {ARES_ETIMEOUT, ANSWER_FAILED, "does not answer"},
        {ARES_ENOMEM, ANSWER_TROUBLE},
    };
    if (status == ARES_EDESTRUCTION)
        return;
    Question *question = user;
    if (status == ARES_SUCCESS)
        status = take_addresses(question, message, size);
    question->answer = ANSWER_FAILED;
    question->failure = "gives an answer that is not valid";
    FOREACH_STATIC (meaning, meanings)
        if (meaning->status == status) {
            question->answer = meaning->answer;
            question->failure = meaning->failure;
        }
    if (status == ARES_ECONNREFUSED && lacks_descriptors())
        question->answer = ANSWER_TROUBLE;
    question->changed(question->user);
}

void nameserver_ask(Nameserver *server, const char *name, int family, Question *question) {
    question->family = family;
    question->answer = ANSWER_AWAITED;
    if (!server->channel) {
        on_reply(question, ARES_ENOMEM, 0, nullptr, 0);
        return;
    }
    ares_query(server->channel, name, ns_c_in, family == AF_INET ? ns_t_a : ns_t_aaaa, on_reply,
               question);
    arm_timer(server);
}
