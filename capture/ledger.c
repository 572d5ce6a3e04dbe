#include "capture/ledger.h"

/* A SYN leaves within connect(), unless it waits for a neighbour or in a queue. */
constexpr usec_t LONGEST_QUEUEING = 50 * MILLISECOND;

enum {
    MOST_CONNECTIONS = 1 << 16,
    /* How many connects are looked at for one SYN, or to be sure of an inference. */
    MOST_CANDIDATES = 64,
};

typedef struct Key {
    Address client, server;
} Key;

/* Packets have no scope. */
static Key key_of(const Address *client, const Address *server) {
    Key key = {*client, *server};
    key.client.scope = key.server.scope = 0;
    return key;
}

void ledger_enter(Ledger *ledger, const Attempt *attempt) {
    if (attempt->immediate || ledger->connections.count == MOST_CONNECTIONS)
        return;
    Key key = key_of(&attempt->local, &attempt->peer);
    void **by_addresses = map_slot(&ledger->by_addresses, &key, sizeof key);
    void **by_peer = map_slot(&ledger->by_peer, &attempt->peer, sizeof attempt->peer);
    Connection *connection = ARRAY_PUSH(&ledger->connections, NEW(Connection));
    *connection = (Connection){.local = key.client,
                               .peer = attempt->peer,
                               .began = attempt->wall,
                               .sent = clock_wall(),
                               .earlier = *by_addresses,
                               .sibling = *by_peer};
    *by_addresses = *by_peer = connection;
}

static Connection *find_at(const Ledger *ledger, const Address *client, const Address *server,
                           usec_t time) {
    Key key = key_of(client, server);
    Connection *connection = map_get(&ledger->by_addresses, &key, sizeof key);
    while (connection && connection->began > time)
        connection = connection->earlier;
    return connection;
}

const Connection *ledger_find(const Ledger *ledger, const Attempt *attempt) {
    const Connection *connection = find_at(ledger, &attempt->local, &attempt->peer, attempt->wall);
    return connection && connection->began == attempt->wall ? connection : nullptr;
}

const Connection *ledger_to(const Ledger *ledger, const Address *peer) {
    return map_get(&ledger->by_peer, peer, sizeof *peer);
}

static size_t count_begun_by(const Ledger *ledger, usec_t time) {
    size_t low = 0;
    for (size_t high = ledger->connections.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ledger->connections.items[middle]->began <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool was_forwarded(const Packet *packet) {
    return ttl_hops(packet->ttl) && packet->ttl >= ORDINARY_TTL;
}

/* Destination NAT keeps the source port. Masquerading may not, and then only the moment tells. */
static Connection *infer_sender(const Ledger *ledger, const Packet *syn) {
    size_t end = count_begun_by(ledger, syn->time);
    Connection *by_moment = nullptr;
    for (size_t i = end; i-- > 0 && end - i <= MOST_CANDIDATES;) {
        Connection *connection = ledger->connections.items[i];
        if (syn->time > connection->sent + LONGEST_QUEUEING)
            break;
        if (connection->syn_left || connection->peer.family != syn->destination.family)
            continue;
        if (connection->local.port == syn->source.port)
            return connection;
        if (syn->time <= connection->sent && !was_forwarded(syn))
            by_moment = connection;
    }
    return by_moment;
}

static bool is_leaving_syn(const Packet *packet) {
    return packet_is_syn(packet) && packet->heading != HEADING_IN;
}

static Connection *adopt(Ledger *ledger, const Packet *syn) {
    Connection *connection = is_leaving_syn(syn) ? infer_sender(ledger, syn) : nullptr;
    if (!connection)
        return nullptr;
    Key key = key_of(&syn->source, &syn->destination);
    connection->inferred = true;
    return *map_slot(&ledger->by_addresses, &key, sizeof key) = connection;
}

/* A refusal made on this host is all that shows of a SYN which never left. */
static void open_flow(Connection *connection, const Packet *packet, End from) {
    Packet syn = *packet;
    syn.flags = TH_SYN;
    syn.sequence = from == END_SERVER ? packet->acknowledgement - 1 : packet->sequence;
    flow_open(connection->flow = NEW(Flow), &syn);
}

static void note_answer(Ledger *ledger, Connection *connection, const Packet *packet) {
    connection->reply_link = packet->interface;
    connection->reply_is_local = packet->heading == HEADING_LOOPBACK;
    if (!connection->inferred && !connection->reply_is_local)
        voices_hear(&ledger->voices, packet);
}

static bool feed(Ledger *ledger, Connection *connection, const Packet *packet, End from) {
    if (!connection->flow)
        open_flow(connection, packet, from);
    connection->superseded |=
        packet_is_syn(packet) && flow_is_replaced_by(connection->flow, packet, from);
    if (connection->superseded)
        return false;
    if (is_leaving_syn(packet) && !connection->syn_left) {
        connection->syn_left = true;
        connection->link = packet->interface;
        connection->wire_peer = packet->destination;
    }
    if (flow_feed(connection->flow, packet, from, &ledger->glossary))
        note_answer(ledger, connection, packet);
    return true;
}

Connection *ledger_offer(Ledger *ledger, const Packet *packet, bool infer, End *from) {
    if (packet->kind == PACKET_ECHO_REPLY && packet->heading == HEADING_IN)
        voices_hear(&ledger->voices, packet);
    if (packet->kind > PACKET_ICMP_ERROR)
        return nullptr;
    Connection *connection = find_at(ledger, &packet->destination, &packet->source, packet->time);
    *from = connection ? END_SERVER : END_CLIENT;
    if (!connection)
        connection = find_at(ledger, &packet->source, &packet->destination, packet->time);
    if (!connection && infer)
        connection = adopt(ledger, packet);
    return connection && feed(ledger, connection, packet, *from) ? connection : nullptr;
}

bool ledger_is_sure_of(const Ledger *ledger, const Connection *connection) {
    const Connection *other = connection->inferred ? ledger_to(ledger, &connection->peer) : nullptr;
    unsigned all = 0, left = 0;
    for (; other && all < MOST_CANDIDATES; other = other->sibling, all++)
        left += other->syn_left;
    return left * 6 >= all * 5;
}

void ledger_clear(Ledger *ledger) {
    FOREACH (each, &ledger->connections) {
        if ((*each)->flow)
            flow_close((*each)->flow, &ledger->glossary);
        free((*each)->flow);
        free(*each);
    }
    ARRAY_CLEAR(&ledger->connections);
    map_clear(&ledger->by_addresses);
    map_clear(&ledger->by_peer);
    glossary_clear(&ledger->glossary);
    voices_clear(&ledger->voices);
}
