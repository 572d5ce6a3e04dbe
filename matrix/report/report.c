#include "matrix/report/report.h"

/* The quickest attempt that works shows the path best: whyconn's own load only adds time. */
static const Attempt *attempt_to_show(const Evidence *evidence) {
    const Attempt *shown = nullptr;
    usec_t best = 0;
    FOREACH (attempt, &evidence->attempts) {
        usec_t total = 0;
        for (Stage stage = 0; stage < STAGE_COUNT; stage++)
            total += attempt->times[stage];
        if (attempt_failed(attempt))
            return attempt;
        if (!shown || (attempt_works(attempt) && (total < best || !attempt_works(shown)))) {
            shown = attempt;
            best = total;
        }
    }
    return shown;
}

static void add_measurements(Row *row, const Evidence *evidence) {
    if (evidence->peer.family)
        row->address = xstrdup(address_text(&evidence->peer).text);
    FOREACH (attempt, &evidence->attempts) {
        row->connections += attempt->entered != 0 || row->kind == KIND_OBSERVED;
        row->retransmits += attempt->tcp.syn_retransmits + attempt->tcp.retransmits;
    }
    const Attempt *attempt = attempt_to_show(evidence);
    if (attempt) {
        memcpy(row->timings, attempt->times, sizeof row->timings);
        row->entered = row->passed = attempt->entered;
        if (attempt->ending != ENDING_DONE)
            row->passed &= ~(1U << attempt->stage);
        if (attempt->local.family && !address_is_wildcard(&attempt->local))
            row->source = xstrdup(address_host_text(&attempt->local).text);
        row->round_trip = attempt->tcp.round_trip;
        row->certificate_expiry = attempt->tls.server ? attempt->tls.server->not_after : 0;
    }
    if (evidence->dns.outcome != DNS_UNUSED) {
        row->entered |= 1U << STAGE_DNS;
        row->passed |= evidence->dns.outcome == DNS_FOUND ? 1U << STAGE_DNS : 0;
        row->timings[STAGE_DNS] = evidence->dns.time;
    }
}

Row *report_add(Report *report, const Path *path, const Evidence *evidence, Verdict verdict) {
    Row *row = ARRAY_ADD(&report->rows);
    *row = (Row){
        .kind = path->kind,
        .service = path->service,
        .from = xstrdup(report->node ? report->node : ""),
        .target = path->url.host ? url_text(&path->url) : xstrdup(""),
        .origin = xstrdup(path->origin ? path->origin : ""),
        .component = xstrdup(path->component),
        .proxy = proxy_used(&path->proxy) ? url_text(&path->proxy.url) : nullptr,
        .balancer = xstrdup(path->balancer),
        .verdict = verdict,
    };
    if (evidence)
        add_measurements(row, evidence);
    return row;
}

char *row_endpoint(const Row *row) {
    const char *scheme_end = strstr(row->target, "://");
    const char *start = scheme_end ? scheme_end + strlen("://") : row->target;
    return xstrndup(start, strcspn(start, "/"));
}

static const char *const service_names[] = {
    [SERVICE_APISERVER] = "apiserver",
    [SERVICE_ETCD] = "etcd",
    [SERVICE_ETCD_PEER] = "etcd-peer",
    [SERVICE_KUBELET] = "kubelet",
};

const char *service_name(Service service) {
    return service < COUNT_OF(service_names) ? service_names[service] : nullptr;
}

Service service_called(const char *name) {
    FOREACH_STATIC (known, service_names)
        if (text_equal(*known, name))
            return (Service)(known - service_names);
    return SERVICE_OTHER;
}

Status report_status(const Report *report) {
    Status worst = STATUS_SKIPPED;
    FOREACH (row, &report->rows)
        if (row->verdict.status > worst)
            worst = row->verdict.status;
    return worst;
}

#define TEXTS_OF(row)                                                                              \
    {&(row)->from,  &(row)->target,   &(row)->origin, &(row)->address, &(row)->component,          \
     &(row)->proxy, &(row)->balancer, &(row)->filter, &(row)->source,  &(row)->to}

Row row_copy(const Row *row) {
    Row copy = *row;
    char **texts[] = TEXTS_OF(&copy);
    FOREACH_STATIC (text, texts)
        **text = xstrdup(**text);
    copy.verdict = verdict_copy(&row->verdict);
    copy.ladder = lines_copy(&row->ladder);
    copy.details = json_copy(row->details);
    return copy;
}

void row_clear(Row *row) {
    char **texts[] = TEXTS_OF(row);
    FOREACH_STATIC (text, texts)
        free(**text);
    verdict_clear(&row->verdict);
    lines_clear(&row->ladder);
    json_decref(row->details);
    *row = (Row){};
}

void report_clear_findings(Report *report) {
    FOREACH (finding, &report->findings) {
        ARRAY_CLEAR(&finding->rows);
        if (finding->verdict)
            verdict_clear(finding->verdict);
        free(finding->verdict);
    }
    ARRAY_CLEAR(&report->findings);
}

void report_clear(Report *report) {
    FOREACH (row, &report->rows)
        row_clear(row);
    ARRAY_CLEAR(&report->rows);
    report_clear_findings(report);
    lines_clear(&report->notices);
    json_decref(report->details);
    free(report->node);
    free(report->role);
    *report = (Report){};
}
