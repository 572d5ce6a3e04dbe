/* Who listens on a local destination, and which connections are stuck. */
#include "prober/host/survey.h"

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

Listener survey_serving_listener(ListenerTable *table, const HostFacts *facts) {
    const Socket *socket = listener_table_load(table) < 0 ? NULL : serving_socket(table, facts);
    return socket ? listener_of(socket) : (Listener){0};
}

static Listener described(Survey *survey, const Socket *socket) {
    Listener listener = listener_of(socket);
    listener.owner = survey_owner(survey, socket);
    if (socket->device)
        listener.device = routing_device(&survey->routing, socket->device);
    return listener;
}

void survey_listeners(Survey *survey, HostFacts *facts) {
    int result = listener_table_load(&survey->listeners);
    if (result < 0) {
        lines_add(&facts->unchecked, "this host's socket table (sock_diag: %s)", strerror(-result));
        return;
    }
    ListenerFacts *listeners = &facts->listeners;
    listeners->read = true;
    const Socket *serving = serving_socket(&survey->listeners, facts);
    if (serving) {
        listeners->serving = described(survey, serving);
        return;
    }
    Sockets others = listener_table_port(&survey->listeners, facts->destination.port);
    FOREACH (other, &others)
        if (listeners->others.count < MOST_OTHER_LISTENERS)
            ARRAY_PUSH(&listeners->others, described(survey, other));
}

static bool is_retransmitting(const Socket *socket, const void *user) {
    return socket->retransmits >= STUCK_RETRANSMITS && socket->send_queue;
}

void survey_stuck(Survey *survey, const char *component, const Address *peer, StuckFacts *stuck) {
    if (!survey->retransmitting_read)
        sockets_read(SOCKET_STATE(TCP_ESTABLISHED), is_retransmitting, NULL,
                     &survey->retransmitting);
    survey->retransmitting_read = true;
    FOREACH (socket, &survey->retransmitting) {
        if (!address_equal(&socket->remote, peer))
            continue;
        Process owner = survey_owner(survey, socket);
        bool ours = owner.pid && (process_is(&owner, component) ||
                                  owner.pid == survey_process(survey, component).pid);
        if (ours || !owner.pid)
            *stuck = (StuckFacts){socket->local, owner, socket->send_queue, socket->retransmits};
        if (ours)
            return;
    }
}
