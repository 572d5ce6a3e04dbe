/* A pod's view. Its node rejects a Service with no endpoints just as a firewall would. */
#include "prober/diagnose/rules_firewall.h"

/* "cart.shop.svc", with any cluster domain. */
static bool names_service(const Path *path) {
    return path->kind == KIND_SERVICE_APISERVER || text_ends_with(path->url.host, ".svc") ||
           strstr(path->url.host, ".svc.");
}

static bool may_be_service(const Case *c) {
    const FirewallFacts *facts = c->evidence->firewall;
    const Attempt *attempt = c->attempt;
    bool any_target = c->path->kind == KIND_CUSTOM || c->path->kind == KIND_POD_DNS;
    if (attempt->ending != ENDING_ICMP || facts->icmp_from_here || facts->outer.read ||
        icmp_meaning(&attempt->icmp) != ICMP_MEANS_PORT_UNREACHABLE)
        return false;
    return names_service(c->path) || (any_target && (facts->guest || facts->in_pod) &&
                                      !address_same_host(&attempt->icmp.sender, &attempt->peer));
}

static void leave_service_open(const Case *c, Verdict *verdict) {
    verdict_set(verdict, CAUSE_UNKNOWN, LIKELY,
                "%s is rejected: it is a Service with no endpoints, or a firewall forbids it",
                c->peer.text);
    lines_add(&verdict->evidence, "%s answered the SYN with ICMP %s",
              address_host_text(&c->attempt->icmp.sender).text, icmp_name(&c->attempt->icmp));
    lines_add(&verdict->next, "see whether it has any: kubectl get services,endpointslices -A");
    lines_add(&verdict->next, "to name the rule, run whyconn as root on the pod's node, with "
                              "--netns /proc/PID/ns/net");
}

static void blame_node(const Case *c, const StopList *stops, Verdict *verdict) {
    const Stop *last = &stops->items[stops->count - 1];
    Cause cause = cause_of(last);
    FOREACH (stop, stops)
        if (cause_of(stop) != cause)
            cause = CAUSE_LOCAL_FIREWALL;
    verdict_set(verdict, cause, LIKELY,
                "%s on the node around this network namespace blocks TCP %u to %s",
                cause == CAUSE_AGENT_BLOCKED && last->agent ? last->agent->name : "A rule",
                c->evidence->peer.port, c->host.text);
    text_set(&verdict->subject, "%s", last->place);
}

/* ICMP errors are rate-limited, so a rule that rejects may look like one that drops. */
bool stopped_by_node(const Inquest *inquest, Verdict *verdict) {
    const Case *c = inquest->c;
    const OuterFacts *outer = &inquest->facts->outer;
    if (!syn_came_to_nothing(c) || c->done || inquest->syn == PASSAGE_STOPPED ||
        inquest->reply == PASSAGE_STOPPED)
        return false;
    FOREACH (stop, &outer->stops)
        if (lacks_endpoints(stop)) {
            blame_service(c, stop, outer->rejected && outer->stops.count == 1 ? PROVEN : LIKELY,
                          verdict);
            return true;
        }
    if (outer->stops.count && (outer->rejected || c->attempt->ending == ENDING_TIMEOUT ||
                               outer->stops.items[outer->stops.count - 1].action == ACTION_REJECT))
        blame_node(c, &outer->stops, verdict);
    else if (may_be_service(c))
        leave_service_open(c, verdict);
    else
        return false;
    return true;
}

void remark_node(const Case *c, Verdict *verdict) {
    const FirewallFacts *facts = c->evidence->firewall;
    const OuterFacts *outer = &facts->outer;
    for (size_t i = 0; i < outer->stops.count && i < MOST_NAMED; i++) {
        AUTO_FREE char *text = stop_text(&outer->stops.items[i]);
        lines_add(&verdict->evidence, "the node around this network namespace %s the SYN in %s",
                  outer->stops.count > 1 ? "may stop"
                  : outer->rejected      ? "stops"
                                         : "would stop",
                  text);
        lines_add_once(&verdict->next, "see the chain on the node: %s",
                       outer->stops.items[i].command);
    }
    if (facts->guest && !facts->local && !outer->stops.count && !blames_this_host(verdict))
        lines_add(&verdict->unchecked,
                  "the firewall of the node around this network namespace (run whyconn there)");
}
