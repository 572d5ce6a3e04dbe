#include "prober/diagnose/rules.h"

static Rule *const rules[] = {
    rule_firewall,    rule_host,     rule_firewall_suspect, rule_wire,
    rule_experiments, rule_connect,  rule_tunnel,           rule_certificates,
    rule_handshake,   rule_service,  rule_answer,           rule_service_degraded,
    rule_degraded,    rule_expiring,
};

static Remark *const remarks[] = {
    remark_proxy, remark_intermittent, remark_wire,    remark_experiments,
    remark_host,  remark_firewall,     remark_service, remark_exchange,
};

/* An answer tells more than silence, since ICMP errors are rate-limited. */
static int telling(const Attempt *attempt) {
    if (attempt_failed(attempt))
        return attempt->ending == ENDING_TIMEOUT ? 3 : 4;
    return attempt_works(attempt) ? 2 : attempt->ending == ENDING_TROUBLE;
}

static Case open_case(const Path *path, const Evidence *evidence, const Node *node) {
    Case c = {.path = path, .evidence = evidence, .node = node};
    c.peer = address_text(&evidence->peer);
    c.host = address_host_text(&evidence->peer);
    FOREACH (attempt, &evidence->attempts) {
        c.done += attempt_works(attempt);
        c.failed += attempt_failed(attempt);
        if (!c.attempt || telling(attempt) > telling(c.attempt))
            c.attempt = attempt;
    }
    return c;
}

static void leave_open(const Case *c, Verdict *verdict) {
    verdict->status = STATUS_UNKNOWN;
    if (c->attempt && c->attempt->ending == ENDING_TROUBLE)
        lines_add(&verdict->unchecked, "whyconn could not make the attempt: %s",
                  c->attempt->detail);
    else
        lines_add(&verdict->unchecked, "the observation ended in the %s stage",
                  stage_name(verdict->stage));
}

static void admit_ignorance(const Case *c, Verdict *verdict) {
    const Attempt *attempt = c->attempt;
    verdict_set(verdict, CAUSE_UNKNOWN, LIKELY, "The connection to %s fails in the %s stage",
                c->peer.text, stage_name(attempt->stage));
    if (attempt->ending == ENDING_TIMEOUT)
        lines_add(&verdict->evidence, "no answer in %s",
                  duration_text(attempt->times[attempt->stage]).text);
    else if (attempt->ending == ENDING_ICMP)
        lines_add(&verdict->evidence, "%s sent ICMP %s (type %u, code %u)",
                  address_text(&attempt->icmp.sender).text, icmp_name(&attempt->icmp),
                  attempt->icmp.type, attempt->icmp.code);
    else if (attempt->error)
        lines_add(&verdict->evidence, "the kernel reports: %s", strerror(attempt->error));
    if (attempt->detail)
        lines_add(&verdict->evidence, "%s", attempt->detail);
    if (attempt->tcp.unacknowledged)
        lines_add(&verdict->evidence, "%zu of the %zu bytes sent were never acknowledged",
                  attempt->tcp.unacknowledged, attempt->tcp.sent);
    lines_add(&verdict->next, "record the packets at both ends, and compare them with: "
                              "whyconn analyze CLIENT.pcap SERVER.pcap");
}

static bool apply_rules(const Case *c, Verdict *verdict) {
    FOREACH_STATIC (rule, rules)
        if ((*rule)(c, verdict))
            return true;
    return false;
}

static void judge_attempts(const Case *c, Verdict *verdict) {
    bool complete = c->done || c->failed;
    /* Packets can show a fault in a connection whose end they do not show. */
    if ((complete || c->path->kind == KIND_OBSERVED) && apply_rules(c, verdict))
        return;
    if (!complete)
        leave_open(c, verdict);
    else if (c->failed)
        admit_ignorance(c, verdict);
}

Verdict judge(const Path *path, const Evidence *evidence, const Node *node) {
    Case c = open_case(path, evidence, node);
    Verdict verdict = {.status = STATUS_OK, .stage = c.attempt ? c.attempt->stage : STAGE_DNS};
    bool only_looked_up = path->kind == KIND_POD_DNS && evidence->dns.outcome == DNS_FOUND;
    if (!rule_dns(&c, &verdict) && !only_looked_up)
        judge_attempts(&c, &verdict);
    if (c.attempt) {
        FOREACH_STATIC (remark, remarks)
            (*remark)(&c, &verdict);
    } else {
        remark_proxy(&c, &verdict);
    }
    remark_dns(&c, &verdict);
    lines_merge(&verdict.unchecked, &path->unchecked);
    if (verdict.cause && !verdict.subject)
        verdict.subject = xstrdup(c.peer.text);
    if (path->optional && verdict.status == STATUS_FAILED)
        verdict.status = STATUS_DEGRADED;
    return verdict;
}

const char *service_log_command(Service service) {
    switch (service) {
    case SERVICE_APISERVER:
        return "crictl logs $(crictl ps -aq --latest --name kube-apiserver)";
    case SERVICE_ETCD:
    case SERVICE_ETCD_PEER:
        return "crictl logs $(crictl ps -aq --latest --name etcd)";
    case SERVICE_KUBELET:
        return "journalctl -u kubelet -n 50";
    default:
        return nullptr;
    }
}

void suggest_server_log(const Case *c, Verdict *verdict) {
    const char *command = service_log_command(c->path->service);
    lines_add_once(&verdict->next, "read the log of %s on %s%s%s", service_title(c->path->service),
                   c->host.text, command ? ": " : "", command ? command : "");
}
