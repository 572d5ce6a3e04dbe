/* Who listens on a local destination, and which connections are stuck. */
#include "prober/host/inventory.h"

enum {
    MOST_OTHER_LISTENERS = 4,
    /* With the shortest timeout, the fourth comes three seconds after the data was sent. */
    STUCK_RETRANSMITS = 4,
};

static Listener listener_of(const Socket *socket) {
    return (Listener){
        .address = socket->local, .waiting = socket->receive_queue, .backlog = socket->send_queue};
}

static const Socket *serving_socket(const ListenerTable *table, const HostFacts *facts) {
    return listener_table_serving(table, &facts->destination, facts->home.index);
}

Listener inventory_serving_listener(ListenerTable *table, const HostFacts *facts) {
    const Socket *socket = listener_table_load(table) < 0 ? nullptr : serving_socket(table, facts);
    return socket ? listener_of(socket) : (Listener){};
}

static Listener described(Inventory *inventory, const Socket *socket) {
    Listener listener = listener_of(socket);
    listener.owner = inventory_owner(inventory, socket);
    if (socket->device)
        listener.device = routing_device(&inventory->routing, socket->device);
    return listener;
}

void inventory_listeners(Inventory *inventory, HostFacts *facts) {
    int result = listener_table_load(&inventory->listeners);
    if (result < 0) {
        lines_add(&facts->unchecked, "this host's socket table (sock_diag: %s)", strerror(-result));
        return;
    }
    ListenerFacts *listeners = &facts->listeners;
    listeners->read = true;
    const Socket *serving = serving_socket(&inventory->listeners, facts);
    if (serving) {
        listeners->serving = described(inventory, serving);
        return;
    }
    Sockets others = listener_table_port(&inventory->listeners, facts->destination.port);
    FOREACH (other, &others)
        if (listeners->others.count < MOST_OTHER_LISTENERS)
            ARRAY_PUSH(&listeners->others, described(inventory, other));
}

static bool is_retransmitting(const Socket *socket, const void *user) {
    return socket->retransmits >= STUCK_RETRANSMITS && socket->send_queue;
}

void inventory_stuck(Inventory *inventory, const char *component, const Address *peer,
                     StuckFacts *stuck) {
    if (!inventory->retransmitting_read)
        sockets_read(SOCKET_STATE(TCP_ESTABLISHED), is_retransmitting, nullptr,
                     &inventory->retransmitting);
    inventory->retransmitting_read = true;
    FOREACH (socket, &inventory->retransmitting) {
        if (!address_equal(&socket->remote, peer))
            continue;
        Process owner = inventory_owner(inventory, socket);
        bool ours = owner.pid && (process_is(&owner, component) ||
                                  owner.pid == inventory_process(inventory, component).pid);
        if (ours || !owner.pid)
            *stuck = (StuckFacts){socket->local, owner, socket->send_queue, socket->retransmits};
        if (ours)
            return;
    }
}
