/* What the listening end adds to a preflight's verdicts. */
#include "matrix/preflight/state.h"

/* Whether it would fail in this way even after the balancer has admitted this node. */
static bool fails_regardless(const Verdict *verdict) {
    switch (verdict->cause) {
    case CAUSE_DNS_NOT_FOUND:
    case CAUSE_DNS_FAILING:
    case CAUSE_NO_ROUTE:
    case CAUSE_ROUTE_SHADOWED:
    case CAUSE_LOCAL_FIREWALL:
    case CAUSE_AGENT_BLOCKED:
    case CAUSE_PROXY_UNREACHABLE:
        return true;
    case CAUSE_PROXY_DENIED:
        /* A 5xx only passes on what the balancer did. */
        FOREACH (line, &verdict->evidence)
            if (strstr(*line, " 403") || strstr(*line, " 407"))
                return true;
        return false;
    default:
        return false;
    }
}

static void restate(Verdict *verdict, Status status) {
    Verdict restated = {.status = status, .stage = verdict->stage};
    if (status == STATUS_UNKNOWN)
        lines_add(&restated.evidence, "for now: %s", verdict->summary);
    verdict_clear(verdict);
    *verdict = restated;
}

static void leave_open(const Preflight *preflight, Row *row, Report *report) {
    const Address *checker = responder_checker(preflight->responder);
    AUTO_FREE char *balancer = row_endpoint(row);
    AUTO_FREE char *reason =
        checker ? text_format("the token did not come back through %s: a TLS or HTTP health "
                              "check from %s reaches this node, and only a real apiserver can "
                              "pass it",
                              balancer, address_host_text(checker).text)
                : text_format("the token did not come back through %s yet: a balancer needs time "
                              "to admit a backend, so try again with --wait 2m",
                              balancer);
    restate(&row->verdict, STATUS_UNKNOWN);
    lines_add(&row->verdict.unchecked, "%s", reason);
    lines_add_once(&report->notices, "%s", reason);
}

static void note_proxy_header(Row *row) {
    Verdict *verdict = &row->verdict;
    restate(verdict, STATUS_OK);
    verdict_set(verdict, CAUSE_PROXY_PROTOCOL_MISMATCH, PROVEN,
                "%s sends a PROXY header, which the apiserver does not accept", row->address);
    verdict->stage = STAGE_HEALTH;
    lines_add(&verdict->evidence, "the token came back behind a PROXY protocol header");
    lines_add(&verdict->next, "turn the PROXY protocol off for this backend");
}

static void revise(const Preflight *preflight, const Check *check, Row *row, Report *report) {
    const Challenge *challenge = check->challenge;
    Verdict *verdict = &row->verdict;
    bool failed = verdict->status == STATUS_FAILED, arrived = challenge->from.family;
    bool may_admit_later = !preflight->options->wait || responder_checker(preflight->responder);
    /* A balancer rightly sends some connections to its other backends. */
    if (failed && is_balancer(check->path) && arrived && verdict->stage == STAGE_HEALTH)
        restate(verdict, STATUS_OK);
    else if (failed && is_balancer(check->path) && !fails_regardless(verdict) && may_admit_later)
        leave_open(preflight, row, report);
    if (verdict->status != STATUS_OK)
        return;
    if (challenge->proxy_header)
        note_proxy_header(row);
    else
        lines_add(&verdict->evidence, "the token came back to this process, from %s",
                  address_host_text(&challenge->from).text);
}

void preflight_conclude(const Preflight *preflight, Report *report) {
    FOREACH (check, &preflight->checks) {
        AUTO_FREE char *target = url_text(&check->path->url);
        FOREACH (row, &report->rows)
            if (text_equal(row->target, target) && text_equal(row->origin, check->path->origin))
                revise(preflight, check, row, report);
    }
    report_conclude(report);
}
