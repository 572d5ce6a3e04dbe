/* The TCP stage, and what the kernel knows about the connection. */
#include "prober/dial/steps.h"

#include <linux/errqueue.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <sys/ioctl.h>

/* From the kernel's enum, whose libc header clashes with the one that has all of tcp_info. */
enum {
    STATE_SYN_SENT = 2,
    STATE_CLOSED = 7,
};

static int set_option(const Dial *dial, int level, int name, unsigned value) {
    return setsockopt(dial->fd, level, name, &value, sizeof value);
}

static int apply_options(const Dial *dial) {
    const DialOrder *order = &dial->order;
    bool v4 = order->peer.family == AF_INET;
    int ip = v4 ? IPPROTO_IP : IPPROTO_IPV6;
    set_option(dial, ip, v4 ? IP_RECVERR : IPV6_RECVERR, 1);
    if (!order->path) {
        /* Holds back the handshake's last ACK, so that our RST arrives in its place. */
        set_option(dial, IPPROTO_TCP, TCP_DEFER_ACCEPT, 1);
        setsockopt(dial->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    } else if (order->path->url.scheme != SCHEME_TCP) {
        set_option(dial, IPPROTO_TCP, TCP_NODELAY, 1);
    }
    if (order->mss && set_option(dial, IPPROTO_TCP, TCP_MAXSEG, order->mss) < 0)
        return -1;
    return order->ttl ? set_option(dial, ip, v4 ? IP_TTL : IPV6_UNICAST_HOPS, order->ttl) : 0;
}

static void begin_connect(Dial *dial) {
    Attempt *attempt = dial->attempt;
    SocketAddress address;
    socklen_t size = address_to_socket(&dial->order.peer, &address);
    dial->fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (dial->fd < 0 || apply_options(dial) < 0 ||
        (connect(dial->fd, &address.any, size) < 0 && errno != EINPROGRESS)) {
        attempt->error = errno;
        attempt->immediate = true;
    }
    size = sizeof address;
    if (dial->fd >= 0 && getsockname(dial->fd, &address.any, &size) == 0)
        attempt->local = address_from_socket(&address.any);
}

static bool read_icmp_error(const Dial *dial, IcmpFacts *icmp, int *error) {
    union {
        struct cmsghdr alignment;
        char bytes[256];
    } control;
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
    if (recvmsg(dial->fd, &message, MSG_ERRQUEUE) < 0)
        return false;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    const struct sock_extended_err *report = header ? (const void *)CMSG_DATA(header) : nullptr;
    if (!report ||
        (report->ee_origin != SO_EE_ORIGIN_ICMP && report->ee_origin != SO_EE_ORIGIN_ICMP6))
        return false;
    *icmp = (IcmpFacts){.sender = address_from_socket((const void *)(report + 1)),
                        .type = report->ee_type,
                        .code = report->ee_code};
    *error = (int)report->ee_errno;
    return true;
}

static struct tcp_info read_info(const Dial *dial) {
    struct tcp_info info = {};
    socklen_t size = sizeof info;
    getsockopt(dial->fd, IPPROTO_TCP, TCP_INFO, &info, &size);
    return info;
}

Progress tcp_end_by_errno(Dial *dial, int error) {
    dial->attempt->error = error;
    switch (error) {
    case ECONNREFUSED:
        return dial_end(dial, dial->attempt->stage == STAGE_TCP ? ENDING_RESET : ENDING_ERRNO);
    case ECONNRESET:
    case EPIPE:
        return dial_end(dial, ENDING_RESET);
    case ETIMEDOUT:
        return dial_end(dial, ENDING_TIMEOUT);
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOBUFS:
        return dial_end_with(dial, ENDING_TROUBLE, "%s", strerror(error));
    default:
        return dial_end(dial, ENDING_ERRNO);
    }
}

static Progress advance_connect(Dial *dial) {
    Attempt *attempt = dial->attempt;
    if (attempt->immediate)
        return tcp_end_by_errno(dial, attempt->error);

    struct tcp_info info = read_info(dial);
    if (info.tcpi_state == STATE_SYN_SENT || info.tcpi_state == STATE_CLOSED) {
        /* An ICMP error that arrives during connect() is queued without ending the attempt. */
        if (read_icmp_error(dial, &attempt->icmp, &attempt->error))
            return dial_end(dial, ENDING_ICMP);
        if (info.tcpi_state == STATE_SYN_SENT)
            return PROGRESS_WAIT;
        socklen_t size = sizeof dial->socket_error;
        getsockopt(dial->fd, SOL_SOCKET, SO_ERROR, &dial->socket_error, &size);
        /* With these two, the connection stood and was then reset. */
        if (dial->socket_error != ECONNRESET && dial->socket_error != EPIPE)
            return tcp_end_by_errno(dial, dial->socket_error);
    }
    attempt->tcp = (TcpFacts){.syn_retransmits = info.tcpi_total_retrans,
                              .mss = info.tcpi_snd_mss,
                              .round_trip = info.tcpi_rtt};
    return PROGRESS_NEXT;
}

void tcp_observe(Dial *dial) {
    TcpFacts *tcp = &dial->attempt->tcp;
    struct tcp_info info = read_info(dial);
    if (dial->attempt->stage == STAGE_TCP) {
        tcp->syn_retransmits = info.tcpi_total_retrans;
        return;
    }
    unsigned excused = tcp->syn_retransmits + info.tcpi_dsack_dups;
    tcp->retransmits = info.tcpi_total_retrans > excused ? info.tcpi_total_retrans - excused : 0;
    int queued = 0;
    if (dial->attempt->ending != ENDING_DONE && info.tcpi_state != STATE_CLOSED)
        ioctl(dial->fd, SIOCOUTQ, &queued);
    tcp->unacknowledged = (size_t)queued;
}

usec_t tcp_age_of_data(const Dial *dial) {
    return read_info(dial).tcpi_last_data_recv * MILLISECOND;
}

const Step step_connect = {STAGE_TCP, nullptr, begin_connect, advance_connect};
