/* Clears this host's firewall and agents where the evidence allows, and says where it does not. */
#include "prober/diagnose/rules_firewall.h"

#include <inttypes.h>

enum {
    MOST_LISTED = 3
};

bool blames_this_host(const Verdict *verdict) {
    return verdict->cause == CAUSE_LOCAL_FIREWALL || verdict->cause == CAUSE_AGENT_BLOCKED ||
           verdict->cause == CAUSE_SERVICE_NO_ENDPOINTS;
}

/* Once a connection stands, nothing follows its packets: each rule that they can reach remains. */
static void suspect_every_stop(Inquest *inquest) {
    FOREACH (stop, &inquest->facts->stops)
        if (!stop->counted || stop->hits)
            ARRAY_PUSH(&inquest->suspects, stop);
}

static void list_suspects(const Inquest *inquest, Verdict *verdict) {
    for (size_t i = 0; i < inquest->suspects.count && i < MOST_LISTED; i++) {
        const Stop *stop = inquest->suspects.items[i];
        AUTO_FREE char *text = stop_text(stop);
        if (stop->counted)
            text_set(&text, "%s, whose counter rose by %" PRIu64, text, stop->hits);
        lines_add_once(&verdict->unchecked, "whether this rule stopped any of its packets: %s",
                       text);
    }
    if (inquest->suspects.count > MOST_LISTED)
        lines_add(&verdict->unchecked, "the same for %zu more rules",
                  inquest->suspects.count - MOST_LISTED);
}

/* The first fault hides this one. */
static void warn_of_blocked_reply(const FirewallFacts *facts, Verdict *verdict) {
    const Stop *last = nullptr;
    FOREACH (stop, &facts->stops)
        if (stop->leg == LEG_REPLY && !stop->queue.read)
            last = stop;
    if (!facts->reply_blocked || !last)
        return;
    AUTO_FREE char *text = stop_text(last);
    lines_add(&verdict->evidence, "a second fault: this host would drop the reply, in %s", text);
    lines_add(&verdict->next, "then let the replies in on this host: %s", last->command);
}

static bool passed_untouched(const Inquest *inquest) {
    return inquest->syn == PASSAGE_CLEAR && inquest->reply == PASSAGE_CLEAR;
}

/* A queue without a known owner may be any agent's. */
static bool may_own_a_suspect(const Inquest *inquest, const Agent *agent) {
    FOREACH (stop, &inquest->suspects)
        if ((*stop)->agent == agent || (!(*stop)->agent && (*stop)->action == ACTION_QUEUE))
            return true;
    return false;
}

static const Stop *queue_that_passed_it(const FirewallFacts *facts, const Agent *agent) {
    FOREACH (stop, &facts->stops)
        if (stop->agent == agent && stop->queue.read &&
            (!stop->queue.watched || stop->queue.entered))
            return stop;
    return nullptr;
}

/* Only packets clear an agent that can drop them before netfilter or the counters see them. */
static bool out_of_sight(const Inquest *inquest, const Agent *agent) {
    const Attempt *attempt = inquest->c->attempt;
    bool answered = passed_untouched(inquest) && attempt->ending != ENDING_TIMEOUT;
    return agent->beyond_netfilter && !answered;
}

static void remark_agent(const Inquest *inquest, const Agent *agent, Verdict *verdict) {
    const FirewallFacts *facts = inquest->facts;
    const Stop *queue = queue_that_passed_it(facts, agent);
    if (facts->translators & agent_bit(agent))
        lines_add(&verdict->evidence, "a NAT rule of %s may apply to this connection", agent->name);
    else if (out_of_sight(inquest, agent))
        lines_add(&verdict->unchecked,
                  "%s, which is installed and can drop packets outside netfilter", agent->name);
    else if (facts->gap && passed_untouched(inquest))
        lines_add(&verdict->ruled_out, "%s (installed, but this host dropped none of the packets)",
                  agent->name);
    else if (facts->gap)
        lines_add(&verdict->unchecked, "%s, which is installed", agent->name);
    else if (queue)
        lines_add(&verdict->ruled_out,
                  "%s (installed, but its queue %u stopped none of the packets)", agent->name,
                  queue->queue.number);
    else
        lines_add(&verdict->ruled_out,
                  "%s (installed, but none of its rules touched this connection)", agent->name);
}

static void remark_agents(const Inquest *inquest, Verdict *verdict) {
    AgentSet present = inquest->facts->present;
    /* A BPF program or a security module may be any agent's. */
    if (blames_this_host(verdict) && !inquest->suspects.count && !inquest->facts->gap)
        return;
    for (const Agent *agent; (agent = agent_take(&present));)
        if (agent->role != ROLE_KUBE_PROXY && !may_own_a_suspect(inquest, agent))
            remark_agent(inquest, agent, verdict);
}

static void remark_rules(const Inquest *inquest, Verdict *verdict) {
    const FirewallFacts *facts = inquest->facts;
    list_suspects(inquest, verdict);
    warn_of_blocked_reply(facts, verdict);
    if (inquest->suspects.count || facts->reply_blocked)
        return;
    if (!facts->gap)
        lines_add(&verdict->ruled_out, "this host's firewall: %s",
                  facts->stops.count ? "the rules that could stop this connection did not"
                                     : "no rule can stop this connection");
    else if (passed_untouched(inquest))
        lines_add(&verdict->ruled_out, "this host's firewall: it dropped none of the packets");
}

void remark_firewall(const Case *c, Verdict *verdict) {
    const FirewallFacts *facts = c->evidence->firewall;
    if (!facts || !verdict->cause)
        return;
    remark_confinement(c, verdict);
    if (c->attempt->immediate)
        return;
    AUTO_CLEAR(inquest_clear) Inquest inquest = inquest_open(c);
    if (!syn_came_to_nothing(c))
        suspect_every_stop(&inquest);
    if (!blames_this_host(verdict))
        remark_rules(&inquest, verdict);
    remark_agents(&inquest, verdict);
    if (facts->gap)
        lines_add(&verdict->unchecked, "this host's firewall: %s", facts->gap);
    remark_node(c, verdict);
    lines_merge(&verdict->unchecked, &facts->unchecked);
}
