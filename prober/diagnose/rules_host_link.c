/* The way out of this host and the way back: routes, neighbours and reverse-path filtering. */
#include "prober/diagnose/experiments.h"
#include "prober/diagnose/rules_host.h"
#include "prober/host/meter.h"
#include "prober/wire.h"

#include <errno.h>
#include <inttypes.h>

/* A neighbour answers within a millisecond or two; a proxy may wait for 0.8 s on purpose. */
constexpr usec_t NEIGHBOUR_PATIENCE = 900 * MILLISECOND;

static const char *discovery_name(const Address *address) {
    return address->family == AF_INET ? "ARP" : "neighbour discovery";
}

static Address next_hop(const HostFacts *host) {
    return route_next_hop(&host->route, &host->destination);
}

/* The kernel sends itself this message when it gives up on a neighbour. NAT makes the address that
 * was dialled its sender. */
static bool kernel_gave_up(const Attempt *attempt, const HostFacts *host) {
    bool translated = host->conntrack.tracking == TRACKING_TRANSLATED;
    return ended(attempt, STAGE_TCP, ENDING_ICMP) &&
           icmp_meaning(&attempt->icmp) == ICMP_MEANS_UNREACHABLE &&
           (address_same_host(&attempt->icmp.sender, &attempt->local) ||
            address_is_loopback(&attempt->icmp.sender) ||
            (translated && address_same_host(&attempt->icmp.sender, &attempt->peer)));
}

static bool host_showed_life(const Evidence *evidence) {
    if (!evidence->experiments)
        return false;
    const HostSigns *signs = &evidence->experiments->signs;
    FOREACH (answer, &signs->ports)
        if (answer->state == PORT_OPEN)
            return true;
    return signs->ping_answered || signs->last_hop.family;
}

static bool neighbour_silent(const Case *c, const HostFacts *host) {
    bool gave_up = kernel_gave_up(c->attempt, host);
    bool waited = c->attempt->times[STAGE_TCP] >= NEIGHBOUR_PATIENCE;
    if (host->route.type != ROUTE_UNICAST || !never_connected(c) || !(gave_up || syn_unanswered(c)))
        return false;
    switch (host->neighbour) {
    case NEIGHBOUR_FAILED:
        return true;
    case NEIGHBOUR_ASKING:
        return gave_up || waited;
    case NEIGHBOUR_ABSENT:
        /* Failed entries are swept away. A REJECT rule can send the same message, but at once. */
        return gave_up && waited;
    case NEIGHBOUR_UNCONFIRMED:
    case NEIGHBOUR_CONFIRMED:
        return host->claims.listened >= NEIGHBOUR_PATIENCE && !host->claims.count &&
               !host_showed_life(c->evidence);
    default:
        return false;
    }
}

bool no_neighbour(const Case *c, const HostFacts *host, Verdict *verdict) {
    if (!neighbour_silent(c, host))
        return false;
    Address neighbour = next_hop(host);
    AddressText name = address_text(&neighbour);
    const Device *device = &host->route.device;
    AUTO_FREE char *link = text_shell_quote(device->name);
    bool gateway = host->route.gateway.family;
    bool cached = host->neighbour >= NEIGHBOUR_UNCONFIRMED;
    bool final = kernel_gave_up(c->attempt, host) || host->neighbour == NEIGHBOUR_FAILED;
    verdict_set(verdict, CAUSE_NO_NEIGHBOUR, final ? PROVEN : LIKELY,
                "%s%s does not answer %s on %s", gateway ? "The gateway " : "", name.text,
                discovery_name(&neighbour), device->name);
    verdict->subject = xstrdup(name.text);
    if (cached)
        lines_add(&verdict->evidence,
                  "the kernel still remembers its MAC address, but nobody claimed %s within %s",
                  name.text, duration_text(host->claims.listened).text);
    else
        lines_add(&verdict->evidence,
                  "the kernel learned no MAC address for %s, so no SYN to %s left", name.text,
                  c->peer.text);
    if (!cached)
        lines_add(&verdict->ruled_out, "filters on TCP ports: it did not get that far");
    if (!(device->flags & IFF_RUNNING))
        lines_add(&verdict->next, "find out why the link has no carrier: ip link show %s", link);
    lines_add(&verdict->next, "check that %s is up, has that address and is on the link of %s%s",
              name.text, link, gateway ? ", and that it is the right gateway" : "");
    return true;
}

/* A cluster's machines are never behind the bridges of one of its own nodes. */
static bool leads_to_a_machine(const Case *c) {
    PathKind kind = c->path->kind;
    bool configured = kind == KIND_NODE_APISERVER || kind == KIND_SELF_EXTERNAL ||
                      kind == KIND_APISERVER_ETCD || kind == KIND_ETCD_PEER ||
                      kind == KIND_APISERVER_KUBELET;
    return kind == KIND_NODE_NODE || (configured && c->node && c->node->components.count);
}

/* The container or Service range holds the very address, so the SYN never leaves. */
static bool address_shadowed(const Case *c, const HostFacts *host, Verdict *verdict) {
    if (device_role(&host->home) == DEVICE_ORDINARY || !leads_to_a_machine(c) ||
        !ended(c->attempt, STAGE_TCP, ENDING_RESET) || host->node.server.name)
        return false;
    verdict_set(verdict, CAUSE_ROUTE_SHADOWED, LIKELY,
                "%s has the address %s, so connections to it never leave this host",
                host->home.name, c->host.text);
    verdict->subject = xstrdup(host->home.name);
    lines_add(&verdict->evidence, "this host itself refused the connection to %s", c->peer.text);
    lines_add(&verdict->next, "%s %s",
              device_role(&host->home) == DEVICE_SERVICE_IPS
                  ? "find the Service whose cluster, external or balancer IP is"
                  : "move the container network to a range without",
              c->host.text);
    return true;
}

bool route_shadowed(const Case *c, const HostFacts *host, Verdict *verdict) {
    const Device *device = &host->route.device;
    DeviceRole role = device_role(device);
    if (!never_connected(c) || host->conntrack.tracking == TRACKING_TRANSLATED)
        return false;
    if (host->route.type == ROUTE_LOCAL)
        return address_shadowed(c, host, verdict);
    /* Without more to go on, an address on a pod bridge is a pod that has gone. */
    bool elsewhere = host->detour.index || leads_to_a_machine(c) || role == DEVICE_DOCKER_BRIDGE;
    bool vacant =
        neighbour_silent(c, host) || (host->detour.index && host->neighbour <= NEIGHBOUR_FAILED);
    if (role == DEVICE_ORDINARY || host->route.gateway.family || !vacant || !elsewhere)
        return false;
    verdict_set(verdict, CAUSE_ROUTE_SHADOWED, host->detour.index ? PROVEN : LIKELY,
                "The route to %s leads into %s, whose range hides the real network", c->host.text,
                device->name);
    verdict->subject = xstrdup(device->name);
    lines_add(&verdict->evidence, "nothing on %s answers %s for %s", device->name,
              discovery_name(&host->destination), c->host.text);
    if (host->detour.index)
        lines_add(&verdict->evidence, "%s accepts a connection that is forced out by %s",
                  c->peer.text, host->detour.name);
    lines_add(
        &verdict->next, "move the range of %s%s, or add a more specific route to %s", device->name,
        role == DEVICE_DOCKER_BRIDGE ? " (\"bip\" in /etc/docker/daemon.json)" : "", c->host.text);
    if (!host->detour.index && !leads_to_a_machine(c))
        lines_add(&verdict->next, "if %s is meant to be a container here, start that",
                  c->host.text);
    return true;
}

static const char *refusing_route_name(RouteType type) {
    return type == ROUTE_BLACKHOLE     ? "blackhole"
           : type == ROUTE_PROHIBIT    ? "prohibit"
           : type == ROUTE_UNREACHABLE ? "unreachable"
                                       : nullptr;
}

/* Their errnos, EINVAL and EACCES, would otherwise pass for a bug or a security module. */
bool route_refuses(const Case *c, const HostFacts *host, Verdict *verdict) {
    const char *name = refusing_route_name(host->route.type);
    bool sourceless = c->attempt->error == EADDRNOTAVAIL && !host->route.source.family &&
                      host->route.type != ROUTE_UNKNOWN;
    if (!ended(c->attempt, STAGE_TCP, ENDING_ERRNO) || !c->attempt->immediate ||
        !(name || sourceless))
        return false;
    verdict_set(verdict, CAUSE_NO_ROUTE, PROVEN, "This host has no usable route to %s",
                c->host.text);
    verdict->subject = xstrdup(c->host.text);
    if (name)
        lines_add(&verdict->evidence, "a route or rule of type %s covers it", name);
    else
        lines_add(&verdict->evidence, "no interface has an address to send from");
    lines_add(&verdict->next,
              "look at the routes and addresses: ip -%d route show table all "
              "match %s; ip rule; ip -br address",
              c->evidence->peer.family == AF_INET ? 4 : 6, c->host.text);
    return true;
}

static char *claimants(const Claims *claims) {
    AUTO_CLEAR(lines_clear) Lines macs = {};
    for (const Mac *mac = claims->macs; mac < claims->macs + claims->count; mac++) {
        const uint8_t *b = mac->bytes;
        lines_add(&macs, "%02x:%02x:%02x:%02x:%02x:%02x", b[0], b[1], b[2], b[3], b[4], b[5]);
    }
    return lines_join(&macs, " and ");
}

/* Only for failures that reaching the wrong host explains better than anything else does. */
bool duplicate_address(const Case *c, const HostFacts *host, Verdict *verdict) {
    if (host->claims.count < 2 || host->route.gateway.family || !attempt_failed(c->attempt) ||
        attempt_connected(c->attempt) || c->attempt->immediate)
        return false;
    AddressText name = address_host_text(&host->destination);
    verdict_set(verdict, CAUSE_DUPLICATE_ADDRESS, LIKELY, "%u MAC addresses answer for %s on %s",
                host->claims.count, name.text, host->route.device.name);
    verdict->subject = xstrdup(name.text);
    if (c->attempt->ending == ENDING_RESET)
        lines_add(&verdict->evidence, "the one that got the SYN has port %u closed",
                  host->destination.port);
    lines_add(&verdict->next,
              "find their hosts, and take %s from one; for a virtual IP, see why two "
              "nodes think that they hold it",
              name.text);
    lines_add(&verdict->next, "if they are two links of one host, look for the fault there");
    return true;
}

bool reverse_path_filter(const Case *c, const HostFacts *host, Verdict *verdict) {
    const ReversePathFacts *facts = &host->reverse_path;
    const WireFacts *wire = c->evidence->wire;
    if (!syn_unanswered(c) || !facts->drops.total)
        return false;
    bool seen = wire && wire->replies_unseen && lines_contain(&facts->strict, wire->reply_link);
    /* Without packets, only a reply that comes while connect() runs can be tied to the counter. */
    bool coincides = facts->drops.moved == facts->drops.connects && rise_is_ours(&facts->drops);
    if (!seen && !coincides)
        return false;
    const char *link = seen                       ? wire->reply_link
                       : facts->strict.count == 1 ? facts->strict.items[0]
                                                  : nullptr;
    verdict_set(verdict, CAUSE_REVERSE_PATH_FILTER, seen ? PROVEN : LIKELY,
                "Replies from %s arrive on %s, where rp_filter discards them", c->host.text,
                link ? link : "another link");
    verdict->subject = xstrdup(link ? link : "rp_filter");
    lines_add(&verdict->evidence, "the route back uses %s, and the filter is strict",
              host->route.device.name);
    if (seen)
        lines_add(&verdict->evidence,
                  "%u replies arrived and never reached their sockets, and "
                  "IPReversePathFilter rose by %" PRIu64,
                  wire->replies_unseen, facts->drops.total);
    else
        lines_add(&verdict->evidence,
                  "IPReversePathFilter rose during each of %u connects, "
                  "beyond what other traffic explains",
                  facts->drops.connects);
    /* With slashes, since the name of a VLAN has a dot. */
    AUTO_FREE char *setting = text_format("net/ipv4/conf/%s/rp_filter=2", link ? link : "all");
    AUTO_FREE char *quoted = text_shell_quote(setting);
    lines_add(&verdict->next,
              "route %s by the link on which it answers, or loosen the filter: sysctl %s",
              c->host.text, quoted);
    return true;
}

void remark_route(const Case *c, const HostFacts *host, Verdict *verdict) {
    const Route *route = &host->route;
    if (route->type != ROUTE_UNICAST || verdict->stage > STAGE_TLS || c->attempt->immediate ||
        (verdict->stage > STAGE_TCP && c->attempt->ending != ENDING_TIMEOUT))
        return;
    Buffer line = {};
    buffer_format(&line, "the route to %s is by %s", address_host_text(&host->destination).text,
                  route->device.name);
    if (route->gateway.family)
        buffer_format(&line, " via %s", address_text(&route->gateway).text);
    if (c->attempt->local.family)
        buffer_format(&line, ", from %s", address_host_text(&c->attempt->local).text);
    if (verdict->stage > STAGE_TCP)
        buffer_format(&line, ", with an MTU of %u", route->mtu);
    ARRAY_PUSH(&verdict->evidence, line.data);
    if (route->device.index && !(route->device.flags & IFF_RUNNING))
        lines_add(&verdict->evidence, "%s has no carrier", route->device.name);
    if (device_role(&route->device) != DEVICE_ORDINARY && verdict->cause != CAUSE_ROUTE_SHADOWED &&
        verdict->stage == STAGE_TCP && host->conntrack.tracking != TRACKING_TRANSLATED)
        lines_add(&verdict->evidence,
                  "%s serves this host's own pods or containers: if %s is not one, their range "
                  "hides it",
                  route->device.name, c->host.text);
}

void remark_neighbour(const Case *c, const HostFacts *host, Verdict *verdict) {
    Address neighbour = next_hop(host);
    AddressText name = address_text(&neighbour);
    if (host->claims.count > 1) {
        AUTO_FREE char *macs = claimants(&host->claims);
        lines_add(&verdict->evidence, "%s each answer %s for %s", macs, discovery_name(&neighbour),
                  name.text);
    }
    if (verdict->cause != CAUSE_HOST_SILENT && verdict->cause != CAUSE_UNKNOWN)
        return;
    if (host->claims.count && syn_unanswered(c))
        lines_add(&verdict->ruled_out, "the link: %s%s answers %s",
                  host->route.gateway.family ? "the gateway " : "", name.text,
                  discovery_name(&neighbour));
    else if (host->neighbour == NEIGHBOUR_ASKING)
        lines_add(&verdict->evidence, "%s has not answered %s yet", name.text,
                  discovery_name(&neighbour));
    else if (host->neighbour == NEIGHBOUR_STATIC && !(host->route.device.flags & IFF_NOARP))
        lines_add(&verdict->evidence, "the MAC address of %s is a static entry", name.text);
    else if (host->neighbour >= NEIGHBOUR_UNCONFIRMED && host->neighbour != NEIGHBOUR_STATIC &&
             !host->claims.listened && !host_showed_life(c->evidence))
        lines_add(&verdict->unchecked,
                  "whether %s still answers %s (needs root, or another run in a minute)", name.text,
                  discovery_name(&neighbour));
}

void remark_reverse_path(const Case *c, const HostFacts *host, Verdict *verdict) {
    const WireFacts *wire = c->evidence->wire;
    bool blames_silence = verdict->cause == CAUSE_HOST_SILENT || verdict->cause == CAUSE_UNKNOWN ||
                          verdict->cause == CAUSE_PORT_FILTERED;
    if (blames_silence && host->reverse_path.drops.total && !wire_complete(wire))
        lines_add(&verdict->unchecked,
                  "whether the %" PRIu64 " packets that rp_filter discarded meanwhile were the "
                  "replies (needs a capture, as root)",
                  host->reverse_path.drops.total);
}
