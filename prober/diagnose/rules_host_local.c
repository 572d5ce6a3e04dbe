/* Servers on this host: their listeners, and the components behind them. */
#include "prober/diagnose/rules_host.h"

/* Whether the socket table decides who answers. IPVS takes a Service IP's packets before it. */
static bool is_served_here(const HostFacts *host) {
    return host->listeners.read && device_role(&host->home) != DEVICE_SERVICE_IPS;
}

static bool is_refused(const Case *c) {
    return ended(c->attempt, STAGE_TCP, ENDING_RESET) && never_connected(c);
}

static bool port_closed(const Case *c, const HostFacts *host) {
    return is_refused(c) && is_served_here(host) && !host->listeners.serving.address.family;
}

/* "nginx (pid 812) listens on 127.0.0.1:80" */
static char *listener_text(const Listener *listener) {
    return text_format("%s listens on %s%s%s",
                       listener->owner.pid ? process_text(&listener->owner).text : "a process",
                       address_text(&listener->address).text, listener->device.index ? " of " : "",
                       listener->device.name);
}

static void add_listener(const Listener *listener, Verdict *verdict) {
    AUTO_FREE char *text = listener_text(listener);
    lines_add_once(&verdict->evidence, "%s", text);
    if (!listener->owner.pid)
        lines_add_once(&verdict->unchecked, "which process holds port %u (needs root)",
                       listener->address.port);
}

static void clear_the_network(const HostFacts *host, Verdict *verdict) {
    lines_add_once(&verdict->ruled_out, "the network: %s is this host's own address",
                   address_host_text(&host->destination).text);
}

static void add_kubelet_log(const NodeFacts *node, Verdict *verdict) {
    if (node->fatal_line)
        lines_add(&verdict->evidence, "the kubelet's last fatal line in %s: %s", node->fatal_source,
                  node->fatal_line);
    else
        lines_add(&verdict->unchecked, "why the kubelet stopped: no readable log has a fatal line");
    lines_add_once(&verdict->next, "read the kubelet's log: %s",
                   service_log_command(SERVICE_KUBELET));
}

static void add_stale(const ComponentState *component, Verdict *verdict) {
    lines_add_once(&verdict->evidence, "%s tells %s to listen on %s, which no interface has",
                   component->origin ? component->origin : "its configuration", component->name,
                   address_text(&component->stale).text);
}

static bool kubelet_absent(const NodeFacts *node) {
    return node->kubelet.name && !node->kubelet.listening && !node->kubelet.process.pid;
}

static bool kubelet_explains(const NodeFacts *node) {
    return node->static_pods && !node->static_pods_listening && kubelet_absent(node);
}

bool kubelet_down(const Case *c, const HostFacts *host, Verdict *verdict) {
    const NodeFacts *node = &host->node;
    if (!port_closed(c, host) || !kubelet_explains(node))
        return false;
    verdict_set(verdict, CAUSE_KUBELET_DOWN, node->processes_visible ? PROVEN : LIKELY,
                "The kubelet is down, so no static pod has started; it is not the network");
    verdict->subject = xstrdup("kubelet");
    lines_add(&verdict->evidence, "%snothing listens on the kubelet's ports 10248 and 10250",
              node->processes_visible ? "no kubelet process runs, and " : "");
    lines_add(
        &verdict->evidence,
        "%u static pod%s configured and none listens: the refused connections are consequences",
        node->static_pods, node->static_pods == 1 ? " is" : "s are");
    if (!node->processes_visible)
        lines_add(&verdict->unchecked,
                  "whether a kubelet process runs (the node's processes are hidden)");
    add_kubelet_log(node, verdict);
    if (node->etcd.stale.family)
        add_stale(&node->etcd, verdict);
    lines_add(&verdict->ruled_out, "the network: the refusals come from this host itself");
    lines_add(&verdict->next, "mend what it reports, then: systemctl restart kubelet");
    return true;
}

bool stale_address(const Case *c, const HostFacts *host, Verdict *verdict) {
    const NodeFacts *node = &host->node;
    bool cannot_bind = port_closed(c, host) && node->server.stale.family &&
                       !node->server.listening && !kubelet_explains(node);
    if (!cannot_bind && !(node->moved.name && never_connected(c)))
        return false;
    const ComponentState *component = cannot_bind ? &node->server : &node->moved;
    AddressText stale = address_text(&component->stale);
    verdict_set(verdict, CAUSE_STALE_ADDRESS, cannot_bind ? PROVEN : LIKELY,
                "This node no longer has %s, on which %s is told to listen", stale.text,
                component->name);
    verdict->subject = xstrdup(stale.text);
    add_stale(component, verdict);
    AUTO_CLEAR(lines_clear) Lines now = {};
    FOREACH (address, &node->addresses)
        lines_add(&now, "%s", address_text(address).text);
    AUTO_FREE char *list = lines_join(&now, ", ");
    if (now.count)
        lines_add(&verdict->evidence, "its interfaces now have %s", list);
    lines_add(&verdict->next,
              "give the node %s again, or put its new address into the manifests, kubeconfigs and "
              "certificates: grep -rlF %s /etc/kubernetes",
              stale.text, stale.text);
    return true;
}

bool wrong_bind_address(const Case *c, const HostFacts *host, Verdict *verdict) {
    const ListenerFacts *listeners = &host->listeners;
    /* A balancer may share its port with a backend that is simply down. */
    bool owner_down = host->node.server.configured && !host->node.server.listening;
    if (!port_closed(c, host) || !listeners->others.count || owner_down)
        return false;
    AddressText wanted = address_text(&host->destination);
    const Listener *other = listeners->others.items;
    verdict_set(verdict, CAUSE_WRONG_BIND_ADDRESS, listeners->others.count == 1 ? PROVEN : LIKELY,
                "Port %u is open on %s%s%s, but not on %s", other->address.port,
                address_host_text(&other->address).text, other->device.index ? " of " : "",
                other->device.name, address_host_text(&host->destination).text);
    if (address_is_wildcard(&other->address) && !other->device.index)
        lines_add(&verdict->evidence, "that listener takes %s only",
                  other->address.family == AF_INET ? "IPv4" : "IPv6");
    clear_the_network(host, verdict);
    lines_add(&verdict->next, "make %s listen on %s, or dial the address that it has",
              other->owner.pid ? process_text(&other->owner).text : "the server", wanted.text);
    return true;
}

bool accept_queue_full(const Case *c, const HostFacts *host, Verdict *verdict) {
    const Listener *listener = &host->listeners.serving, *earlier = &host->listeners.earlier;
    if (!ended(c->attempt, STAGE_TCP, ENDING_TIMEOUT) || !is_served_here(host) ||
        !listener_full(listener))
        return false;
    verdict_set(verdict, CAUSE_ACCEPT_QUEUE_FULL, listener_full(earlier) ? PROVEN : LIKELY,
                "The server on %s does not accept its connections; it is not the network",
                address_text(&host->destination).text);
    lines_add(
        &verdict->evidence,
        "%u connections wait in its queue, whose backlog is %u, so the kernel ignores new SYNs",
        listener->waiting, listener->backlog);
    clear_the_network(host, verdict);
    if (listener->owner.pid)
        lines_add(&verdict->next,
                  "see whether %s is frozen, overloaded or out of descriptors: "
                  "top -p %d; ls /proc/%d/fd | wc -l",
                  process_text(&listener->owner).text, listener->owner.pid, listener->owner.pid);
    else
        lines_add(&verdict->next,
                  "find the process (ss -ltnp sport = :%u) and see whether it is "
                  "frozen, overloaded or out of descriptors",
                  listener->address.port);
    return true;
}

/* Keeps `not-listening` from a port that has a listener. A firewall rule that was named came first.
 */
bool refused_by_another(const Case *c, const HostFacts *host, Verdict *verdict) {
    bool came_late = c->evidence->retries.count && !host->listeners.earlier.address.family;
    if (!is_refused(c) || !is_served_here(host) || !host->listeners.serving.address.family ||
        came_late)
        return false;
    verdict_set(verdict, CAUSE_UNKNOWN, LIKELY,
                "%s has a listener, yet this host refuses the connection", c->peer.text);
    lines_add(&verdict->evidence, "a RST answered every SYN: a firewall "
                                  "rule rejects them, or NAT sends them to a closed port");
    clear_the_network(host, verdict);
    lines_add(&verdict->next, "look for rules on port %u: nft list ruleset; iptables-save",
              c->evidence->peer.port);
    return true;
}

static void add_server_state(const NodeFacts *node, Verdict *verdict) {
    const ComponentState *server = &node->server;
    if (server->process.pid)
        lines_add(&verdict->evidence, "%s runs and has not opened the port",
                  process_text(&server->process).text);
    else if (node->processes_visible)
        lines_add(&verdict->evidence, "no %s process runs", server->name);
    bool orphaned = server->static_pod && kubelet_absent(node);
    if (orphaned)
        lines_add(&verdict->evidence, "the kubelet is down too, so nothing will start %s again",
                  server->name);
    if (orphaned || text_equal(server->name, "kubelet") ||
        (server->static_pod && !node->kubelet.listening && node->fatal_line))
        add_kubelet_log(node, verdict);
    /* An apiserver opens its port only once it has reached etcd. */
    if (text_equal(server->name, "kube-apiserver") && node->etcd.name && !node->etcd.listening) {
        lines_add(&verdict->evidence, "this node's etcd does not listen either");
        verdict->blames = SERVICE_ETCD;
    }
}

void remark_closed_port(const Case *c, const HostFacts *host, Verdict *verdict) {
    if (verdict->cause != CAUSE_NOT_LISTENING)
        return;
    if (device_role(&host->home) == DEVICE_SERVICE_IPS)
        lines_add(&verdict->evidence,
                  "%s is a Service IP on %s: check that the Service has port %u", c->host.text,
                  host->home.name, host->destination.port);
    if (!port_closed(c, host))
        return;
    verdict_set(verdict, CAUSE_NOT_LISTENING, PROVEN,
                "Nothing listens on %s; it is not the network",
                address_text(&host->destination).text);
    lines_add(&verdict->evidence, "this host's socket table has no listener for it");
    clear_the_network(host, verdict);
    if (host->node.server.name)
        add_server_state(&host->node, verdict);
}

void remark_listener(const Case *c, const HostFacts *host, Verdict *verdict) {
    const Listener *listener = &host->listeners.serving, *earlier = &host->listeners.earlier;
    if (!is_served_here(host) || verdict->cause == CAUSE_KUBELET_DOWN)
        return;
    FOREACH (other, &host->listeners.others)
        add_listener(other, verdict);
    if (!listener->address.family)
        return;
    add_listener(listener, verdict);
    if (verdict->cause == CAUSE_NOT_LISTENING)
        lines_add(&verdict->evidence, "that listener may have come only after the refusal");
    if (listener->owner.state == 'T' || listener->owner.state == 't')
        lines_add(&verdict->evidence, "it is stopped by a signal or a debugger");
    if (verdict->cause == CAUSE_ACCEPT_QUEUE_FULL)
        return;
    if (listener_full(earlier))
        lines_add(&verdict->evidence, "its accept queue was full (backlog %u)", earlier->backlog);
    else if (listener->waiting && c->attempt->ending == ENDING_TIMEOUT)
        lines_add(&verdict->evidence,
                  "it has not accepted %u connection%s that the kernel completed",
                  listener->waiting, plural(listener->waiting));
}
