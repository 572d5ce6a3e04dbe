/* What the follow-up experiments show: where silence comes from, and what makes a handshake fail.
 */
#include "prober/diagnose/experiments.h"
#include "prober/diagnose/rules.h"

static const PortAnswer *best_answer(const HostSigns *signs) {
    const PortAnswer *best = nullptr;
    FOREACH (answer, &signs->ports)
        if (!best || answer->state < best->state)
            best = answer;
    return best;
}

static void state_silence(const Case *c, Verdict *verdict) {
    unsigned connections = 0;
    FOREACH (attempt, &c->evidence->attempts)
        connections += attempt->ending == ENDING_TIMEOUT;
    FOREACH (retry, &c->evidence->retries)
        connections += retry->ending == ENDING_TIMEOUT;
    lines_add(&verdict->evidence, "no answer in %s, from %u source port%s",
              duration_text(c->attempt->times[STAGE_TCP]).text, connections, plural(connections));
}

static void state_answer(const PortAnswer *answer, Verdict *verdict) {
    static const char *const ways[] = {
        [PORT_OPEN] = "", [PORT_REFUSED] = " with a RST", [PORT_REJECTED] = " with an ICMP error"};
    lines_add(&verdict->evidence, "the same host answers on port %u%s in %s", answer->port,
              ways[answer->state], duration_text(answer->time).text);
}

static void port_filtered(const Case *c, const HostSigns *signs, Verdict *verdict) {
    unsigned port = c->evidence->peer.port;
    verdict_set(verdict, CAUSE_PORT_FILTERED, LIKELY,
                "A security group or firewall drops TCP %u on the way to %s", port, c->host.text);
    state_silence(c, verdict);
    if (best_answer(signs))
        state_answer(best_answer(signs), verdict);
    else
        lines_add(&verdict->evidence, "the same host answers a ping in %s",
                  duration_text(signs->ping_time).text);
    lines_add(&verdict->ruled_out, "a host that is down, or a missing route");
    lines_add(&verdict->unchecked,
              "whether the drop is on the way or on %s itself: one end cannot "
              "tell",
              c->host.text);
    lines_add(&verdict->next, "allow TCP %u from %s to %s in the security group or ACL", port,
              address_host_text(&c->attempt->local).text, c->host.text);
    if (!c->evidence->experiments->own_external)
        lines_add(&verdict->next,
                  "or check the firewall and the accept queue of %s: run whyconn "
                  "there",
                  c->host.text);
}

static void state_no_life(const HostSigns *signs, Verdict *verdict) {
    lines_add(&verdict->evidence, "nothing answers on the control ports%s",
              signs->pinged ? ", nor a ping" : "");
    if (!signs->pinged)
        lines_add(&verdict->unchecked, "a ping: it needs root, or net.ipv4.ping_group_range");
}

static void host_silent(const Case *c, const HostSigns *signs, Verdict *verdict) {
    verdict_set(verdict, CAUSE_HOST_SILENT, LIKELY,
                "%s is down, or something drops all traffic to it", c->host.text);
    verdict->subject = xstrdup(c->host.text);
    state_silence(c, verdict);
    state_no_life(signs, verdict);
    if (signs->last_hop.family)
        lines_add(&verdict->evidence, "the last router that answers is %s, %u hop%s away",
                  address_text(&signs->last_hop).text, signs->last_hop_distance,
                  plural(signs->last_hop_distance));
    else if (signs->walked)
        lines_add(&verdict->evidence, "no router on the way answers either");
    lines_add(&verdict->next, "check that %s is up and still has this address", c->host.text);
    lines_add(&verdict->next, "if it is, allow TCP %u from %s in the security group or ACL",
              c->evidence->peer.port, address_host_text(&c->attempt->local).text);
}

/* A ping, or a RST that this node did not send, may come from whatever translates the address. */
static bool another_port_comes_back(const HostSigns *signs) {
    const PortAnswer *best = best_answer(signs);
    return best && (best->state == PORT_OPEN || signs->resets_are_ours);
}

static bool hairpin_broken(const Case *c, const Experiments *experiments, Verdict *verdict) {
    bool privately = experiments->trials[TRIAL_PRIVATE].passed;
    bool silent = c->attempt->ending == ENDING_TIMEOUT;
    /* With a listener on loopback alone, a RST may well be this node's own. */
    bool served = privately || (silent && experiments->trials[TRIAL_LOOPBACK].passed);
    if (!served || !experiments->signs.surveyed || another_port_comes_back(&experiments->signs))
        return false;
    AddressText inside = address_text(&experiments->private_address);
    verdict_set(verdict, CAUSE_HAIRPIN_BROKEN, LIKELY,
                "This node cannot reach itself at its external address %s", c->host.text);
    if (silent)
        state_silence(c, verdict);
    else
        lines_add(&verdict->evidence, "something other than this node answers the SYN with a RST");
    lines_add(&verdict->evidence, "%s answers on %s", service_title(c->path->service),
              privately ? inside.text : "loopback");
    lines_add(&verdict->evidence, "no other control port of %s leads back here", c->host.text);
    lines_add(&verdict->next, "dial %s from inside the cluster, or enable hairpin NAT",
              privately ? inside.text : "the private address");
    lines_add(&verdict->next, "in a cloud, allow TCP %u from %s itself in the security group",
              c->evidence->peer.port, c->host.text);
    return true;
}

static bool unconnected(const Case *c, const Experiments *experiments, Verdict *verdict) {
    const HostSigns *signs = &experiments->signs;
    Ending ending = c->attempt->ending;
    if ((ending == ENDING_TIMEOUT || ending == ENDING_RESET) && experiments->own_external &&
        hairpin_broken(c, experiments, verdict))
        return true;
    if (ending != ENDING_TIMEOUT || address_is_loopback(&c->evidence->peer) ||
        address_same_host(&c->evidence->peer, &c->attempt->local))
        return false;
    if (signs->ping_answered || signs->ports.count)
        port_filtered(c, signs, verdict);
    else if (signs->surveyed)
        host_silent(c, signs, verdict);
    else
        return false;
    return true;
}

static void state_trial(const Experiments *experiments, TrialKind kind, const char *change,
                        Verdict *verdict) {
    lines_add(&verdict->evidence, "%s, %u of %u tries pass; unchanged, 0 of %u", change,
              experiments->trials[kind].passed, experiments->trials[kind].passed,
              experiments->trials[TRIAL_REPEAT].failed);
}

static bool mtu_blackhole(const Case *c, const Experiments *experiments, Verdict *verdict) {
    bool outbound = c->attempt->tcp.unacknowledged;
    /* A hello without a name is as large as one with it. */
    if (!experiments_confirm(experiments, TRIAL_SMALL_MSS) ||
        (outbound && experiments->trials[TRIAL_NO_SNI].passed))
        return false;
    unsigned headers = c->evidence->peer.family == AF_INET ? 40 : 60;
    unsigned passing = experiments->passing_mss, failing = experiments->failing_mss;
    verdict_set(verdict, CAUSE_MTU_BLACKHOLE, PROVEN, "Packets %s %s vanish above %s%u bytes",
                outbound ? "to" : "from", c->host.text, passing + 1 < failing ? "about " : "",
                passing + headers);
    verdict->subject = xstrdup(c->host.text);
    state_trial(experiments, TRIAL_SMALL_MSS, "with small segments", verdict);
    lines_add(&verdict->evidence, "packets of %u bytes (MSS %u) pass, and those of %u do not",
              passing + headers, passing, failing + headers);
    if (!outbound)
        lines_add(&verdict->ruled_out, "the way there: all that we sent was acknowledged");
    else if (experiments->trials[TRIAL_SMALL_HELLO].passed)
        lines_add(&verdict->evidence, "the server's handshake gets back here with full-size "
                                      "segments allowed");
    else if (experiments->trials[TRIAL_SMALL_HELLO].failed)
        lines_add(&verdict->evidence, "the way back fails too: a small ClientHello does not help");
    lines_add(&verdict->next, "set the MTU of the links on this path to %u, or clamp the MSS to %u",
              passing + headers, passing);
    lines_add(&verdict->next, "let ICMP %s through, so that senders learn the size",
              headers == 40 ? "fragmentation-needed" : "packet-too-big");
    return true;
}

static bool hello_filtered(const Case *c, const Experiments *experiments, Verdict *verdict) {
    if (experiments_confirm(experiments, TRIAL_NO_SNI)) {
        verdict_set(verdict, CAUSE_HELLO_FILTERED, PROVEN,
                    "Handshakes with %s fail only when they name %s", c->peer.text,
                    path_verified_name(c->path));
        state_trial(experiments, TRIAL_NO_SNI, "without the server name (SNI)", verdict);
        lines_add(&verdict->next,
                  "allow %s in whatever filters or routes by server name on this "
                  "path",
                  path_verified_name(c->path));
        return true;
    }
    if (!experiments_confirm(experiments, TRIAL_SMALL_HELLO) ||
        experiments->trials[TRIAL_SMALL_MSS].passed)
        return false;
    verdict_set(verdict, CAUSE_HELLO_FILTERED, PROVEN,
                "Handshakes with %s fail when the ClientHello is as large as Go's", c->peer.text);
    state_trial(experiments, TRIAL_SMALL_HELLO, "with a ClientHello that fits one segment",
                verdict);
    lines_add(&verdict->evidence, "ours has %zu bytes; curl's is small, so curl may well work",
              c->attempt->tls.hello_size);
    if (experiments->trials[TRIAL_SMALL_MSS].failed)
        lines_add(&verdict->ruled_out, "an MTU black hole: small segments do not help");
    lines_add(&verdict->next, "update or bypass the firewall or balancer that reads hellos here");
    lines_add(&verdict->next, "until then, run Go programs with GODEBUG=tlsmlkem=0 (Go 1.23: "
                              "tlskyber=0)");
    return true;
}

bool rule_experiments(const Case *c, Verdict *verdict) {
    const Experiments *experiments = c->evidence->experiments;
    if (!experiments || !attempt_failed(c->attempt))
        return false;
    if (c->attempt->stage == STAGE_TCP)
        return unconnected(c, experiments, verdict);
    return !c->done &&
           (mtu_blackhole(c, experiments, verdict) || hello_filtered(c, experiments, verdict));
}

static void remark_on_trials(const Tally *trials, Verdict *verdict) {
    if (verdict->cause == CAUSE_MTU_BLACKHOLE || verdict->cause == CAUSE_HELLO_FILTERED ||
        verdict->cause == CAUSE_INTERMITTENT)
        return;
    if (trials[TRIAL_SMALL_MSS].failed && !trials[TRIAL_SMALL_MSS].passed)
        lines_add(&verdict->ruled_out, "an MTU black hole: small segments do not help");
    if (trials[TRIAL_SMALL_HELLO].failed && !trials[TRIAL_SMALL_HELLO].passed)
        lines_add(&verdict->ruled_out, "the ClientHello's size: a small one does not help");
    if (trials[TRIAL_NO_SNI].failed && !trials[TRIAL_NO_SNI].passed)
        lines_add(&verdict->ruled_out, "the server name: leaving it out does not help");
}

void remark_experiments(const Case *c, Verdict *verdict) {
    const Experiments *experiments = c->evidence->experiments;
    if (!experiments || !verdict->cause || !c->failed)
        return;
    const Tally *trials = experiments->trials;
    remark_on_trials(trials, verdict);
    if (trials[TRIAL_DIRECT].passed || trials[TRIAL_DIRECT].failed)
        lines_add(&verdict->evidence, "without the proxy, the connection %s",
                  trials[TRIAL_DIRECT].passed ? "works" : "fails too");
    if (experiments->over_budget && verdict->cause == CAUSE_UNKNOWN)
        lines_add(&verdict->unchecked,
                  "follow-up experiments: they are limited in number, so probe "
                  "this target alone");
    if (!experiments->own_external || verdict->cause == CAUSE_HAIRPIN_BROKEN)
        return;
    if (trials[TRIAL_PRIVATE].passed) {
        lines_add(&verdict->evidence, "%s answers on its private address %s",
                  service_title(c->path->service),
                  address_text(&experiments->private_address).text);
    } else if (verdict->cause == CAUSE_NOT_LISTENING) {
        lines_add(&verdict->evidence, "it does not answer on its private address either");
        verdict->blames = c->path->service;
    }
    if (verdict->cause == CAUSE_PORT_FILTERED && another_port_comes_back(&experiments->signs))
        lines_add(&verdict->ruled_out, "a broken hairpin: another port comes back");
}
