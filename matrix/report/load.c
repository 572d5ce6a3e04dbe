#include "matrix/report/load.h"

#include "matrix/logs/stamp.h"

#include <limits.h>

constexpr double MOST_COUNT = 1e15;

/* Inlined with a literal, this is a few instructions. */
static inline bool is(const Scan *scan, const char *name) {
    return memcmp(scan->name, name, strlen(name) + 1) == 0;
}

static void read_text(Scan *scan, char **text) {
    free(*text);
    *text = scan_text(scan);
}

static void read_lines(Scan *scan, Lines *lines) {
    if (scan_null(scan))
        return;
    for (scan_open(scan, '['); scan_item(scan);) {
        char *line = scan_text(scan);
        if (line)
            ARRAY_PUSH(lines, line);
    }
}

static usec_t read_duration(Scan *scan) {
    return (usec_t)(scan_number(scan, MOST_MILLISECONDS) * MILLISECOND + 0.5);
}

static usec_t read_time(Scan *scan) {
    AUTO_FREE char *text = scan_text(scan);
    Stamp stamp = {};
    const char *rest = text ? stamp_read_date(text, &stamp) : "";
    if (!rest || *rest || (text && stamp.kind != STAMP_EXACT))
        scan_reject(scan, "\"%s\" is not a time such as 2027-01-04T12:00:00Z", scan->name);
    return stamp.time;
}

static void read_detail(Scan *scan, json_t **details) {
    json_t *value = scan_value(scan);
    if (!*details)
        *details = json_object();
    json_object_set_new(*details, scan->name, value);
}

/* STAGE_COUNT if there is none of that name. */
static Stage stage_called(const char *name) {
    Stage stage = 0;
    while (stage < STAGE_COUNT && !text_equal(name, stage_name(stage)))
        stage++;
    return stage;
}

static Stage read_stage(Scan *scan) {
    AUTO_FREE char *name = scan_text(scan);
    return stage_called(name);
}

static Status read_status(Scan *scan) {
    AUTO_FREE char *name = scan_text(scan);
    for (Status status = 0; status < STATUS_COUNT; status++)
        if (text_equal(name, status_name(status)))
            return status;
    scan_reject(scan, "a status is one of ok, degraded, failed, skipped and unknown");
    return STATUS_UNKNOWN;
}

static Cause read_cause(Scan *scan) {
    AUTO_FREE char *code = scan_text(scan);
    Cause cause = code ? cause_find(code) : CAUSE_NONE;
    return code && !cause ? CAUSE_UNKNOWN : cause;
}

static bool read_is(Scan *scan, const char *word) {
    AUTO_FREE char *text = scan_text(scan);
    return text_equal(text, word);
}

static PathKind read_kind(Scan *scan) {
    AUTO_FREE char *name = scan_text(scan);
    PathKind kind = KIND_CUSTOM;
    kind_parse(name, &kind);
    return kind;
}

static Service read_service(Scan *scan) {
    AUTO_FREE char *name = scan_text(scan);
    return service_called(name);
}

static void read_timings(Scan *scan, Row *row) {
    for (scan_open(scan, '{'); scan_member(scan);) {
        Stage stage = stage_called(scan->name);
        usec_t time = read_duration(scan);
        if (stage < STAGE_COUNT) {
            row->entered |= 1U << stage;
            row->timings[stage] = time;
        }
    }
}

/* Each of these reads the present member and returns true, if it is one of its own. */

static bool read_reasons(Scan *scan, Verdict *verdict) {
    Lines *lines = is(scan, "evidence")    ? &verdict->evidence
                   : is(scan, "ruled_out") ? &verdict->ruled_out
                   : is(scan, "unchecked") ? &verdict->unchecked
                   : is(scan, "next")      ? &verdict->next
                                           : nullptr;
    if (lines)
        read_lines(scan, lines);
    return lines;
}

static bool read_verdict(Scan *scan, Verdict *verdict) {
    if (is(scan, "status"))
        verdict->status = read_status(scan);
    else if (is(scan, "stage"))
        verdict->stage = read_stage(scan) % STAGE_COUNT;
    else if (is(scan, "cause"))
        verdict->cause = read_cause(scan);
    else if (is(scan, "confidence"))
        verdict->confidence = read_is(scan, confidence_name(PROVEN)) ? PROVEN : LIKELY;
    else if (is(scan, "summary"))
        read_text(scan, &verdict->summary);
    else if (is(scan, "subject"))
        read_text(scan, &verdict->subject);
    else if (is(scan, "blames"))
        verdict->blames = read_service(scan);
    else
        return read_reasons(scan, verdict);
    return true;
}

static bool read_names(Scan *scan, Row *row) {
    char **text = is(scan, "from")        ? &row->from
                  : is(scan, "to")        ? &row->to
                  : is(scan, "target")    ? &row->target
                  : is(scan, "address")   ? &row->address
                  : is(scan, "source")    ? &row->source
                  : is(scan, "component") ? &row->component
                  : is(scan, "origin")    ? &row->origin
                  : is(scan, "proxy")     ? &row->proxy
                  : is(scan, "behind")    ? &row->balancer
                  : is(scan, "filter")    ? &row->filter
                                          : nullptr;
    if (text)
        read_text(scan, text);
    return text;
}

static bool read_measurements(Scan *scan, Row *row) {
    if (is(scan, "connections"))
        row->connections = (uint64_t)scan_number(scan, MOST_COUNT);
    else if (is(scan, "timings_ms"))
        read_timings(scan, row);
    else if (is(scan, "round_trip_ms"))
        row->round_trip = read_duration(scan);
    else if (is(scan, "server_ms"))
        read_duration(scan); /* it follows from the others */
    else if (is(scan, "retransmissions"))
        row->retransmits = (unsigned)scan_number(scan, UINT_MAX);
    else if (is(scan, "certificate_expiry"))
        row->certificate_expiry = read_time(scan);
    else if (is(scan, "first"))
        row->first = read_time(scan);
    else if (is(scan, "last"))
        row->last = read_time(scan);
    else if (is(scan, "packets"))
        read_lines(scan, &row->ladder);
    else
        return false;
    return true;
}

/* Gives the row what the renderers rely on. */
static void complete_row(Scan *scan, Row *row) {
    Verdict *verdict = &row->verdict;
    if (row->kind == KIND_COUNT || verdict->status == STATUS_COUNT || !row->target)
        scan_reject(scan, "a path lacks its \"kind\", \"target\" or \"status\"");
    if (!row->from)
        row->from = xstrdup("");
    if (!row->origin)
        row->origin = xstrdup("");
    if (!verdict->cause && verdict->status >= STATUS_DEGRADED)
        verdict->cause = CAUSE_UNKNOWN;
    if (verdict->cause && !(verdict->summary && *verdict->summary))
        text_set(&verdict->summary, "The path to %s: %s", row->target ? row->target : "",
                 cause_info(verdict->cause)->code);
}

static void read_row(Scan *scan, Row *row) {
    Stage unfinished = STAGE_COUNT;
    *row = (Row){.kind = KIND_COUNT, .verdict.status = STATUS_COUNT};
    for (scan_open(scan, '{'); scan_member(scan);)
        if (is(scan, "kind"))
            row->kind = read_kind(scan);
        else if (is(scan, "service"))
            row->service = read_service(scan);
        else if (is(scan, "network"))
            row->pod_network = read_is(scan, "pod");
        else if (is(scan, "unfinished"))
            unfinished = read_stage(scan);
        else if (!read_names(scan, row) && !read_verdict(scan, &row->verdict) &&
                 !read_measurements(scan, row))
            read_detail(scan, &row->details);
    row->passed = row->entered & ~(1U << unfinished);
    complete_row(scan, row);
}

/* All else that a finding says is in its rows. */
static void read_finding(Scan *scan, Finding *finding) {
    AUTO_CLEAR(verdict_clear) Verdict repeated = {};
    for (scan_open(scan, '{'); scan_member(scan);)
        if (is(scan, "paths"))
            for (scan_open(scan, '['); scan_item(scan);)
                ARRAY_PUSH(&finding->rows, (size_t)scan_number(scan, UINT_MAX));
        else if (!read_verdict(scan, &repeated))
            json_decref(scan_value(scan));
}

static bool findings_fit(Report *report) {
    FOREACH (finding, &report->findings) {
        FOREACH (index, &finding->rows) {
            if (*index >= report->rows.count || !report->rows.items[*index].verdict.cause)
                return false;
            Status status = report->rows.items[*index].verdict.status;
            finding->status = status > finding->status ? status : finding->status;
        }
        if (!finding->rows.count)
            return false;
    }
    return true;
}

static bool read_head(Scan *scan, Report *report) {
    if (is(scan, "node"))
        read_text(scan, &report->node);
    else if (is(scan, "role"))
        read_text(scan, &report->role);
    else if (is(scan, "time"))
        report->time = read_time(scan);
    else if (is(scan, "duration_ms"))
        report->duration = read_duration(scan);
    else if (is(scan, "interrupted"))
        report->interrupted = scan_boolean(scan);
    else if (is(scan, "notices"))
        read_lines(scan, &report->notices);
    else
        return false;
    return true;
}

static bool read_version(Scan *scan) {
    unsigned version = (unsigned)scan_number(scan, UINT_MAX);
    if (version != REPORT_VERSION)
        scan_reject(scan, "the report has format version %u, and this whyconn reads version %u",
                    version, REPORT_VERSION);
    return true;
}

void report_scan(Scan *scan, Report *report) {
    bool versioned = false, listed = false;
    if (scan_peek(scan) != '{')
        scan_reject(scan, "not a whyconn report, which is JSON in UTF-8: save one with -o json");
    for (scan_open(scan, '{'); scan_member(scan);)
        if (is(scan, "schema")) {
            versioned = read_version(scan);
        } else if (is(scan, "paths")) {
            listed = true;
            for (scan_open(scan, '['); scan_item(scan);)
                read_row(scan, ARRAY_ADD(&report->rows));
        } else if (is(scan, "findings")) {
            for (scan_open(scan, '['); scan_item(scan);)
                read_finding(scan, ARRAY_ADD(&report->findings));
        } else if (!read_head(scan, report)) {
            read_detail(scan, &report->details);
        }
    if (!versioned || !listed || !report->node)
        scan_reject(scan, "not a whyconn report: it lacks \"schema\", \"node\" or \"paths\"");
    if (*scan->problem)
        report_clear(report);
    /* Someone has filtered the paths, as with jq. */
    else if (!findings_fit(report))
        report_conclude(report);
}

int report_load(const char *json, size_t size, const char *name, Report *report, Error *error) {
    Scan scan = scan_begin(json, size);
    report_scan(&scan, report);
    scan_peek(&scan);
    if (scan.at != scan.end)
        scan_reject(&scan, "something follows the report");
    if (*scan.problem)
        report_clear(report);
    return scan_result(&scan, name, error);
}
