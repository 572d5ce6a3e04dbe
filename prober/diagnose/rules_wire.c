/* What packets add to any connection: who really sent a RST, and what became of our own SYNs.
 * rules_observed.c has the rules for other programs' connections. */
#include "prober/diagnose/rules_wire.h"

#include "prober/diagnose/experiments.h"

static void state_distance(Verdict *verdict, uint8_t reset_ttl, const char *others, uint8_t ttl) {
    unsigned hops = ttl_hops(reset_ttl), usual = ttl_hops(ttl);
    lines_add(&verdict->evidence,
              "the RST has TTL %u and so passed %u router%s; %s have TTL %u and passed %u",
              reset_ttl, hops, plural(hops), others, ttl, usual);
}

/* A RST from further away than the host is a backend's, behind NAT, and so is genuine. */
static bool forged_refusal(const Case *c, const WireFacts *wire, Verdict *verdict) {
    bool hairpin = c->evidence->experiments && c->evidence->experiments->own_external;
    if (!ended(c->attempt, STAGE_TCP, ENDING_RESET) || hairpin || !wire->reset_ttl ||
        !wire->voice.ttl || ttl_hops(wire->reset_ttl) >= ttl_hops(wire->voice.ttl))
        return false;
    verdict_set(verdict, CAUSE_FIREWALL_REJECT, LIKELY,
                "A firewall on the way to %s rejects TCP %u with a RST in the host's name",
                c->host.text, c->evidence->peer.port);
    state_distance(verdict, wire->reset_ttl, "the host's own answers", wire->voice.ttl);
    suggest_allowing(c, "in that firewall", verdict);
    return true;
}

static bool local_refusal(const Case *c, const WireFacts *wire, Verdict *verdict) {
    if (!ended(c->attempt, STAGE_TCP, ENDING_RESET) || !wire->refused_here || !wire_complete(wire))
        return false;
    verdict_set(verdict, CAUSE_LOCAL_FIREWALL, LIKELY,
                "This host rejects its own connections to %s", c->peer.text);
    lines_add(&verdict->evidence, "no SYN left this host, and the RST was made here");
    lines_add(&verdict->next, "look for a rule that rejects with a RST; --trace names it");
    return true;
}

/* That a certain hello provokes the RST says more than where the RST comes from. */
static bool hello_matters(const Evidence *evidence) {
    const Experiments *experiments = evidence->experiments;
    return experiments && (experiments_confirm(experiments, TRIAL_NO_SNI) ||
                           experiments_confirm(experiments, TRIAL_SMALL_HELLO));
}

void reset_in_path(const Case *c, Confidence confidence, Verdict *verdict) {
    const WireFacts *wire = c->evidence->wire;
    verdict_set(verdict, CAUSE_RESET_IN_PATH, confidence,
                "Something on the way to %s resets the handshake in the %s's name", c->peer.text,
                wire->culprit == END_SERVER ? "server" : "client");
    if (wire->genuine_ttl)
        state_distance(verdict, wire->reset_ttl, "that end's own packets", wire->genuine_ttl);
    lines_add(&verdict->next,
              "find the firewall or TLS inspection on the way to %s, and exempt "
              "this connection",
              c->host.text);
}

void suggest_allowing(const Case *c, const char *where, Verdict *verdict) {
    lines_add(&verdict->next, "allow TCP %u from %s to %s %s", c->evidence->peer.port,
              address_host_text(&c->attempt->local).text, c->host.text, where);
}

/* Silence is blamed on the network only if the SYNs left and nothing came. Which part of this
 * host is at fault, packets cannot say. */
static bool silence_is_local(const Case *c, const WireFacts *wire, Verdict *verdict) {
    if (!ended(c->attempt, STAGE_TCP, ENDING_TIMEOUT))
        return false;
    if (wire->replies_unseen && wire->replies_unseen == wire->connects)
        verdict_set(verdict, CAUSE_UNKNOWN, LIKELY,
                    "%s answers, and this host discards the answers", c->peer.text);
    else if (wire_complete(wire) && wire->connects && !wire->syns_left)
        verdict_set(verdict, CAUSE_UNKNOWN, LIKELY, "No SYN to %s was seen to leave this host",
                    c->peer.text);
    else
        return false;
    lines_add(&verdict->next, "look at this host's firewall, tc and BPF filters, IPsec policies "
                              "and reverse-path filter; --trace names a netfilter rule");
    return true;
}

bool rule_wire(const Case *c, Verdict *verdict) {
    const WireFacts *wire = c->evidence->wire;
    if (!wire)
        return false;
    if (judge_both_ends(c, wire, verdict) || local_refusal(c, wire, verdict) ||
        forged_refusal(c, wire, verdict))
        return true;
    if (wire->genuine_ttl && c->attempt->stage > STAGE_TCP && c->attempt->ending == ENDING_RESET &&
        !hello_matters(c->evidence)) {
        reset_in_path(c, LIKELY, verdict);
        return true;
    }
    return wire->course == COURSE_OWN ? silence_is_local(c, wire, verdict)
                                      : judge_observed(c, wire, verdict);
}

static void remark_syns(const WireFacts *wire, bool answered, Verdict *verdict) {
    if (wire->replies_unseen)
        lines_add(&verdict->evidence,
                  "%u of %u SYNs were answered on %s, and the socket never saw the answer",
                  wire->replies_unseen, wire->connects, wire->reply_link);
    else if (wire->syns_left)
        lines_add(&verdict->evidence, "%u SYN%s left %s%s", wire->syns_left,
                  plural(wire->syns_left), wire->link,
                  wire->lost || answered ? "" : " and nothing came back");
    else if (wire->connects && wire_complete(wire))
        lines_add(&verdict->evidence, "%u connect%s put no SYN on any link", wire->connects,
                  plural(wire->connects));
}

void remark_wire(const Case *c, Verdict *verdict) {
    const WireFacts *wire = c->evidence->wire;
    if (!wire)
        return;
    if (verdict->cause == CAUSE_NOT_LISTENING && wire->reset_ttl &&
        wire->reset_ttl == wire->voice.ttl)
        lines_add(&verdict->ruled_out,
                  "a firewall further out: the RST has the TTL of the host's other answers, %u",
                  wire->reset_ttl);
    if (wire->course != COURSE_OWN) {
        remark_observed(c, wire, verdict);
        return;
    }
    if (!c->failed)
        return;
    if (wire->genuine_ttl && verdict->cause == CAUSE_HELLO_FILTERED)
        state_distance(verdict, wire->reset_ttl, "the server's own packets", wire->genuine_ttl);
    if (wire->unavailable)
        lines_add_once(&verdict->unchecked, "the packets: %s", wire->unavailable);
    if (wire->lost)
        lines_add(&verdict->unchecked, "some packets: the capture was too slow for %u", wire->lost);
    if (wire->translated.family)
        lines_add(&verdict->evidence, "on the wire, NAT has changed the destination to %s",
                  address_text(&wire->translated).text);
    remark_syns(wire, c->attempt->ending != ENDING_TIMEOUT, verdict);
}
