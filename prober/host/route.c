#include "prober/host/route.h"

#include "prober/base/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <linux/rtnetlink.h>

void routing_clear(Routing *routing) {
    netlink_close(&routing->netlink);
    ARRAY_CLEAR(&routing->devices);
    ARRAY_CLEAR(&routing->addresses);
    routing->addresses_read = false;
}

static bool take_device(struct nlmsghdr *message, void *user) {
    struct nlattr *fields[IFLA_MAX + 1];
    const struct ifinfomsg *link = nlmsg_data(message);
    if (nlmsg_parse(message, sizeof *link, fields, IFLA_MAX, nullptr) < 0)
        return true;
    Device *device = user;
    device->index = link->ifi_index;
    device->flags = link->ifi_flags;
    device->mtu = netlink_u32(fields[IFLA_MTU]);
    snprintf(device->name, sizeof device->name, "%s", netlink_text(fields[IFLA_IFNAME]));
    snprintf(device->kind, sizeof device->kind, "%s",
             netlink_text(netlink_nested(fields[IFLA_LINKINFO], IFLA_INFO_KIND)));
    return true;
}

Device routing_device(Routing *routing, int index) {
    FOREACH (known, &routing->devices)
        if (known->index == index)
            return *known;
    Device device = {};
    struct ifinfomsg link = {.ifi_index = index};
    netlink_ask(&routing->netlink, netlink_request(RTM_GETLINK, 0, &link, sizeof link), take_device,
                &device);
    if (device.index)
        ARRAY_PUSH(&routing->devices, device);
    return device;
}

/* Not if_nametoindex, which tries to load a module for a name that is missing. */
Device routing_device_named(Routing *routing, const char *name) {
    Device device = {};
    struct ifinfomsg link = {};
    struct nl_msg *request = netlink_request(RTM_GETLINK, 0, &link, sizeof link);
    nla_put_string(request, IFLA_IFNAME, name);
    netlink_ask(&routing->netlink, request, take_device, &device);
    return device;
}

DeviceRole device_role(const Device *device) {
    static const struct {
        const char *pattern;
        DeviceRole role;
    } roles[] = {
        {"docker[0-9]", DEVICE_DOCKER_BRIDGE},  {"br-????????????", DEVICE_POD_BRIDGE},
        {"docker_gwbridge", DEVICE_POD_BRIDGE}, {"cni[0-9]*", DEVICE_POD_BRIDGE},
        {"cni-podman*", DEVICE_POD_BRIDGE},     {"podman[0-9]*", DEVICE_POD_BRIDGE},
        {"nerdctl[0-9]", DEVICE_POD_BRIDGE},    {"cbr0", DEVICE_POD_BRIDGE},
        {"kube-bridge", DEVICE_POD_BRIDGE},     {"weave", DEVICE_POD_BRIDGE},
        {"antrea-gw0", DEVICE_POD_BRIDGE},      {"virbr[0-9]*", DEVICE_POD_BRIDGE},
        {"lx[cd]br[0-9]", DEVICE_POD_BRIDGE},   {"kube-ipvs0", DEVICE_SERVICE_IPS},
        {"kube-dummy-if", DEVICE_SERVICE_IPS},
    };
    FOREACH_STATIC (known, roles)
        if (fnmatch(known->pattern, device->name, 0) == 0)
            return known->role;
    return DEVICE_ORDINARY;
}

static bool take_default_route(struct nlmsghdr *message, void *user) {
    const struct rtmsg *header = nlmsg_data(message);
    if (header->rtm_dst_len || header->rtm_table != RT_TABLE_MAIN ||
        header->rtm_type != RTN_UNICAST)
        return true;
    int *index = user;
    *index = (int)netlink_u32(nlmsg_find_attr(message, sizeof *header, RTA_OIF));
    return !*index;
}

Device routing_uplink(Routing *routing, int family) {
    int index = 0;
    struct rtmsg header = {.rtm_family = (uint8_t)family};
    netlink_ask(&routing->netlink,
                netlink_request(RTM_GETROUTE, NLM_F_DUMP, &header, sizeof header),
                take_default_route, &index);
    return index ? routing_device(routing, index) : (Device){};
}

/* An IPv4 route may lead to an IPv6 gateway. */
static Address via_address(const struct nlattr *attribute) {
    const struct rtvia *via = nla_data(attribute);
    if (nla_len(attribute) != sizeof *via + 16 || via->rtvia_family != AF_INET6)
        return (Address){};
    return address_from_bytes(AF_INET6, via->rtvia_addr, 0);
}

static RouteType type_of_error(int error) {
    switch (error) {
    case ENETUNREACH:
        return ROUTE_MISSING;
    case EHOSTUNREACH:
        return ROUTE_UNREACHABLE;
    case EACCES:
        return ROUTE_PROHIBIT;
    case EINVAL:
        return ROUTE_BLACKHOLE;
    default:
        return ROUTE_UNKNOWN;
    }
}

static bool take_route(struct nlmsghdr *message, void *user) {
    struct nlattr *fields[RTA_MAX + 1];
    const struct rtmsg *header = nlmsg_data(message);
    if (nlmsg_parse(message, sizeof *header, fields, RTA_MAX, nullptr) < 0)
        return true;
    Route *route = user;
    /* Old kernels answer a failed IPv6 lookup with a route that carries the error. */
    struct rta_cacheinfo cache = {};
    if (fields[RTA_CACHEINFO])
        nla_memcpy(&cache, fields[RTA_CACHEINFO], sizeof cache);
    if ((int32_t)cache.rta_error < 0) {
        route->type = type_of_error(-(int32_t)cache.rta_error);
        return true;
    }
    route->type = header->rtm_type == RTN_UNICAST ? ROUTE_UNICAST
                  : header->rtm_type == RTN_LOCAL ? ROUTE_LOCAL
                                                  : ROUTE_BROADCAST;
    route->device.index = (int)netlink_u32(fields[RTA_OIF]);
    route->gateway = fields[RTA_VIA] ? via_address(fields[RTA_VIA])
                                     : netlink_address(fields[RTA_GATEWAY], header->rtm_family);
    route->source = netlink_address(fields[RTA_PREFSRC], header->rtm_family);
    route->mtu = netlink_u32(netlink_nested(fields[RTA_METRICS], RTAX_MTU));
    return true;
}

static struct nl_msg *route_request(const Address *to) {
    int size = (int)address_size(to);
    struct rtmsg header = {.rtm_family = (uint8_t)to->family, .rtm_dst_len = (uint8_t)(size * 8)};
    struct nl_msg *request = netlink_request(RTM_GETROUTE, 0, &header, sizeof header);
    nla_put(request, RTA_DST, size, to->bytes);
    if (to->scope)
        nla_put_u32(request, RTA_OIF, to->scope);
    /* Policy rules may select by port. Kernels without such rules ignore these. */
    if (to->port) {
        nla_put_u8(request, RTA_IP_PROTO, IPPROTO_TCP);
        nla_put_u16(request, RTA_DPORT, htons(to->port));
    }
    return request;
}

Route route_lookup(Routing *routing, const Address *to) {
    Route route = {};
    int result = netlink_ask(&routing->netlink, route_request(to), take_route, &route);
    /* Without a socket, the errno is not the route's. */
    if (result < 0)
        return (Route){.type = routing->netlink.socket ? type_of_error(-result) : ROUTE_UNKNOWN};
    if (route.device.index)
        route.device = routing_device(routing, route.device.index);
    if (!route.mtu)
        route.mtu = route.device.mtu;
    return route;
}

static bool take_address(struct nlmsghdr *message, void *user) {
    struct nlattr *fields[IFA_MAX + 1];
    const struct ifaddrmsg *header = nlmsg_data(message);
    if (nlmsg_parse(message, sizeof *header, fields, IFA_MAX, nullptr) < 0)
        return true;
    /* On a point-to-point link IFA_ADDRESS is the far end. */
    struct nlattr *own = fields[IFA_LOCAL] ? fields[IFA_LOCAL] : fields[IFA_ADDRESS];
    InterfaceAddress found = {.address = netlink_address(own, header->ifa_family),
                              .device = (int)header->ifa_index};
    if (found.address.family)
        ARRAY_PUSH((InterfaceAddresses *)user, found);
    return true;
}

const InterfaceAddresses *routing_addresses(Routing *routing) {
    if (!routing->addresses_read) {
        struct ifaddrmsg every = {};
        ARRAY_CLEAR(&routing->addresses);
        routing->addresses_read =
            netlink_ask(&routing->netlink,
                        netlink_request(RTM_GETADDR, NLM_F_DUMP, &every, sizeof every),
                        take_address, &routing->addresses) == 0;
    }
    return routing->addresses_read ? &routing->addresses : nullptr;
}

bool routing_has_address(Routing *routing, const Address *address) {
    if (address->family == AF_INET && address_is_loopback(address))
        return true;
    routing_addresses(routing);
    FOREACH (own, &routing->addresses)
        if (address_same_host(&own->address, address))
            return true;
    return false;
}
