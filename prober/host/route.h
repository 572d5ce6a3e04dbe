/* The kernel's links, addresses and choice of route. None of it needs privilege. */
#pragma once

#include "prober/host/netlink.h"

#include <net/if.h>

typedef struct Device {
    int index; /* 0 for none */
    char name[IF_NAMESIZE];
    char kind[16]; /* "bridge", "veth", "dummy"; empty for a physical link and loopback */
    unsigned mtu;
    unsigned flags; /* IFF_UP, IFF_RUNNING */
} Device;

typedef enum RouteType {
    ROUTE_UNKNOWN, /* nobody asked, or the kernel could not be asked */
    ROUTE_UNICAST,
    ROUTE_LOCAL, /* the address is this host's own */
    ROUTE_BROADCAST,
    ROUTE_MISSING,
    ROUTE_UNREACHABLE, /* these three are routes that someone added */
    ROUTE_PROHIBIT,
    ROUTE_BLACKHOLE,
} RouteType;

/* A plain value. */
typedef struct Route {
    RouteType type;
    Device device;   /* loopback for ROUTE_LOCAL */
    Address gateway; /* no address if the target is on the link */
    Address source;
    unsigned mtu; /* the route's own, or else the device's */
} Route;

typedef struct InterfaceAddress {
    Address address;
    int device;
} InterfaceAddress;

typedef ARRAY(InterfaceAddress) InterfaceAddresses;

/* Keeps a socket, and the links and addresses as first seen, so it is for one round. A zeroed one
 * is ready:  AUTO_CLEAR(routing_clear) Routing routing = {}; */
typedef struct Routing {
    Netlink netlink;
    ARRAY(Device) devices;
    InterfaceAddresses addresses;
    bool addresses_read;
} Routing;

void routing_clear(Routing *routing);

/* What `ip route get` says for a TCP connection to `to`. */
Route route_lookup(Routing *routing, const Address *to);
/* No device if it has gone. */
Device routing_device(Routing *routing, int index);
Device routing_device_named(Routing *routing, const char *name);
/* That of the main table's default route. */
Device routing_uplink(Routing *routing, int family);
/* Null if the kernel could not be asked. */
const InterfaceAddresses *routing_addresses(Routing *routing);
/* Whether an interface has the address; all of 127/8 counts. Beware that kube-proxy in IPVS mode
 * puts Service IPs on kube-ipvs0. */
bool routing_has_address(Routing *routing, const Address *address);

typedef enum DeviceRole {
    DEVICE_ORDINARY,
    DEVICE_DOCKER_BRIDGE, /* docker0, behind which no Kubernetes target should be */
    DEVICE_POD_BRIDGE,    /* pods, or the nodes of a cluster in containers, are behind it */
    DEVICE_SERVICE_IPS,   /* it holds Service IPs as if they were the host's own */
} DeviceRole;

/* By its name alone. */
DeviceRole device_role(const Device *device);

/* The gateway, or else the target itself, without a port. */
static inline Address route_next_hop(const Route *route, const Address *to) {
    return address_with_port(route->gateway.family ? &route->gateway : to, 0);
}
