/* Whether this host's own firewall is the cause, and how sure that is. */
#include "prober/diagnose/rules_firewall.h"

#include "prober/diagnose/experiments.h"
#include "prober/host/facts.h"

static bool seen_stopped(const Inquest *inquest, const Stop *stop) {
    return stop->traced ||
           (stop->leg == LEG_REPLY ? inquest->reply : inquest->syn) == PASSAGE_STOPPED;
}

/* A rule that drops every reply is a fault, but the first one only if a reply came. */
static bool certain_rule(const Inquest *inquest, Verdict *verdict) {
    if (!inquest->certain)
        return false;
    const Stop *stop = inquest->suspects.items[0];
    bool seen = seen_stopped(inquest, stop);
    if (stop->leg == LEG_REPLY && !seen)
        return false;
    bool proven = stop->traced || (inquest->suspects.count == 1 && (seen || stop->counted));
    blame_suspects(inquest, proven ? PROVEN : LIKELY, verdict);
    return true;
}

static bool stuck_queue(Inquest *inquest, Verdict *verdict) {
    FOREACH (stop, &inquest->suspects)
        if (queue_is_stuck(*stop, inquest->facts->connects)) {
            inquest->suspects.items[0] = *stop;
            inquest->suspects.count = 1;
            blame_suspects(inquest, seen_stopped(inquest, inquest->suspects.items[0]), verdict);
            return true;
        }
    return false;
}

/* Each suspect alone may have missed, but one of them is all that can have answered. */
static bool answered_by_rule(const Inquest *inquest) {
    const Case *c = inquest->c;
    const HostFacts *host = c->evidence->host;
    bool listening = host && host->listeners.earlier.address.family;
    if (!inquest->suspects.count || c->attempt->ending == ENDING_TIMEOUT)
        return false;
    return inquest->syn == PASSAGE_STOPPED || (inquest->facts->local && listening);
}

static bool data_blocked(Inquest *inquest, Verdict *verdict) {
    const Case *c = inquest->c;
    if (!inquest->facts->data_blocked || c->done || c->attempt->stage == STAGE_TCP)
        return false;
    FOREACH (stop, &inquest->facts->stops)
        if (!stop->queue.read && (!stop->counted || stop->hits))
            ARRAY_PUSH(&inquest->suspects, stop);
    if (!inquest->suspects.count)
        return false;
    inquest->certain = true;
    blame_suspects(inquest, LIKELY, verdict);
    return true;
}

bool rule_firewall(const Case *c, Verdict *verdict) {
    if (!c->evidence->firewall || !attempt_failed(c->attempt))
        return false;
    if (c->attempt->immediate)
        return connect_refused(c, verdict);
    AUTO_CLEAR(inquest_clear) Inquest inquest = inquest_open(c);
    if (certain_rule(&inquest, verdict) || stuck_queue(&inquest, verdict) ||
        data_blocked(&inquest, verdict) || stopped_by_node(&inquest, verdict))
        return true;
    if (!answered_by_rule(&inquest))
        return false;
    blame_suspects(&inquest, LIKELY, verdict);
    return true;
}

static void suggest_looking(const Inquest *inquest, Verdict *verdict) {
    if (inquest->facts->needs_root)
        lines_add(&verdict->next, "run whyconn as root, which can name the rule");
    else
        lines_add(&verdict->next, "look for rules on port %u: nft list ruleset; iptables-save",
                  inquest->c->evidence->peer.port);
}

/* kube-proxy rejects with this very message, and only its rule would tell the two apart. */
static bool perhaps_no_endpoints(const Inquest *inquest, Verdict *verdict) {
    const Case *c = inquest->c;
    bool service = c->path->kind == KIND_SERVICE_APISERVER;
    if (!rejected_here(c) || icmp_meaning(&c->attempt->icmp) != ICMP_MEANS_PORT_UNREACHABLE ||
        !(service || inquest->facts->present & agent_bit(agent_by_process("kube-proxy"))))
        return false;
    verdict_set(verdict, CAUSE_UNKNOWN, LIKELY,
                "This host rejects %s: it is a Service with no endpoints, or a firewall rule "
                "forbids it",
                c->peer.text);
    state_passage(inquest, verdict);
    suggest_looking(inquest, verdict);
    return true;
}

/* The packets ended on this host, and no rule that was read can have done it. */
static bool stopped_by_no_known_rule(const Inquest *inquest, Verdict *verdict) {
    const Case *c = inquest->c;
    const FirewallFacts *facts = inquest->facts;
    bool syn = inquest->syn == PASSAGE_STOPPED, silent = c->attempt->ending == ENDING_TIMEOUT;
    const Programs *programs = syn ? &facts->confinement.egress : &facts->confinement.ingress;
    if (facts->gap && perhaps_no_endpoints(inquest, verdict))
        return true;
    if (syn && silent && facts->ipsec_refuses)
        return false;
    if (!facts->gap && silent && programs->names.count) {
        blame_programs(c, programs, syn ? "drops the SYNs to" : "drops the replies from", verdict);
    } else if (syn && (facts->gap || !silent)) {
        verdict_set(verdict, CAUSE_LOCAL_FIREWALL, LIKELY,
                    "This host's firewall or a security agent %s TCP %u to %s",
                    silent ? "drops" : "rejects", c->evidence->peer.port, c->host.text);
        lines_add(&verdict->ruled_out, "the network: the SYNs never leave this host");
        suggest_looking(inquest, verdict);
    } else {
        return false;
    }
    state_passage(inquest, verdict);
    return true;
}

static void leave_undecided(const Inquest *inquest, Verdict *verdict) {
    const Case *c = inquest->c;
    const Experiments *experiments = c->evidence->experiments;
    if (inquest->syn == PASSAGE_STOPPED)
        verdict_set(verdict, CAUSE_UNKNOWN, LIKELY, "No SYN to %s leaves this host", c->peer.text);
    else if (inquest->reply == PASSAGE_STOPPED)
        verdict_set(verdict, CAUSE_UNKNOWN, LIKELY,
                    "%s answers, and this host discards the answers", c->peer.text);
    else if (c->attempt->ending == ENDING_TIMEOUT)
        verdict_set(verdict, CAUSE_UNKNOWN, LIKELY,
                    "%s does not answer, and this host's firewall cannot be ruled out",
                    c->peer.text);
    else
        verdict_set(verdict, CAUSE_UNKNOWN, LIKELY,
                    "Nothing listens on %s, or this host's firewall rejects it", c->peer.text);
    state_passage(inquest, verdict);
    if (experiments && (experiments->signs.ping_answered || experiments->signs.ports.count))
        lines_add(&verdict->evidence, "%s answers a ping or on another port", c->host.text);
    if (inquest->suspects.count && !inquest->facts->trace.complete)
        lines_add(&verdict->next, "run whyconn again with --trace, which follows the packets");
    else if (inquest->facts->gap)
        suggest_looking(inquest, verdict);
    else
        lines_add(&verdict->next, "look at this host's tc and BPF filters and IPsec policies: "
                                  "bpftool net; ip xfrm policy");
    if (inquest->syn != PASSAGE_STOPPED && inquest->reply != PASSAGE_STOPPED &&
        c->attempt->ending == ENDING_TIMEOUT && !inquest->facts->local)
        lines_add(&verdict->next,
                  "check that the security group or ACL allows TCP %u from %s to %s",
                  c->evidence->peer.port, address_host_text(&c->attempt->local).text, c->host.text);
}

/* A packet between two sockets of this host can be lost nowhere else. */
static bool died_here(const Inquest *inquest) {
    return inquest->syn == PASSAGE_STOPPED || inquest->reply == PASSAGE_STOPPED ||
           (inquest->facts->local && !inquest->facts->destinations.count &&
            inquest->c->attempt->ending == ENDING_TIMEOUT);
}

/* Leaves only the suspects of the leg on which the packets were seen to end. */
static void narrow(Inquest *inquest) {
    size_t kept = 0;
    FOREACH (stop, &inquest->suspects)
        if (inquest->reply != PASSAGE_STOPPED || (*stop)->leg == LEG_REPLY)
            inquest->suspects.items[kept++] = *stop;
    inquest->suspects.count = kept;
}

bool rule_firewall_suspect(const Case *c, Verdict *verdict) {
    const FirewallFacts *facts = c->evidence->firewall;
    if (!facts || !syn_came_to_nothing(c))
        return false;
    AUTO_CLEAR(inquest_clear) Inquest inquest = inquest_open(c);
    narrow(&inquest);
    if (inquest.suspects.count && (inquest.certain || (died_here(&inquest) && !facts->gap))) {
        blame_suspects(&inquest, LIKELY, verdict);
        return true;
    }
    bool stopped = inquest.syn == PASSAGE_STOPPED || inquest.reply == PASSAGE_STOPPED;
    if (stopped && stopped_by_no_known_rule(&inquest, verdict))
        return true;
    bool doubtful = inquest.syn == PASSAGE_DOUBTFUL || inquest.reply == PASSAGE_DOUBTFUL;
    /* A port of this host that has no listener is closed, whatever else may reject it. */
    bool settled =
        c->attempt->ending == ENDING_ICMP || (c->attempt->ending == ENDING_RESET && facts->local);
    if (!stopped && (settled || !(inquest.suspects.count || (facts->gap && doubtful))))
        return false;
    leave_undecided(&inquest, verdict);
    return true;
}
