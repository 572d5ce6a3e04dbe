/* Weighs the rules that a packet can reach against what became of the packets. Other traffic moves
 * counters too, so here a counter can clear a rule but never convict one by itself. */
#include "prober/diagnose/rules_firewall.h"
#include "prober/wire.h"

/* The kernel sends itself "host unreachable" too, but only after seconds of asking for it. */
constexpr usec_t AT_ONCE = 500 * MILLISECOND;

bool rejected_here(const Case *c) {
    if (!ended(c->attempt, STAGE_TCP, ENDING_ICMP) || !c->evidence->firewall->icmp_from_here)
        return false;
    IcmpMeaning meaning = icmp_meaning(&c->attempt->icmp);
    return meaning == ICMP_MEANS_PROHIBITED || meaning == ICMP_MEANS_PORT_UNREACHABLE ||
           (meaning == ICMP_MEANS_UNREACHABLE && c->attempt->times[STAGE_TCP] < AT_ONCE);
}

bool queue_is_stuck(const Stop *stop, unsigned connects) {
    const QueueFacts *queue = &stop->queue;
    return queue->watched && queue->waiting && queue->waiting >= queue->entered &&
           queue->entered + queue->overflow >= connects;
}

/* How many packets this host must have lost if it is the cause. */
static int64_t fewest_losses(const Case *c) {
    unsigned connects = c->evidence->firewall->connects, resent = c->attempt->tcp.syn_retransmits;
    return connects ? connects : resent ? resent : 1;
}

static const WireFacts *watched_wire(const Case *c) {
    const WireFacts *wire = c->evidence->wire;
    return wire_complete(wire) && wire->connects ? wire : nullptr;
}

/* A queued SYN is not sent during connect(), even if the queue's reader lets it pass. */
static bool may_be_queued(const FirewallFacts *facts) {
    FOREACH (stop, &facts->stops)
        if (stop->queue.read && stop->leg == LEG_SYN_OUT)
            return true;
    return facts->gap && facts->queue_readers_possible;
}

static Passage syn_by_counters(const Case *c, const FirewallFacts *facts) {
    const Losses *losses = &facts->losses;
    bool queued = may_be_queued(facts);
    if (facts->departure == DEPARTURE_HELD && !queued)
        return PASSAGE_STOPPED;
    if (!losses->known)
        return PASSAGE_UNSEEN;
    if (losses->counts_late && facts->departure == DEPARTURE_SENT)
        return PASSAGE_CLEAR;
    if (losses->counts_late)
        return llabs(losses->unsent) < fewest_losses(c) ? PASSAGE_CLEAR : PASSAGE_DOUBTFUL;
    if (queued || !losses->counts_retransmits || !c->attempt->tcp.syn_retransmits)
        return facts->departure == DEPARTURE_HELD ? PASSAGE_DOUBTFUL : PASSAGE_UNSEEN;
    return losses->failed_retransmits ? PASSAGE_DOUBTFUL : PASSAGE_CLEAR;
}

static Passage syn_passage(const Case *c, const FirewallFacts *facts) {
    const WireFacts *wire = watched_wire(c);
    if (rejected_here(c))
        return PASSAGE_STOPPED;
    if (c->attempt->ending == ENDING_ICMP || (wire && wire->syns_left))
        return PASSAGE_CLEAR;
    if (facts->trace.complete && !facts->trace.departed)
        return PASSAGE_STOPPED;
    Passage passage = syn_by_counters(c, facts);
    /* An egress chain comes after the point at which a packet counts as sent. */
    FOREACH (stop, &facts->stops)
        if (stop->hook == HOOK_EGRESS && passage == PASSAGE_CLEAR)
            passage = PASSAGE_DOUBTFUL;
    if (passage == PASSAGE_DOUBTFUL && wire)
        return PASSAGE_STOPPED;
    bool egress = passage == PASSAGE_DOUBTFUL && !may_be_queued(facts);
    return facts->trace.complete && !egress ? PASSAGE_CLEAR : passage;
}

/* A reply from where NAT led, or from this host, can come before the trace is ready for it. */
static bool trace_covers(const FirewallFacts *facts, Leg leg) {
    return facts->trace.complete &&
           (leg != LEG_REPLY || facts->trace.answered || !(facts->translated || facts->local));
}

/* For a target on this host it is about the SYN's arrival too, which no link shows. */
static Passage reply_passage(const Case *c, const FirewallFacts *facts, Passage syn) {
    const WireFacts *wire = facts->local ? nullptr : watched_wire(c);
    if (c->attempt->ending != ENDING_TIMEOUT || syn == PASSAGE_STOPPED)
        return PASSAGE_CLEAR;
    if (wire)
        return wire->replies_unseen ? PASSAGE_STOPPED : PASSAGE_CLEAR;
    if (facts->trace.complete && facts->trace.answered)
        return PASSAGE_STOPPED;
    if (!facts->losses.known)
        return PASSAGE_UNSEEN;
    /* An ingress chain comes before the point at which a packet counts as received. */
    FOREACH (stop, &facts->stops)
        if (stop->hook == HOOK_INGRESS || (stop->leg == LEG_REPLY && facts->local))
            return PASSAGE_DOUBTFUL;
    if (trace_covers(facts, LEG_REPLY) && !facts->local)
        return PASSAGE_CLEAR;
    return facts->losses.undelivered < fewest_losses(c) ? PASSAGE_CLEAR : PASSAGE_DOUBTFUL;
}

/* The answer to a rejected SYN can itself be dropped, so anything may end in silence. */
static bool fits_ending(const Case *c, const Stop *stop) {
    bool unknown = stop->action == ACTION_OPAQUE;
    if (c->attempt->ending == ENDING_TIMEOUT)
        return true;
    if (stop->leg == LEG_REPLY)
        return false;
    if (c->attempt->ending == ENDING_RESET)
        return unknown || stop->action == ACTION_RESET;
    return c->evidence->firewall->icmp_from_here && (unknown || stop->action == ACTION_REJECT);
}

static bool stood_still(const Stop *stop, unsigned connects) {
    const QueueFacts *queue = &stop->queue;
    return (stop->counted && stop->hits < connects) ||
           (queue->watched && queue->entered + queue->overflow < connects);
}

static bool cleared_by_packets(const Inquest *inquest, const Stop *stop) {
    const FirewallFacts *facts = inquest->facts;
    bool gives_verdict = stop->action != ACTION_QUEUE && stop->action != ACTION_OPAQUE;
    if (trace_covers(facts, stop->leg) && gives_verdict && !stop->legacy &&
        stop->hook != HOOK_INGRESS)
        return true;
    if (stop->leg == LEG_SYN_OUT)
        return inquest->syn == PASSAGE_CLEAR;
    if (stop->leg == LEG_SYN_IN && inquest->c->attempt->ending != ENDING_TIMEOUT)
        return false;
    return inquest->reply == PASSAGE_CLEAR;
}

/* Where the rules stop a packet whatever a queue's reader says, that reader is beside the point. */
static bool closes_the_way(const FirewallFacts *facts, const Stop *stop) {
    return !stop->queue.read &&
           (stop->leg == LEG_REPLY ? facts->reply_blocked : facts->syn_blocked);
}

static void gather(Inquest *inquest, bool certain, bool trust_counters) {
    const FirewallFacts *facts = inquest->facts;
    if (inquest->suspects.count)
        return;
    FOREACH (stop, &facts->stops)
        if (fits_ending(inquest->c, stop) && !cleared_by_packets(inquest, stop) &&
            !(trust_counters && stood_still(stop, facts->connects)) &&
            (!certain || closes_the_way(facts, stop)))
            ARRAY_PUSH(&inquest->suspects, stop);
    inquest->certain = certain && inquest->suspects.count;
}

Inquest inquest_open(const Case *c) {
    const FirewallFacts *facts = c->evidence->firewall;
    Inquest inquest = {c, facts};
    if (!syn_came_to_nothing(c))
        return inquest;
    inquest.syn = syn_passage(c, facts);
    inquest.reply = reply_passage(c, facts, inquest.syn);
    FOREACH (stop, &facts->stops)
        if (stop->traced)
            ARRAY_PUSH(&inquest.suspects, stop);
    inquest.certain = inquest.suspects.count;
    gather(&inquest, true, true);
    gather(&inquest, false, true);
    /* Rules that are written anew meanwhile, as kube-proxy's are, start counting from 0 again. */
    if (inquest.syn == PASSAGE_STOPPED)
        gather(&inquest, true, false);
    return inquest;
}

void inquest_clear(Inquest *inquest) {
    ARRAY_CLEAR(&inquest->suspects);
}
