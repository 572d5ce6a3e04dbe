#include "prober/host/firewall/trace.h"

#include "prober/base/map.h"
#include "prober/base/text.h"
#include "prober/host/firewall/nfnetlink.h"
#include "prober/host/firewall/packet.h"

#include <netlink/netlink.h>
#include <netlink/socket.h>

enum {
    EVENT_BUFFER = 32 << 20,
    MOST_EVENTS = 200000, /* at a time, so that a flood cannot hold up the round */
    MOST_DROPS = 8,       /* of one connection */
};

/* A packet on its way. The kernel gives all its events one number, and later reuses that. */
typedef struct Flight {
    TracedConnection *connection; /* null for another program's */
    bool reply, arrived;
} Flight;

struct Trace {
    TraceTable table;
    struct nl_sock *events;
    bool missed;
    ARRAY(TracedConnection *) connections;
    ARRAY(Flight *) flights;
    Map flights_by_id;
};

Trace *trace_start(Error *error) {
    Trace *trace = NEW(Trace);
    trace->events = must(nl_socket_alloc());
    int result = trace_table_create(&trace->table, error);
    if (result == 0 && (nl_connect(trace->events, NETLINK_NETFILTER) < 0 ||
                        nl_socket_add_membership(trace->events, NFNLGRP_NFTRACE) < 0))
        result = fail(error, errno, "--trace cannot listen to nftrace: %m");
    if (result < 0) {
        trace_free(trace);
        return nullptr;
    }
    int fd = nl_socket_get_fd(trace->events), size = EVENT_BUFFER;
    if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof size) < 0)
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
    return trace;
}

void trace_expect(Trace *trace, const Address *peer) {
    trace->missed |= trace_table_follow_handshakes(&trace->table, peer) < 0;
}

void trace_add(Trace *trace, const Address *local, const Address *peer) {
    TracedConnection *connection = NEW(TracedConnection);
    *connection = (TracedConnection){*local, *peer};
    ARRAY_PUSH(&trace->connections, connection);
    /* For replies from an address that NAT chose, or from this host. One that has come already is
     * missed, but one that was dropped is sent again. */
    trace->missed |= trace_table_follow_replies(&trace->table, local) < 0;
    trace_collect(trace);
}

const TracedConnection *trace_find(const Trace *trace, const Address *local, const Address *peer) {
    FOREACH (connection, &trace->connections)
        if (address_equal(&(*connection)->local, local) &&
            address_equal(&(*connection)->peer, peer))
            return *connection;
    return nullptr;
}

static void copy_header(uint8_t *header, size_t size, const struct nlattr *given) {
    if (given)
        nla_memcpy(header, given, (int)size);
}

static Packet traced_packet(struct nlmsghdr *event) {
    Packet packet = {};
    Fields *fields = &packet.value;
    memset(&packet.known, 0xff, sizeof packet.known);
    copy_header(fields->network, sizeof fields->network,
                message_attribute(event, NFTA_TRACE_NETWORK_HEADER));
    copy_header(fields->transport, sizeof fields->transport,
                message_attribute(event, NFTA_TRACE_TRANSPORT_HEADER));
    fields->family = fields->network[0] >> 4 == 4 ? NFPROTO_IPV4 : NFPROTO_IPV6;
    return packet;
}

/* Until NAT has seen a SYN both its addresses are as whyconn chose them. For the rest only the
 * port is sure, which connections to different peers may share. */
static Flight identify(const Trace *trace, struct nlmsghdr *event, bool arrived) {
    Packet packet = traced_packet(event);
    Address source = packet_address(&packet, SOURCE), target = packet_address(&packet, DESTINATION);
    Flight guess = {};
    unsigned guesses = 0;
    FOREACH (each, &trace->connections) {
        TracedConnection *connection = *each;
        if (connection->local.family != source.family)
            continue;
        bool reply = target.port == connection->local.port;
        if (!reply && source.port != connection->local.port)
            continue;
        if (address_equal(reply ? &source : &target, &connection->peer))
            return (Flight){connection, reply, arrived};
        if (reply || arrived) {
            guess = (Flight){connection, reply, arrived};
            guesses++;
        }
    }
    return guesses == 1 ? guess : (Flight){};
}

static Flight *flight_of(Trace *trace, struct nlmsghdr *event) {
    uint64_t id = attribute_number(message_attribute(event, NFTA_TRACE_ID));
    void **slot = map_slot(&trace->flights_by_id, &id, sizeof id);
    if (!*slot)
        *slot = ARRAY_PUSH(&trace->flights, NEW(Flight));
    return *slot;
}

static void note_drop(const Flight *flight, struct nlmsghdr *event) {
    TracedDrop drop = {.family = message_family(event),
                       .handle = attribute_number(message_attribute(event, NFTA_TRACE_RULE_HANDLE)),
                       .reply = flight->reply,
                       .looped = flight->arrived && !flight->reply};
    const char *table = message_text(event, NFTA_TRACE_TABLE);
    const char *chain = message_text(event, NFTA_TRACE_CHAIN);
    FOREACH (old, &flight->connection->drops)
        if (old->handle == drop.handle && text_equal(old->table, table) &&
            text_equal(old->chain, chain))
            return;
    if (flight->connection->drops.count == MOST_DROPS)
        return;
    drop.table = xstrdup(table);
    drop.chain = xstrdup(chain);
    ARRAY_PUSH(&flight->connection->drops, drop);
}

static bool is_drop(struct nlmsghdr *event) {
    const struct nlattr *code =
        attribute_number(message_attribute(event, NFTA_TRACE_TYPE)) == NFT_TRACETYPE_POLICY
            ? message_attribute(event, NFTA_TRACE_POLICY)
            : netlink_nested(message_attribute(event, NFTA_TRACE_VERDICT), NFTA_VERDICT_CODE);
    return code && (attribute_number(code) & NF_VERDICT_MASK) == NF_DROP;
}

static void take_event(Trace *trace, struct nlmsghdr *event) {
    Flight *flight = flight_of(trace, event);
    const char *chain = message_text(event, NFTA_TRACE_CHAIN);
    bool own = text_equal(message_text(event, NFTA_TRACE_TABLE), trace->table.name);
    bool leaving = own && text_equal(chain, TRACE_CHAIN_LEAVING);
    if (own && !leaving && message_attribute(event, NFTA_TRACE_NETWORK_HEADER))
        *flight = identify(trace, event, text_equal(chain, TRACE_CHAIN_PREROUTING));
    TracedConnection *connection = flight->connection;
    if (!connection)
        return;
    connection->answered |= flight->reply;
    connection->seen |= !flight->reply;
    connection->departed |= leaving && !flight->reply;
    if (is_drop(event))
        note_drop(flight, event);
}

bool trace_collect(Trace *trace) {
    union {
        struct nlmsghdr header;
        char bytes[8192];
    } event;
    for (unsigned count = 0; count < MOST_EVENTS; count++) {
        ssize_t size = recv(nl_socket_get_fd(trace->events), &event, sizeof event, MSG_DONTWAIT);
        if (size < 0 && errno == EAGAIN)
            return !trace->missed;
        if (size > 0 && nlmsg_ok(&event.header, (int)size) && message_family(&event.header))
            take_event(trace, &event.header);
        else
            trace->missed = true;
    }
    trace->missed = true;
    return false;
}

static void connection_free(TracedConnection *connection) {
    FOREACH (drop, &connection->drops) {
        free(drop->table);
        free(drop->chain);
    }
    free(connection->drops.items);
    free(connection);
}

void trace_free(Trace *trace) {
    if (!trace)
        return;
    trace_table_destroy(&trace->table);
    nl_socket_free(trace->events);
    FOREACH (connection, &trace->connections)
        connection_free(*connection);
    FOREACH (flight, &trace->flights)
        free(*flight);
    free(trace->connections.items);
    free(trace->flights.items);
    map_clear(&trace->flights_by_id);
    free(trace);
}
