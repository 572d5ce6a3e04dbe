#include "prober/host/host.h"

#include "prober/host/lookout.h"

#include <errno.h>

enum {
    /* A RST removes a connection from conntrack, so the first may be missing. */
    MOST_LOOK_UPS = 3
};

typedef struct HostInspector {
    Inspector inspector;
    usec_t started;
    Inventory inventory;
    Lookout *lookout; /* null until there is a suspect */
} HostInspector;

static HostFacts *facts_of(Evidence *evidence) {
    if (!evidence->host) {
        evidence->host = NEW(HostFacts);
        evidence->host->destination = evidence->peer;
    }
    return evidence->host;
}

static bool is_tracked(const HostFacts *facts) {
    Tracking tracking = facts->conntrack.tracking;
    return tracking == TRACKING_TRANSLATED || tracking == TRACKING_UNTRANSLATED;
}

static void follow_nat(Conntrack *conntrack, const Attempts *attempts, HostFacts *facts) {
    unsigned asked = 0;
    FOREACH (attempt, attempts)
        if (!is_tracked(facts) && !attempt_works(attempt) && asked++ < MOST_LOOK_UPS)
            facts->conntrack.tracking = conntrack_look_up(conntrack, attempt, &facts->destination,
                                                          &facts->conntrack.masqueraded);
}

/* Of several links with the address, an ordinary one: kube-ipvs0 may repeat a node's own. */
static Device home_of(Routing *routing, const Address *address) {
    Device home = {};
    routing_addresses(routing);
    FOREACH (own, &routing->addresses)
        if (address_same_host(&own->address, address) &&
            (!home.index || device_role(&home) != DEVICE_ORDINARY))
            home = routing_device(routing, own->device);
    return home;
}

/* Where the packets really go. */
static void locate(Inventory *inventory, const Evidence *evidence, HostFacts *facts) {
    follow_nat(&inventory->conntrack, &evidence->attempts, facts);
    follow_nat(&inventory->conntrack, &evidence->retries, facts);
    facts->route = route_lookup(&inventory->routing, &facts->destination);
    if (facts->route.type == ROUTE_LOCAL)
        facts->home = home_of(&inventory->routing, &facts->destination);
}

static usec_t host_begin(Inspector *inspector, const Probe *probe) {
    HostInspector *host = (HostInspector *)inspector;
    if (!host->lookout)
        host->lookout = lookout_new();
    HostFacts *facts = facts_of(probe->evidence);
    locate(&host->inventory, probe->evidence, facts);
    return lookout_begin(host->lookout, probe->evidence, facts);
}

static void host_before_connect(Inspector *inspector, const Probe *probe) {
    lookout_before_connect(((HostInspector *)inspector)->lookout);
}

static void host_after_connect(Inspector *inspector, const Probe *probe, const Address *local) {
    lookout_after_connect(((HostInspector *)inspector)->lookout, probe->evidence->host);
}

static bool is_troubled(const Probe *probe) {
    FOREACH (attempt, &probe->evidence->attempts)
        if (attempt_failed(attempt))
            return true;
    return probe->suspect;
}

static bool ran_out_of_ports(const Evidence *evidence) {
    FOREACH (attempt, &evidence->attempts)
        if (attempt->error == EADDRNOTAVAIL)
            return true;
    return false;
}

static void explain_trouble(HostInspector *host, const Probe *probe) {
    Inventory *inventory = &host->inventory;
    HostFacts *facts = facts_of(probe->evidence);
    locate(inventory, probe->evidence, facts);
    if (facts->route.type == ROUTE_UNKNOWN)
        lines_add(&facts->unchecked, "this host's routes (the kernel could not be asked)");
    if (facts->route.type == ROUTE_LOCAL)
        inventory_listeners(inventory, facts);
    if (ran_out_of_ports(probe->evidence))
        inventory_ports(inventory, facts);
    if (evidence_connected(probe->evidence))
        return;
    if (facts->route.type == ROUTE_UNICAST) {
        Address next_hop = route_next_hop(&facts->route, &facts->destination);
        facts->neighbour = neighbour_state(&inventory->neighbours, facts->route.device.index,
                                           &next_hop, host->started);
    }
    inventory_node(inventory, probe->path->service, facts);
}

static void look_for_stuck(Inventory *inventory, const Probe *probe) {
    StuckFacts stuck = {};
    inventory_stuck(inventory, probe->path->component, &probe->evidence->peer, &stuck);
    if (!stuck.local.family)
        return;
    stuck.component = xstrdup(probe->path->component);
    facts_of(probe->evidence)->stuck = stuck;
}

static void explain_service_ip(Inventory *inventory, const Probe *service, const Probes *probes) {
    HostFacts *facts = service->evidence->host;
    AUTO_FREE char *name = url_endpoint(&service->path->url);
    inventory_service_ip(inventory, facts);
    FOREACH (probe, probes)
        if (text_equal(probe->path->balancer, name) && evidence_connected(probe->evidence))
            facts->service.answering = probe->evidence->peer;
}

static void host_finish(Inspector *inspector, const Probes *probes) {
    HostInspector *host = (HostInspector *)inspector;
    /* What `begin` read is seconds old. */
    inventory_clear(&host->inventory);
    if (host->lookout)
        lookout_end(host->lookout);
    FOREACH (probe, probes) {
        if (!probe->evidence->peer.family)
            continue;
        bool connected = evidence_connected(probe->evidence);
        if (connected && probe->path->component)
            look_for_stuck(&host->inventory, probe);
        if (!is_troubled(probe))
            continue;
        explain_trouble(host, probe);
        if (!connected && probe->path->kind == KIND_SERVICE_APISERVER)
            explain_service_ip(&host->inventory, probe, probes);
    }
}

static void host_free(Inspector *inspector) {
    HostInspector *host = (HostInspector *)inspector;
    lookout_free(host->lookout);
    inventory_clear(&host->inventory);
    free(host);
}

Inspector *host_inspector_new(const Node *node) {
    HostInspector *host = NEW(HostInspector);
    host->inspector =
        (Inspector){host_begin, host_before_connect, host_after_connect, host_finish, host_free};
    host->started = clock_monotonic();
    host->inventory.node = node;
    return &host->inspector;
}
