/* The state of the node's own components, and of its Service proxy. */
#include "prober/host/inventory.h"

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

static bool has_listener(const Inventory *inventory, const Address *address) {
    Sockets listeners = listener_table_port(&inventory->listeners, address->port);
    FOREACH (listener, &listeners)
        if (address_is_wildcard(address) || address_is_wildcard(&listener->local) ||
            address_same_host(&listener->local, address))
            return true;
    return false;
}

static bool is_listening(const Inventory *inventory, const Component *component) {
    FOREACH (address, &component->listens)
        if (has_listener(inventory, address))
            return true;
    return false;
}

static bool kubelet_port_open(const Inventory *inventory) {
    FOREACH_STATIC (port, kubelet_ports)
        if (listener_table_port(&inventory->listeners, *port).count)
            return true;
    return false;
}

/* With ip_nonlocal_bind, an absent address is a virtual IP that another node holds for now. */
static bool is_stale(Inventory *inventory, const Address *address) {
    Routing *routing = &inventory->routing;
    return !address_is_wildcard(address) && routing_addresses(routing) &&
           !routing_has_address(routing, address) &&
           route_lookup(routing, address).type != ROUTE_LOCAL &&
           !setting_read(address->family == AF_INET ? "ipv4/ip_nonlocal_bind"
                                                    : "ipv6/ip_nonlocal_bind");
}

static ComponentState state_of(Inventory *inventory, const Component *component,
                               const Address *peer) {
    if (!component)
        return (ComponentState){};
    ComponentState state = {.name = xstrdup(component->name),
                            .origin = xstrdup(component->origin),
                            .static_pod = component->static_pod,
                            .listening = is_listening(inventory, component),
                            .configured = addresses_contain(&component->listens, peer),
                            .process = inventory_process(inventory, component->name)};
    FOREACH (address, &component->listens)
        if ((!state.stale.family || address_same_host(address, peer)) &&
            is_stale(inventory, address))
            state.stale = address_with_port(address, 0);
    return state;
}

/* Static pods imply a kubelet, even where discovery found no file of its own. */
static ComponentState kubelet_state(Inventory *inventory, const Address *peer) {
    const Component *kubelet = node_component(inventory->node, "kubelet");
    ComponentState state =
        kubelet ? state_of(inventory, kubelet, peer)
                : (ComponentState){.name = xstrdup("kubelet"),
                                   .process = inventory_process(inventory, "kubelet")};
    state.listening |= kubelet_port_open(inventory);
    return state;
}

static const Component *component_on_port(const Node *node, uint16_t port) {
    FOREACH (component, &node->components)
        FOREACH (address, &component->listens)
            if (address->port == port)
                return component;
    return nullptr;
}

/* Of several that bind the peer's address, the one with its port too. */
static const Component *component_moved_from(Inventory *inventory, const Address *peer) {
    const Component *found = nullptr;
    FOREACH (component, &inventory->node->components)
        FOREACH (address, &component->listens)
            if (address_same_host(address, peer) && (!found || address->port == peer->port) &&
                is_stale(inventory, address))
                found = component;
    return found;
}

static void list_addresses(Inventory *inventory, int family, Addresses *addresses) {
    routing_addresses(&inventory->routing);
    FOREACH (own, &inventory->routing.addresses) {
        const Address *address = &own->address;
        if (addresses->count == MOST_ADDRESSES)
            return;
        bool link_local = family == AF_INET6 && address->bytes[0] == 0xfe;
        if (address->family != family || address_is_loopback(address) || link_local)
            continue;
        Device device = routing_device(&inventory->routing, own->device);
        if (device_role(&device) == DEVICE_ORDINARY)
            ARRAY_PUSH(addresses, *address);
    }
}

static void add_fatal_line(Inventory *inventory, NodeFacts *node) {
    if (!inventory->log_read)
        inventory->fatal_line = kubelet_fatal_line(inventory->node->root, &inventory->fatal_source);
    inventory->log_read = true;
    node->fatal_line = xstrdup(inventory->fatal_line);
    node->fatal_source = xstrdup(inventory->fatal_source);
}

void inventory_node(Inventory *inventory, Service service, HostFacts *facts) {
    if (!inventory->node)
        return;
    const Address *peer = &facts->destination;
    bool local = facts->route.type == ROUTE_LOCAL;
    const Component *moved = local ? nullptr : component_moved_from(inventory, peer);
    const Component *server = local ? component_on_port(inventory->node, peer->port) : nullptr;
    bool concerned = moved || server || (local && service != SERVICE_OTHER);
    if (!concerned || listener_table_load(&inventory->listeners) < 0)
        return;

    NodeFacts *node = &facts->node;
    node->moved = state_of(inventory, moved, peer);
    node->server = local && service == SERVICE_KUBELET ? kubelet_state(inventory, peer)
                                                       : state_of(inventory, server, peer);
    node->etcd = state_of(inventory, node_component(inventory->node, "etcd"), peer);
    node->kubelet = kubelet_state(inventory, peer);
    node->processes_visible = inventory->processes_visible;
    FOREACH (component, &inventory->node->components) {
        node->static_pods += component->static_pod;
        node->static_pods_listening += component->static_pod && is_listening(inventory, component);
    }
    const Address *stale = moved ? &node->moved.stale : &node->server.stale;
    if (stale->family)
        list_addresses(inventory, stale->family, &node->addresses);
    if (local && !node->kubelet.listening && (node->static_pods || service == SERVICE_KUBELET))
        add_fatal_line(inventory, node);
}

void inventory_service_ip(Inventory *inventory, HostFacts *facts) {
    ServiceIpFacts *service = &facts->service;
    FOREACH_STATIC (replacement, replacements)
        if (!service->replacement &&
            routing_device_named(&inventory->routing, replacement->device).index)
            service->replacement = replacement->name;
    service->on_node =
        (inventory->node && node_component(inventory->node, "kubelet")) ||
        (listener_table_load(&inventory->listeners) == 0 && kubelet_port_open(inventory));
    service->kube_proxy_missing =
        !inventory_process(inventory, "kube-proxy").pid && inventory->processes_visible;
}
