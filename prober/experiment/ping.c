#include "prober/experiment/ping.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <unistd.h>

constexpr usec_t PING_INTERVAL = 700 * MILLISECOND;

enum {
    MOST_PINGS = 4
};

/* The same in both families. */
typedef struct Echo {
    uint8_t type, code;
    uint16_t checksum, identifier, sequence;
    usec_t sent;
} Echo;

struct Ping {
    int fd;
    bool v4, raw;
    struct event *event;
    usec_t sent[MOST_PINGS];
    uint16_t count;
    void (*answered)(void *user, usec_t time);
    void *user;
};

static uint16_t checksum(const Echo *echo) {
    uint16_t words[sizeof *echo / 2];
    memcpy(words, echo, sizeof words);
    uint32_t sum = 0;
    FOREACH_STATIC (word, words)
        sum += *word;
    sum = (sum & 0xffff) + (sum >> 16);
    return (uint16_t)~(sum + (sum >> 16));
}

static void send_echo(Ping *ping) {
    Echo echo = {.type = ping->v4 ? ICMP_ECHO : ICMP6_ECHO_REQUEST,
                 .identifier = (uint16_t)getpid(),
                 .sequence = ping->count,
                 .sent = ping->sent[ping->count] = clock_monotonic()};
    echo.checksum = checksum(&echo);
    ping->count++;
    send(ping->fd, &echo, sizeof echo, 0);
}

/* When the request was sent that the next packet answers, or 0. */
static usec_t receive_echo(const Ping *ping) {
    uint8_t packet[128] = {};
    ssize_t size = recv(ping->fd, packet, sizeof packet, 0);
    size_t header = ping->v4 && ping->raw ? (packet[0] & 0x0fU) * 4 : 0;
    Echo echo;
    memcpy(&echo, packet + header, sizeof echo);
    bool ours = size >= (ssize_t)(header + sizeof echo) &&
                echo.type == (ping->v4 ? ICMP_ECHOREPLY : ICMP6_ECHO_REPLY) &&
                echo.sequence < ping->count && echo.sent == ping->sent[echo.sequence];
    return ours ? echo.sent : 0;
}

static void on_event(evutil_socket_t fd, short what, void *user) {
    Ping *ping = user;
    usec_t sent = what & EV_READ ? receive_echo(ping) : 0, now = clock_monotonic();
    if (sent) {
        event_del(ping->event);
        ping->answered(ping->user, now - sent);
    } else if (what & EV_TIMEOUT && ping->count < MOST_PINGS) {
        send_echo(ping);
    }
}

Ping *ping_start(struct event_base *base, const Address *host,
                 void (*answered)(void *user, usec_t time), void *user) {
    bool v4 = host->family == AF_INET, raw = false;
    int protocol = v4 ? IPPROTO_ICMP : IPPROTO_ICMPV6, flags = SOCK_NONBLOCK | SOCK_CLOEXEC;
    /* ping_group_range allows the first kind, CAP_NET_RAW the second. */
    AUTO_CLOSE int fd = socket(host->family, SOCK_DGRAM | flags, protocol);
    if ((raw = fd < 0))
        fd = socket(host->family, SOCK_RAW | flags, protocol);
    SocketAddress address;
    Address portless = address_with_port(host, 0);
    if (fd < 0 || connect(fd, &address.any, address_to_socket(&portless, &address)) < 0)
        return nullptr;

    Ping *ping = NEW(Ping);
    *ping = (Ping){
        .fd = take_descriptor(&fd), .v4 = v4, .raw = raw, .answered = answered, .user = user};
    ping->event = event_new(base, ping->fd, EV_READ | EV_PERSIST, on_event, ping);
    struct timeval interval = duration_timeval(PING_INTERVAL);
    event_add(ping->event, &interval);
    send_echo(ping);
    return ping;
}

void ping_free(Ping *ping) {
    if (!ping)
        return;
    event_free(ping->event);
    close(ping->fd);
    free(ping);
}
