/* Paths that work badly: only sometimes, after retransmissions, or slowly. */
#include "prober/diagnose/experiments.h"
#include "prober/diagnose/rules.h"

/* Linux's shortest retransmission timeout. A retransmission that cost less was a probe, or the
 * answer to a packet-too-big message. */
constexpr usec_t NOTICEABLE_LOSS = 200 * MILLISECOND;
constexpr usec_t SLOW_ANSWER = SECOND;

enum {
    /* A sweep's other two attempts, and the six connects that follow a failure. */
    MANY_PASSES = 8
};

static Stage slowest_exchange(const Attempt *attempt) {
    return attempt->times[STAGE_HEALTH] > attempt->times[STAGE_TLS] ? STAGE_HEALTH : STAGE_TLS;
}

static bool packet_loss(const Case *c, Verdict *verdict) {
    unsigned syns = 0, segments = 0, hit = 0;
    Stage stage = STAGE_TCP;
    FOREACH (attempt, &c->evidence->attempts) {
        bool delayed = attempt->tcp.retransmits &&
                       attempt->times[slowest_exchange(attempt)] >= NOTICEABLE_LOSS;
        if (!attempt_works(attempt) || (!delayed && !attempt->tcp.syn_retransmits))
            continue;
        syns += attempt->tcp.syn_retransmits;
        segments += attempt->tcp.retransmits;
        stage = syns ? STAGE_TCP : slowest_exchange(attempt);
        hit++;
    }
    if (!hit)
        return false;
    verdict_set(verdict, CAUSE_PACKET_LOSS, LIKELY, "Packets to or from %s get lost", c->peer.text);
    verdict->stage = stage;
    lines_add(&verdict->evidence,
              "%u of %u connections worked only after retransmissions: "
              "%u SYN%s and %u data segment%s",
              hit, c->done, syns, plural(syns), segments, plural(segments));
    lines_add(&verdict->next,
              "look for drops on the links to %s (ip -s link), and there for a "
              "full accept queue (ss -ltn)",
              c->host.text);
    return true;
}

static bool server_slow(const Case *c, Verdict *verdict) {
    const Attempt *slowest = c->attempt;
    FOREACH (attempt, &c->evidence->attempts)
        if (attempt_works(attempt) &&
            attempt->times[slowest_exchange(attempt)] > slowest->times[slowest_exchange(slowest)])
            slowest = attempt;
    Stage stage = slowest_exchange(slowest);
    usec_t time = slowest->times[stage], round_trip = slowest->tcp.round_trip;
    /* Behind a proxy the round trip to the server is not known. */
    if (time <= SLOW_ANSWER || !round_trip || round_trip * 10 > time || proxy_used(&c->path->proxy))
        return false;
    verdict_set(verdict, CAUSE_SERVER_SLOW, LIKELY,
                "%s at %s takes %s on a path of %s; it is not the network",
                service_title(c->path->service), c->peer.text, duration_text(time).text,
                duration_text(round_trip).text);
    verdict->stage = stage;
    lines_add(&verdict->evidence, "the %s took %s, of which the network needs %s",
              stage == STAGE_TLS ? "TLS handshake" : "answer", duration_text(time).text,
              duration_text(round_trip).text);
    lines_add(&verdict->ruled_out, "loss on the way there: nothing had to be sent again");
    lines_add(&verdict->next, "look at the CPU, memory and disk load on %s", c->host.text);
    suggest_server_log(c, verdict);
    return true;
}

bool rule_degraded(const Case *c, Verdict *verdict) {
    return attempt_works(c->attempt) && c->path->kind != KIND_OBSERVED &&
           (packet_loss(c, verdict) || server_slow(c, verdict));
}

/* Causes that claim that every connection fails alike, which one success refutes. */
static bool is_all_or_nothing(const Verdict *verdict) {
    Cause cause = verdict->cause;
    /* A rule that is named, and so is the subject, may well match only some connections. */
    if (cause == CAUSE_LOCAL_FIREWALL)
        return !verdict->subject;
    return cause == CAUSE_UNKNOWN || cause == CAUSE_PORT_FILTERED || cause == CAUSE_HOST_SILENT ||
           cause == CAUSE_HAIRPIN_BROKEN || cause == CAUSE_WRONG_DESTINATION ||
           cause == CAUSE_HOST_UNREACHABLE || cause_info(cause)->group == GROUP_HANDSHAKE;
}

void remark_intermittent(const Case *c, Verdict *verdict) {
    if (!c->failed || verdict->status != STATUS_FAILED || !is_all_or_nothing(verdict))
        return;
    unsigned passed = c->done, failed = c->failed;
    if (c->attempt->stage == STAGE_TCP)
        FOREACH (retry, &c->evidence->retries) {
            passed += attempt_connected(retry);
            failed += attempt_failed(retry);
        }
    if (c->evidence->experiments) {
        Tally repeats = c->evidence->experiments->trials[TRIAL_REPEAT];
        passed += repeats.passed;
        failed += repeats.failed;
    }
    if (!passed)
        return;
    /* What was concluded from silence no longer holds; what a peer said still does. */
    if (c->attempt->ending == ENDING_TIMEOUT) {
        lines_clear(&verdict->evidence);
        lines_add(&verdict->evidence, "those that fail get no answer in the %s stage",
                  stage_name(c->attempt->stage));
    } else {
        lines_add(&verdict->evidence, "those that fail: %s (%s)", verdict->summary,
                  cause_info(verdict->cause)->code);
    }
    verdict_set(verdict, CAUSE_INTERMITTENT, PROVEN,
                "%u of %u connections to %s fail, each from its own source port", failed,
                passed + failed, c->peer.text);
    /* On a healthy node too, about one connection to a Service in some thousands is rejected. */
    if (failed == 1 && c->done && passed >= MANY_PASSES)
        verdict->status = STATUS_DEGRADED;
    text_set(&verdict->subject, "%s", c->peer.text);
    lines_clear(&verdict->ruled_out);
    lines_clear(&verdict->next);
    lines_add(&verdict->next,
              "if %s is a balancer, probe each backend; otherwise look for one bad "
              "link among equal-cost routes, or an ACL on the source ports",
              c->host.text);
}
