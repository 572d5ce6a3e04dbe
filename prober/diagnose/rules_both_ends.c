/* Connections that were captured at both ends, which shows where a packet vanished. */
#include "prober/diagnose/rules_wire.h"

static Confidence confidence_in(const WireFacts *wire) {
    return wire->fate_certain ? PROVEN : LIKELY;
}

static void lost_in_transit(const Case *c, const WireFacts *wire, Verdict *verdict) {
    bool outward = wire->fate == FATE_SYN_LOST ||
                   (wire->fate == FATE_DATA_LOST && wire->culprit == END_CLIENT);
    AddressText client = client_text(wire);
    const char *from = outward ? client.text : c->peer.text;
    const char *to = outward ? c->peer.text : client.text;
    const char *what = wire->fate == FATE_SYN_LOST     ? "SYNs"
                       : wire->fate == FATE_REPLY_LOST ? "answers to the SYN"
                                                       : "data segments";
    verdict_set(verdict, CAUSE_DROPPED_IN_TRANSIT, confidence_in(wire),
                "The network drops %s on the way from %s to %s", what, from, to);
    verdict->subject = text_format("%s %d %d", c->peer.text, wire->fate, outward);
    lines_add(&verdict->evidence,
              "%s are in the %s's capture and not in the %s's, which was "
              "running at the time",
              what, outward ? "client" : "server", outward ? "server" : "client");
    lines_add(&verdict->ruled_out, "both hosts' netfilter rules: a capture sees what leaves after "
                                   "them, and what arrives before them");
    if (wire->fate == FATE_SYN_LOST)
        suggest_allowing(c, "in the security group, ACL or router between them", verdict);
    else if (wire->fate == FATE_REPLY_LOST)
        lines_add(&verdict->next,
                  "check the route back to %s, and stateless ACLs, which must let "
                  "TCP from port %u through",
                  to, c->evidence->peer.port);
    else
        lines_add(&verdict->next,
                  "look for a narrow link or a filter that reads the data: "
                  "whyconn probe %s",
                  c->peer.text);
    if (wire->fate == FATE_DATA_LOST && wire->undelivered_size)
        lines_add(&verdict->evidence, "what is lost has %u bytes", wire->undelivered_size);
}

static void unused_at_target(const Case *c, const WireFacts *wire, Verdict *verdict) {
    verdict_set(verdict, CAUSE_DROPPED_AT_TARGET, confidence_in(wire),
                "SYNs reach %s, and the host does not answer", c->peer.text);
    lines_add(&verdict->evidence, "the SYNs are in both captures, and an answer is in neither");
    lines_add(&verdict->ruled_out, "security groups and ACLs on the way there");
    lines_add(&verdict->next,
              "on %s, check the firewall, the accept queue and the route back: "
              "whyconn probe tcp://%s",
              c->host.text, c->peer.text);
}

static void forged(const Case *c, const WireFacts *wire, Verdict *verdict) {
    if (c->attempt->stage > STAGE_TCP) {
        reset_in_path(c, confidence_in(wire), verdict);
        lines_add(&verdict->evidence, "the RST is not in the capture of the end that it names");
        return;
    }
    verdict_set(verdict, CAUSE_FIREWALL_REJECT, confidence_in(wire),
                "A firewall on the way to %s rejects TCP %u in the host's name", c->host.text,
                c->evidence->peer.port);
    lines_add(&verdict->evidence, "a RST answered the SYN, and neither is in the server's capture");
    suggest_allowing(c, "in that firewall", verdict);
}

bool judge_both_ends(const Case *c, const WireFacts *wire, Verdict *verdict) {
    /* That only large packets vanish says more than that the network drops them. */
    if (wire->fate <= FATE_SAME ||
        (wire->fate == FATE_DATA_LOST && wire->too_large && c->attempt->tls.received))
        return false;
    if (wire->fate == FATE_SYN_UNUSED)
        unused_at_target(c, wire, verdict);
    else if (wire->fate == FATE_FORGED)
        forged(c, wire, verdict);
    else
        lost_in_transit(c, wire, verdict);
    return true;
}

void remark_both_ends(const WireFacts *wire, Verdict *verdict) {
    if (!verdict->cause || wire->fate == FATE_UNSEEN)
        return;
    if (wire->fate == FATE_UNCOVERED)
        lines_add(&verdict->unchecked,
                  "the other end: nothing shows that its capture covers this time and port. Make "
                  "a working connection before and after, and capture without a filter");
    else if (wire->fate == FATE_SAME && course_failed(wire->course))
        lines_add(&verdict->evidence, "the connection is in both captures");
    else if (verdict->cause == CAUSE_MTU_BLACKHOLE)
        lines_add(&verdict->evidence, "they are in the sender's capture and not in the receiver's");
    if (wire->fate > FATE_SAME && !wire->fate_certain)
        lines_add(&verdict->unchecked, "whether a capture filter left out this port or direction; "
                                       "pass --unfiltered if none did");
}
