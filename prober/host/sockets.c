#include "prober/host/sockets.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>

enum {
    TIMER_RETRANSMIT = 1
};

typedef struct Dump {
    SocketFilter *wanted;
    const void *user;
    Sockets *sockets;
} Dump;

static bool take_socket(struct nlmsghdr *message, void *user) {
    const Dump *dump = user;
    const struct inet_diag_msg *entry = nlmsg_data(message);
    if (!nlmsg_valid_hdr(message, sizeof *entry))
        return true;
    const struct inet_diag_sockid *id = &entry->id;
    const struct nlattr *ipv6_only = nlmsg_find_attr(message, sizeof *entry, INET_DIAG_SKV6ONLY);
    Socket socket = {
        .local = address_from_bytes(entry->idiag_family, id->idiag_src, ntohs(id->idiag_sport)),
        .remote = address_from_bytes(entry->idiag_family, id->idiag_dst, ntohs(id->idiag_dport)),
        .inode = entry->idiag_inode,
        .device = (int)id->idiag_if,
        .state = entry->idiag_state,
        .ipv6_only = ipv6_only && nla_get_u8(ipv6_only),
        .retransmits = entry->idiag_timer == TIMER_RETRANSMIT ? entry->idiag_retrans : 0,
        .receive_queue = entry->idiag_rqueue,
        .send_queue = entry->idiag_wqueue,
    };
    if (!dump->wanted || dump->wanted(&socket, dump->user))
        ARRAY_PUSH(dump->sockets, socket);
    return true;
}

int sockets_read(unsigned states, SocketFilter *wanted, const void *user, Sockets *sockets) {
    static const uint8_t families[] = {AF_INET, AF_INET6};
    AUTO_CLEAR(netlink_close) Netlink netlink = {.family = NETLINK_SOCK_DIAG};
    FOREACH_STATIC (family, families) {
        struct inet_diag_req_v2 header = {
            .sdiag_family = *family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = states};
        struct nl_msg *request =
            netlink_request(SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, &header, sizeof header);
        int result = netlink_ask(&netlink, request, take_socket, &(Dump){wanted, user, sockets});
        if (result < 0 && !(*family == AF_INET6 && result == -ENOENT))
            return result;
    }
    return 0;
}

static int by_port(const void *left, const void *right) {
    const Socket *a = left, *b = right;
    return a->local.port - b->local.port;
}

int listener_table_load(ListenerTable *table) {
    if (table->read)
        return table->error;
    table->read = true;
    table->error = sockets_read(SOCKET_STATE(TCP_LISTEN), nullptr, nullptr, &table->sockets);
    ARRAY_SORT(&table->sockets, by_port);
    FOREACH (socket, &table->sockets) {
        void **first = map_slot(&table->by_port, &socket->local.port, sizeof socket->local.port);
        if (!*first)
            *first = socket;
    }
    return table->error;
}

Sockets listener_table_port(const ListenerTable *table, uint16_t port) {
    Sockets view = {.items = map_get(&table->by_port, &port, sizeof port)};
    while (view.items && view.items + view.count < table->sockets.items + table->sockets.count &&
           view.items[view.count].local.port == port)
        view.count++;
    return view;
}

/* The kernel's order of preference; 0 if the listener cannot take the connection. */
static int preference(const Socket *listener, const Address *address, int device) {
    if (listener->device && listener->device != device)
        return 0;
    if (address_same_host(&listener->local, address))
        return 3;
    if (!address_is_wildcard(&listener->local))
        return 0;
    if (listener->local.family == address->family)
        return 2;
    return listener->local.family == AF_INET6 && !listener->ipv6_only;
}

const Socket *listener_table_serving(const ListenerTable *table, const Address *address,
                                     int device) {
    const Socket *best = nullptr;
    int best_rank = 0;
    Sockets candidates = listener_table_port(table, address->port);
    FOREACH (listener, &candidates) {
        int rank = preference(listener, address, device);
        if (rank > best_rank ||
            (best && rank == best_rank && listener->receive_queue > best->receive_queue)) {
            best = listener;
            best_rank = rank;
        }
    }
    return best;
}

void listener_table_clear(ListenerTable *table) {
    ARRAY_CLEAR(&table->sockets);
    map_clear(&table->by_port);
    *table = (ListenerTable){};
}
