#include "prober/host/netlink.h"

#include <errno.h>
#include <netlink/netlink.h>
#include <netlink/socket.h>

enum {
    /* The kernel fills at most 32 KiB at a time, unless one message is larger. */
    BATCH_SIZE = 96 * 1024,
    MORE = 1,
    STOPPED = 2,
};

typedef struct Answer {
    NetlinkVisitor *visit;
    void *user;
    bool interrupted;
} Answer;

/* libnl's own error codes merge errnos that mean different things here. */
static int system_error(void) {
    return errno > 0 ? -errno : -EIO;
}

void netlink_close(Netlink *netlink) {
    nl_socket_free(TAKE(netlink->socket));
}

static int open_socket(Netlink *netlink) {
    netlink->socket = must(nl_socket_alloc());
    if (nl_connect(netlink->socket, netlink->family) < 0)
        return system_error();
    nl_socket_disable_auto_ack(netlink->socket);
    nl_socket_disable_msg_peek(netlink->socket);
    nl_socket_set_msg_buf_size(netlink->socket, BATCH_SIZE);
    /* The kernel queues its answer within send() and recv(), so waiting could only mean a hang. */
    return nl_socket_set_nonblocking(netlink->socket) < 0 ? system_error() : 0;
}

struct nl_msg *netlink_request(int type, int flags, const void *header, size_t size) {
    struct nl_msg *request = must(nlmsg_alloc_simple(type, flags));
    memcpy(must(nlmsg_reserve(request, size, NLMSG_ALIGNTO)), header, size);
    return request;
}

/* Returns MORE, STOPPED, or the result of the whole request. */
static int take_message(struct nlmsghdr *message, Answer *answer) {
    answer->interrupted |= !!(message->nlmsg_flags & NLM_F_DUMP_INTR);
    if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR) {
        int code = nlmsg_datalen(message) >= (int)sizeof code ? *(int *)nlmsg_data(message) : 0;
        return code < 0 ? code : answer->interrupted ? -EINTR : 0;
    }
    return answer->visit(message, answer->user) ? MORE : STOPPED;
}

static int take_batch(Netlink *netlink, Answer *answer) {
    struct sockaddr_nl sender;
    AUTO_FREE unsigned char *batch = nullptr;
    errno = 0;
    int size = nl_recv(netlink->socket, &sender, &batch, nullptr);
    if (size <= 0)
        return system_error();
    int result = MORE;
    for (struct nlmsghdr *message = (void *)batch; result == MORE && nlmsg_ok(message, size);
         message = nlmsg_next(message, &size))
        if (sender.nl_pid == 0)
            result = take_message(message, answer);
    return result;
}

int netlink_ask(Netlink *netlink, struct nl_msg *request, NetlinkVisitor *visit, void *user) {
    /* A dump ends with NLMSG_DONE. Other answers end with the acknowledgement. */
    struct nlmsghdr *header = nlmsg_hdr(request);
    if ((header->nlmsg_flags & NLM_F_DUMP) != NLM_F_DUMP)
        header->nlmsg_flags |= NLM_F_ACK;
    int result = netlink->socket ? 0 : open_socket(netlink);
    if (result < 0) {
        netlink_close(netlink);
        nlmsg_free(request);
        return result;
    }
    result = nl_send_auto(netlink->socket, request) < 0 ? system_error() : MORE;
    nlmsg_free(request);
    for (Answer answer = {visit, user}; result == MORE;)
        result = take_batch(netlink, &answer);
    /* What is left unread must not pass for the next answer. */
    if (result == STOPPED || result == -ENOBUFS || result == -EIO)
        netlink_close(netlink);
    return result == STOPPED ? 0 : result;
}

struct nlattr *netlink_nested(const struct nlattr *parent, int type) {
    return parent ? nla_find(nla_data(parent), nla_len(parent), type) : nullptr;
}

uint32_t netlink_u32(const struct nlattr *attribute) {
    return attribute && nla_len(attribute) >= 4 ? nla_get_u32(attribute) : 0;
}

const char *netlink_text(const struct nlattr *attribute) {
    bool ends = attribute && memchr(nla_data(attribute), '\0', (size_t)nla_len(attribute));
    return ends ? nla_data(attribute) : "";
}

Address netlink_address(const struct nlattr *attribute, int family) {
    int size = family == AF_INET ? 4 : 16;
    if (!attribute || nla_len(attribute) != size || (family != AF_INET && family != AF_INET6))
        return (Address){};
    return address_from_bytes(family, nla_data(attribute), 0);
}
