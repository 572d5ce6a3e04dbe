/* What this host's own state explains: the order of its rules, and those about the kernel's
 * tables of connections. */
#include "prober/diagnose/rules_host.h"

#include "prober/host/meter.h"
#include "prober/wire.h"

#include <errno.h>
#include <inttypes.h>

static void list_holders(const PortFacts *ports, Verdict *verdict) {
    FOREACH (holder, &ports->holders) {
        if (holder->process.pid)
            lines_add(&verdict->evidence, "%s holds %u of them",
                      process_text(&holder->process).text, holder->count);
        else if (holder->time_wait)
            lines_add(&verdict->evidence, "%u belong to closed connections, as in TIME_WAIT",
                      holder->count);
        else
            lines_add(&verdict->unchecked, "which processes hold %u of the ports (needs root)",
                      holder->count);
    }
}

/* The same errno also means that there is no source address, so the ports are counted. Some have
 * come free by then, since a range that is used up turns over all the time. */
static bool ports_exhausted(const Case *c, const HostFacts *host, Verdict *verdict) {
    const PortFacts *ports = &host->ports;
    if (c->attempt->error != EADDRNOTAVAIL || !ports->last || !host->route.source.family ||
        ports->taken * 2 < ports->usable)
        return false;
    verdict_set(verdict, CAUSE_PORTS_EXHAUSTED,
                ports->taken * 10 >= ports->usable * 9 ? PROVEN : LIKELY,
                "This host has no local port left for a connection to %s", c->peer.text);
    lines_add(&verdict->evidence,
              "connect() found no port, and %u of the %u usable ones in %u-%u are taken",
              ports->taken, ports->usable, ports->first, ports->last);
    list_holders(ports, verdict);
    lines_add(&verdict->ruled_out, "the network: no packet was sent");
    const PortHolder *largest = ports->holders.count ? ports->holders.items : nullptr;
    if (largest && largest->process.pid)
        lines_add(&verdict->next, "find out why %s needs so many sockets, or restart it",
                  process_text(&largest->process).text);
    else
        lines_add(&verdict->next, "find what opens so many connections: ss -tanp dport = :%u",
                  c->evidence->peer.port);
    lines_add(&verdict->next, "or widen net.ipv4.ip_local_port_range, which IPv6 uses too");
    return true;
}

static bool conntrack_full(const Case *c, const HostFacts *host, Verdict *verdict) {
    const ConntrackFacts *conntrack = &host->conntrack;
    const Rise *drops = &conntrack->drops;
    bool delayed = c->attempt->tcp.syn_retransmits && attempt_works(c->attempt);
    if (!conntrack_at_limit(conntrack->count, conntrack->limit) ||
        !(ended(c->attempt, STAGE_TCP, ENDING_TIMEOUT) || delayed))
        return false;
    /* A table that overflows all the time hides our drops among the others. Our connections'
     * absence from it then stands in for the coincidence. */
    bool ours = rise_is_ours(drops);
    bool turned_away = drops->connects && drops->moved == drops->connects &&
                       conntrack->tracking == TRACKING_NO_ENTRY;
    if (!ours && !turned_away)
        return false;
    verdict_set(verdict, CAUSE_CONNTRACK_FULL, ours ? PROVEN : LIKELY,
                "This host's conntrack table is full and drops new connections");
    verdict->stage = STAGE_TCP;
    if (!c->failed)
        verdict->status = STATUS_DEGRADED;
    verdict->subject = xstrdup("conntrack");
    lines_add(&verdict->evidence, "it holds %" PRIu64 " entries of at most %" PRIu64,
              conntrack->count, conntrack->limit);
    lines_add(&verdict->evidence, "its drop counter rose during %u of %u connects to %s%s",
              drops->moved, drops->connects, c->peer.text,
              turned_away ? ", which have no entry in it" : "");
    lines_add(&verdict->next, "raise the limit: sysctl net.netfilter.nf_conntrack_max=%" PRIu64,
              conntrack->limit * 2);
    lines_add(&verdict->next, "see what fills the table: conntrack -L");
    return true;
}

static bool service_not_translated(const Case *c, const HostFacts *host, Verdict *verdict) {
    const ServiceIpFacts *service = &host->service;
    const WireFacts *wire = c->evidence->wire;
    Tracking tracking = host->conntrack.tracking;
    /* A pod's SYN is translated only after it has left the pod. */
    if (!never_connected(c) || c->attempt->immediate || !service->answering.family ||
        !service->on_node || service->replacement || host->route.type != ROUTE_UNICAST ||
        tracking == TRACKING_TRANSLATED || (wire && wire->translated.family))
        return false;
    bool seen = wire && wire->syns_left;
    if (!seen && tracking != TRACKING_UNTRANSLATED && tracking != TRACKING_UNUSED)
        return false;
    verdict_set(verdict, CAUSE_SERVICE_NOT_TRANSLATED, seen ? PROVEN : LIKELY,
                "This node does not translate the Service IP %s", c->peer.text);
    if (seen)
        lines_add(&verdict->evidence, "the SYNs left %s still addressed to %s", wire->link,
                  c->peer.text);
    if (tracking == TRACKING_UNTRANSLATED)
        lines_add(&verdict->evidence, "conntrack shows the connection with no DNAT");
    if (tracking == TRACKING_UNUSED)
        lines_add(&verdict->evidence, "conntrack is empty, so kube-proxy's NAT is not at work");
    if (service->kube_proxy_missing)
        lines_add(&verdict->evidence, "no kube-proxy process runs");
    lines_add(&verdict->ruled_out, "the endpoint: %s takes connections",
              address_text(&service->answering).text);
    lines_add(&verdict->next, "check kube-proxy on this node: "
                              "crictl logs $(crictl ps -aq --latest --name kube-proxy)");
    return true;
}

static bool stuck_connection(const Case *c, const HostFacts *host, Verdict *verdict) {
    const StuckFacts *stuck = &host->stuck;
    if (!stuck->owner.pid || !text_equal(stuck->component, c->path->component) || c->failed)
        return false;
    verdict_set(verdict, CAUSE_STUCK_CONNECTION, LIKELY,
                "The connection from %s to %s is stuck, while a new one works", c->path->component,
                c->peer.text);
    lines_add(&verdict->evidence,
              "%s has %u bytes from %s that are unacknowledged after %u retransmissions",
              process_text(&stuck->owner).text, stuck->unacknowledged,
              address_text(&stuck->local).text, stuck->retransmits);
    lines_add(&verdict->ruled_out, "the server and the path to it: a new connection works");
    lines_add(&verdict->next, "close that socket (ss -K sport = :%u dport = :%u) or restart %s",
              stuck->local.port, c->evidence->peer.port, c->path->component);
    lines_add(&verdict->next, "look for a NAT, balancer or firewall that forgets connections");
    return true;
}

/* In the order in which a SYN meets them, but each root cause before its symptoms. */
static HostRule *const rules[] = {
    ports_exhausted,     conntrack_full,         stale_address,     kubelet_down,
    route_shadowed,      service_not_translated, route_refuses,     no_neighbour,
    reverse_path_filter, duplicate_address,      accept_queue_full, wrong_bind_address,
    refused_by_another,  stuck_connection,
};

bool rule_host(const Case *c, Verdict *verdict) {
    FOREACH_STATIC (rule, rules)
        if (c->evidence->host && (*rule)(c, c->evidence->host, verdict))
            return true;
    return false;
}

static void remark_conntrack(const Case *c, const HostFacts *host, Verdict *verdict) {
    const ConntrackFacts *conntrack = &host->conntrack;
    if (conntrack->tracking == TRACKING_TRANSLATED)
        lines_add(&verdict->evidence, "conntrack shows that this host translates %s to %s",
                  c->peer.text, address_text(&host->destination).text);
    if (conntrack->masqueraded.family)
        lines_add(&verdict->evidence, "NAT on this host changes the source address to %s",
                  address_text(&conntrack->masqueraded).text);
    if (conntrack->tracking == TRACKING_UNKNOWN && ended(c->attempt, STAGE_TCP, ENDING_TIMEOUT))
        lines_add(&verdict->unchecked, "whether NAT on this host changes the address (needs root)");
    if (conntrack_at_limit(conntrack->count, conntrack->limit) &&
        verdict->cause != CAUSE_CONNTRACK_FULL)
        lines_add(&verdict->evidence,
                  "this host's conntrack table is at its limit (%" PRIu64 " of %" PRIu64
                  "), though nothing ties its drops to this connection",
                  conntrack->count, conntrack->limit);
}

static void remark_service_ip(const Case *c, const HostFacts *host, Verdict *verdict) {
    const ServiceIpFacts *service = &host->service;
    if (!service->answering.family || verdict->cause == CAUSE_SERVICE_NOT_TRANSLATED)
        return;
    lines_add(&verdict->evidence, "its endpoint %s takes connections",
              address_text(&service->answering).text);
    if (host->conntrack.tracking == TRACKING_TRANSLATED)
        return;
    if (service->replacement)
        lines_add(&verdict->unchecked,
                  "what %s does with the Service IP, which conntrack cannot see",
                  service->replacement);
    else if (!service->on_node)
        lines_add(&verdict->unchecked,
                  "whether the node translates the Service IP (run whyconn there)");
    lines_add(&verdict->next, "check kube-proxy, or what replaces it, on this node");
}

static void remark_ports(const Case *c, const HostFacts *host, Verdict *verdict) {
    if (host->ports.last && host->route.source.family && verdict->cause == CAUSE_UNKNOWN)
        lines_add(&verdict->evidence,
                  "only %u of %u local ports are seen to be taken; the others have come free, or "
                  "are bound by sockets that this kernel does not list",
                  host->ports.taken, host->ports.usable);
}

static HostRemark *const remarks[] = {
    remark_conntrack,  remark_route,       remark_neighbour, remark_reverse_path,
    remark_service_ip, remark_closed_port, remark_listener,  remark_ports,
};

void remark_host(const Case *c, Verdict *verdict) {
    const HostFacts *host = c->evidence->host;
    if (!host)
        return;
    if (host->stuck.local.family && !host->stuck.owner.pid && c->path->component)
        lines_add(&verdict->unchecked,
                  "whether the connection from %s, which is stuck after %u retransmissions, "
                  "belongs to %s (needs root)",
                  address_text(&host->stuck.local).text, host->stuck.retransmits,
                  c->path->component);
    if (!verdict->cause)
        return;
    FOREACH_STATIC (remark, remarks)
        (*remark)(c, host, verdict);
    lines_merge(&verdict->unchecked, &host->unchecked);
}
