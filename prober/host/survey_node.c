/* The state of the node's own components, and of its Service proxy. */
#include "prober/host/survey.h"

#include "prober/host/counters.h"
#include "prober/host/kubelet_log.h"

enum {
    MOST_ADDRESSES = 4
};

static const uint16_t kubelet_ports[] = {10250, 10248};

/* Devices of the data planes that can translate Service IPs where conntrack does not see it. */
static const struct {
    const char *device, *name;
} replacements[] = {
    {"cilium_host", "Cilium"}, {"bpfin.cali", "Calico's eBPF data plane"},
    {"antrea-gw0", "Antrea"},  {"ovn-k8s-mp0", "OVN-Kubernetes"},
    {"ovn0", "Kube-OVN"},      {"ovs-system", "Open vSwitch"},
};

static bool has_listener(const Survey *survey, const Address *address) {
    Sockets listeners = listener_table_port(&survey->listeners, address->port);
    FOREACH (listener, &listeners)
        if (address_is_wildcard(address) || address_is_wildcard(&listener->local) ||
            address_same_host(&listener->local, address))
            return true;
    return false;
}

static bool is_listening(const Survey *survey, const Component *component) {
    FOREACH (address, &component->listens)
        if (has_listener(survey, address))
            return true;
    return false;
}

static bool kubelet_port_open(const Survey *survey) {
    FOREACH_STATIC (port, kubelet_ports)
        if (listener_table_port(&survey->listeners, *port).count)
            return true;
    return false;
}

/* With ip_nonlocal_bind, an absent address is a virtual IP that another node holds for now. */
static bool is_stale(Survey *survey, const Address *address) {
    Routing *routing = &survey->routing;
    return !address_is_wildcard(address) && routing_addresses(routing) &&
           !routing_has_address(routing, address) &&
           route_lookup(routing, address).type != ROUTE_LOCAL &&
           !setting_read(address->family == AF_INET ? "ipv4/ip_nonlocal_bind"
                                                    : "ipv6/ip_nonlocal_bind");
}

static ComponentState state_of(Survey *survey, const Component *component, const Address *peer) {
    if (!component)
        return (ComponentState){0};
    ComponentState state = {.name = xstrdup(component->name),
                            .origin = xstrdup(component->origin),
                            .static_pod = component->static_pod,
                            .listening = is_listening(survey, component),
                            .configured = addresses_contain(&component->listens, peer),
                            .process = survey_process(survey, component->name)};
    FOREACH (address, &component->listens)
        if ((!state.stale.family || address_same_host(address, peer)) && is_stale(survey, address))
            state.stale = address_with_port(address, 0);
    return state;
}

/* Static pods imply a kubelet, even where discovery found no file of its own. */
static ComponentState kubelet_state(Survey *survey, const Address *peer) {
    const Component *kubelet = node_component(survey->node, "kubelet");
    ComponentState state = kubelet ? state_of(survey, kubelet, peer)
                                   : (ComponentState){.name = xstrdup("kubelet"),
                                                      .process = survey_process(survey, "kubelet")};
    state.listening |= kubelet_port_open(survey);
    return state;
}

static const Component *component_on_port(const Node *node, uint16_t port) {
    FOREACH (component, &node->components)
        FOREACH (address, &component->listens)
            if (address->port == port)
                return component;
    return NULL;
}

/* Of several that bind the peer's address, the one with its port too. */
static const Component *component_moved_from(Survey *survey, const Address *peer) {
    const Component *found = NULL;
    FOREACH (component, &survey->node->components)
        FOREACH (address, &component->listens)
            if (address_same_host(address, peer) && (!found || address->port == peer->port) &&
                is_stale(survey, address))
                found = component;
    return found;
}

static void list_addresses(Survey *survey, int family, Addresses *addresses) {
    routing_addresses(&survey->routing);
    FOREACH (own, &survey->routing.addresses) {
        const Address *address = &own->address;
        if (addresses->count == MOST_ADDRESSES)
            return;
        bool link_local = family == AF_INET6 && address->bytes[0] == 0xfe;
        if (address->family != family || address_is_loopback(address) || link_local)
            continue;
        Device device = routing_device(&survey->routing, own->device);
        if (device_role(&device) == DEVICE_ORDINARY)
            ARRAY_PUSH(addresses, *address);
    }
}

static void add_fatal_line(Survey *survey, NodeFacts *node) {
    if (!survey->log_read)
        survey->fatal_line = kubelet_fatal_line(survey->node->root, &survey->fatal_source);
    survey->log_read = true;
    node->fatal_line = xstrdup(survey->fatal_line);
    node->fatal_source = xstrdup(survey->fatal_source);
}

void survey_node(Survey *survey, Service service, HostFacts *facts) {
    if (!survey->node)
        return;
    const Address *peer = &facts->destination;
    bool local = facts->route.type == ROUTE_LOCAL;
    const Component *moved = local ? NULL : component_moved_from(survey, peer);
    const Component *server = local ? component_on_port(survey->node, peer->port) : NULL;
    bool concerned = moved || server || (local && service != SERVICE_OTHER);
    if (!concerned || listener_table_load(&survey->listeners) < 0)
        return;

    NodeFacts *node = &facts->node;
    node->moved = state_of(survey, moved, peer);
    node->server = local && service == SERVICE_KUBELET ? kubelet_state(survey, peer)
                                                       : state_of(survey, server, peer);
    node->etcd = state_of(survey, node_component(survey->node, "etcd"), peer);
    node->kubelet = kubelet_state(survey, peer);
    node->processes_visible = survey->processes_visible;
    FOREACH (component, &survey->node->components) {
        node->static_pods += component->static_pod;
        node->static_pods_listening += component->static_pod && is_listening(survey, component);
    }
    const Address *stale = moved ? &node->moved.stale : &node->server.stale;
    if (stale->family)
        list_addresses(survey, stale->family, &node->addresses);
    if (local && !node->kubelet.listening && (node->static_pods || service == SERVICE_KUBELET))
        add_fatal_line(survey, node);
}

void survey_service_ip(Survey *survey, HostFacts *facts) {
    ServiceIpFacts *service = &facts->service;
    FOREACH_STATIC (replacement, replacements)
        if (!service->replacement &&
            routing_device_named(&survey->routing, replacement->device).index)
            service->replacement = replacement->name;
    service->on_node = (survey->node && node_component(survey->node, "kubelet")) ||
                       (listener_table_load(&survey->listeners) == 0 && kubelet_port_open(survey));
    service->kube_proxy_missing =
        !survey_process(survey, "kube-proxy").pid && survey->processes_visible;
}
