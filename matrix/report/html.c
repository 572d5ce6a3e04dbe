/* The report as a page: findings first, then the paths, each of which opens into its evidence. */
#include "matrix/report/html.h"

#include "matrix/fetch.h"

/* A browser lays out a page of this size at once. JSON has the rest. */
enum {
    MOST_FINDINGS = 200,
    MOST_CONSEQUENCES = 12,
    MOST_ROWS = 2000,
};

static void print_text(FILE *out, const char *text) {
    AUTO_FREE char *visible = text ? text_escape(text, strlen(text)) : xstrdup("");
    for (const char *at = visible; *at; at++) {
        size_t plain = strcspn(at, "<>&\"'");
        fwrite(at, 1, plain, out);
        at += plain;
        if (!*at)
            break;
        fprintf(out, "&#%d;", *at);
    }
}

void html_print(FILE *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (const char *mark; (mark = strchr(format, '%'));) {
        fwrite(format, 1, (size_t)(mark - format), out);
        if ((format = text_after(mark, "%s")))
            print_text(out, va_arg(arguments, const char *));
        else if ((format = text_after(mark, "%zu")))
            fprintf(out, "%zu", va_arg(arguments, size_t));
        else
            abort();
    }
    fputs(format, out);
    va_end(arguments);
}

const char *html_class(Tint tint) {
    return tint == TINT_GOOD      ? "good"
           : tint == TINT_WARNING ? "warn"
           : tint == TINT_BAD     ? "bad"
                                  : "faint";
}

static void print_lines(FILE *out, const char *label, const Lines *lines) {
    if (lines->count)
        html_print(out, "<dt>%s</dt>", label);
    FOREACH (line, lines)
        html_print(out, "<dd>%s</dd>\n", *line);
}

static void print_fact(FILE *out, const char *label, const char *text) {
    if (text && *text)
        html_print(out, "<dt>%s</dt><dd>%s</dd>\n", label, text);
}

static void print_reasons(FILE *out, const Verdict *verdict) {
    print_lines(out, "Seen", &verdict->evidence);
    print_lines(out, "Ruled out", &verdict->ruled_out);
    print_lines(out, "Unchecked", &verdict->unchecked);
}

static void print_packets(FILE *out, const Row *row) {
    if (row->ladder.count)
        fputs("<dt>Packets</dt><dd><pre>", out);
    FOREACH (line, &row->ladder)
        html_print(out, "%s\n", *line);
    if (row->ladder.count)
        fputs("</pre></dd>\n", out);
    if (row->filter)
        html_print(out, "<dt>Wireshark</dt><dd><code>%s</code></dd>\n", row->filter);
}

static void print_next(FILE *out, const Verdict *verdict) {
    if (verdict->next.count)
        fputs("<dt>Next</dt>", out);
    FOREACH (step, &verdict->next)
        html_print(out, "<dd class=next>%s</dd>\n", *step);
}

static void begin_card(FILE *out, const char *kind, Status status, const char *title,
                       const Verdict *verdict) {
    Mark mark = status_mark(status);
    html_print(out, "<article class=\"%s %s\"><h3><span class=sign>%s</span> %s</h3>\n", kind,
               html_class(mark.tint), mark.sign, title);
    html_print(out, "<p class=tags><b>%s</b>",
               status == STATUS_OK && verdict->cause ? "harmless" : status_name(status));
    if (verdict->cause == CAUSE_UNKNOWN)
        fputs(" · cause unknown", out);
    else if (verdict->cause)
        html_print(out, " · <code>%s</code> · %s", cause_info(verdict->cause)->code,
                   confidence_name(verdict->confidence));
}

static void print_finding(FILE *out, const Report *report, const Finding *finding) {
    const Verdict *verdict = finding_verdict(report, finding);
    begin_card(out, "finding", finding->status, verdict->summary, verdict);
    html_print(out, " · %zu path%s</p>\n<dl>", finding->rows.count, plural(finding->rows.count));
    print_reasons(out, verdict);
    AUTO_CLEAR(lines_clear) Lines consequences =
        finding_consequences(report, finding, MOST_CONSEQUENCES);
    print_lines(out, "Also", &consequences);
    print_packets(out, &report->rows.items[*finding->rows.items]);
    print_next(out, verdict);
    fputs("</dl></article>\n", out);
}

static void print_timings(FILE *out, const Row *row) {
    AUTO_CLEAR(lines_clear) Lines parts = {};
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        if (row->entered & 1U << stage)
            lines_add(&parts, "%s %s", stage_name(stage), duration_text(row->timings[stage]).text);
    if (row->round_trip)
        lines_add(&parts, "round trip %s", duration_text(row->round_trip).text);
    if (row->retransmits)
        lines_add(&parts, "%u retransmission%s", row->retransmits, plural(row->retransmits));
    AUTO_FREE char *joined = lines_join(&parts, " · ");
    print_fact(out, "Timings", joined);
}

static TimeText milliseconds_text(const json_t *object, const char *name) {
    double time = json_number_value(json_object_get(object, name));
    return duration_text(time > 0 && time < MOST_MILLISECONDS ? (usec_t)(time * MILLISECOND) : 0);
}

/* What a watch has counted. */
static void print_figures(FILE *out, const Row *row) {
    const json_t *lost = json_object_get(row->details, "lost");
    if (!lost)
        return;
    html_print(out, "<dt>Watch</dt><dd>%zu of %zu probes lost", (size_t)json_integer_value(lost),
               (size_t)row->connections);
    if (json_is_number(json_object_get(row->details, "p50_ms")))
        html_print(out, " · p50 %s · p99 %s", milliseconds_text(row->details, "p50_ms").text,
                   milliseconds_text(row->details, "p99_ms").text);
    fputs("</dd>\n", out);
}

static void print_outage(FILE *out, const json_t *outage) {
    bool over = json_text(outage, "end");
    bool longer = !over || json_is_true(json_object_get(outage, "began_earlier")) ||
                  json_is_true(json_object_get(outage, "abandoned"));
    bool exceeds = json_is_true(json_object_get(outage, "exceeds_renew_deadline"));
    html_print(out,
               "<tr><td>%s<td>%s%s%s<small class=bad>%s</small><td class=name>%s<small>%s</small>"
               "<td class=name><code>%s</code><small>%s</small>\n",
               json_text(outage, "start"), longer ? "≥ " : "",
               milliseconds_text(outage, "duration_ms").text, over ? "" : ", not over",
               exceeds ? "! beyond a leader's renew deadline" : "", json_text(outage, "target"),
               json_text(outage, "address"), json_text(outage, "cause"),
               json_text(outage, "summary"));
}

static void print_outages(FILE *out, const json_t *outages) {
    if (!json_array_size(outages))
        return;
    fputs("<h2>Outages</h2>\n<div class=scroll><table><thead>"
          "<tr><th>Start<th>Length<th>To<th>Cause<tbody>\n",
          out);
    for (size_t i = 0; i < json_array_size(outages); i++)
        print_outage(out, json_array_get(outages, i));
    fputs("</table></div>\n", out);
}

void html_row(FILE *out, const Row *row) {
    const Verdict *verdict = &row->verdict;
    AUTO_FREE char *title = row_title(row, true);
    begin_card(out, "path", verdict->status, title, verdict);
    fputs("</p>\n<dl>", out);
    print_fact(out, "Verdict", verdict->summary);
    print_reasons(out, verdict);
    print_timings(out, row);
    print_figures(out, row);
    print_fact(out, "Target", row->target);
    print_fact(out, "Proxy", row->proxy);
    print_fact(out, "Behind", row->balancer);
    print_fact(out, "Client", row->component);
    print_fact(out, "Origin", row->origin);
    if (row->certificate_expiry)
        html_print(out, "<dt>Certificate</dt><dd>valid until %s</dd>\n",
                   time_text(row->certificate_expiry).text);
    print_packets(out, row);
    print_next(out, verdict);
    fputs("</dl></article>\n", out);
}

void html_begin_panel(FILE *out, const char *prefix, size_t number, const char *title) {
    html_print(out,
               "<aside id=%s%zu tabindex=-1><header><b>%s</b><a href=#close>Close</a></header>\n",
               prefix, number, title);
}

void html_end_panel(FILE *out) {
    fputs("</aside>\n", out);
}

static void print_tally(FILE *out, const Report *report) {
    size_t counts[STATUS_COUNT] = {};
    FOREACH (row, &report->rows)
        counts[row->verdict.status]++;
    fputs("<p class=tally>", out);
    for (Status status = STATUS_COUNT; status-- > 0;)
        if (counts[status])
            html_print(out, "<span class=%s>%s %zu %s</span> ",
                       html_class(status_mark(status).tint), status_mark(status).sign,
                       counts[status], status_name(status));
    fputs("</p>\n", out);
}

static void print_findings(FILE *out, const Report *report) {
    size_t count = report->findings.count;
    fputs("<h2>Findings</h2>\n", out);
    if (!count)
        fputs("<p>None.</p>\n", out);
    for (size_t i = 0; i < count && i < MOST_FINDINGS; i++)
        print_finding(out, report, &report->findings.items[i]);
    if (count > MOST_FINDINGS)
        html_print(out, "<p>%zu more findings are in <code>-o json</code>.</p>\n",
                   count - MOST_FINDINGS);
}

static void begin_page(FILE *out, const char *heading, usec_t time) {
    html_print(out,
               "<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8>\n"
               "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
               "style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'\">\n"
               "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
               "<link rel=icon href=data:,>\n<title>whyconn: %s</title>\n<style>\n",
               heading);
    fputs(html_style, out);
    html_print(out,
               "</style></head>\n<body><main>\n<p class=faint>whyconn " WHYCONN_VERSION
               " · %s</p>\n<h1>%s</h1>\n",
               time_text(time).text, heading);
}

void html_begin(FILE *out, const Report *report) {
    AUTO_FREE char *heading = report_heading(report);
    begin_page(out, heading, report->time);
    print_tally(out, report);
    print_findings(out, report);
    if (report->notices.count)
        fputs("<h2>Notices</h2>\n", out);
    FOREACH (notice, &report->notices)
        html_print(out, "<p class=notice>%s</p>\n", *notice);
}

void html_end(FILE *out) {
    fputs("</main></body></html>\n", out);
}

/* The rows that a table has room for: the worse ones first, each kind in the report's order. */
typedef struct Selection {
    ARRAY(const Row *) rows;
    size_t left_out;
    bool proxies;
} Selection;

static void selection_clear(Selection *selection) {
    ARRAY_CLEAR(&selection->rows);
}

static Selection select_rows(const Report *report, bool observed) {
    Selection selection = {};
    for (Status status = STATUS_COUNT; status-- > 0;)
        FOREACH (row, &report->rows) {
            if (row->verdict.status != status || (row->kind == KIND_OBSERVED) != observed)
                continue;
            selection.proxies = selection.proxies || row->proxy;
            if (selection.rows.count < MOST_ROWS)
                ARRAY_PUSH(&selection.rows, row);
            else
                selection.left_out++;
        }
    return selection;
}

static void print_probed(FILE *out, const Row *row, bool proxies) {
    AUTO_FREE char *destination = row_destination(row);
    bool named = row->kind == KIND_CUSTOM;
    html_print(out, "<td class=name>%s<td class=name>%s",
               named ? row->target : kind_name(row->kind), named ? row->address : destination);
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        Mark mark = stage_mark(row, stage);
        bool timed = *mark.sign && row->entered & 1U << stage;
        if (stage != STAGE_PROXY || proxies)
            html_print(out, "<td><span class=%s>%s</span> %s", html_class(mark.tint), mark.sign,
                       timed ? duration_text(row->timings[stage]).text : "");
    }
}

static void print_observed(FILE *out, const Row *row) {
    AUTO_FREE char *destination = row_destination(row);
    html_print(out, "<td class=name>%s<td class=name>%s<td>%zu<td>%s<td>%s", row->from, destination,
               (size_t)row->connections, row->first ? time_text(row->first).text : "",
               row->last ? time_text(row->last).text : "");
}

static void print_headings(FILE *out, bool observed, bool proxies) {
    html_print(out, "<h2>%s</h2>\n<p class=faint>A result opens into its evidence.</p>\n",
               observed ? "Observed connections" : "Paths");
    fputs("<div class=scroll><table><thead><tr>", out);
    if (observed)
        fputs("<th>From<th>To<th>Count<th>First<th>Last", out);
    else
        fprintf(out, "<th>Path<th>To<th>DNS<th>TCP%s<th>TLS<th>Health", proxies ? "<th>Proxy" : "");
    fputs("<th>Result<tbody>\n", out);
}

static void print_table(FILE *out, const Report *report, bool observed) {
    AUTO_CLEAR(selection_clear) Selection selection = select_rows(report, observed);
    if (!selection.rows.count)
        return;
    print_headings(out, observed, selection.proxies);
    FOREACH (row, &selection.rows) {
        AUTO_FREE char *result = row_result(*row);
        Mark mark = status_mark((*row)->verdict.status);
        fputs("<tr>", out);
        if (observed)
            print_observed(out, *row);
        else
            print_probed(out, *row, selection.proxies);
        html_print(out, "<td class=name><a class=%s href=#p%zu>%s %s</a>\n", html_class(mark.tint),
                   (size_t)(*row - report->rows.items), mark.sign, result);
    }
    fputs("</table></div>\n", out);
    if (selection.left_out)
        html_print(out, "<p>%zu more are in <code>-o json</code>.</p>\n", selection.left_out);
    FOREACH (row, &selection.rows) {
        html_begin_panel(out, "p", (size_t)(*row - report->rows.items), "Evidence");
        html_row(out, *row);
        html_end_panel(out);
    }
}

void render_html(FILE *out, const Report *report) {
    html_begin(out, report);
    print_table(out, report, true);
    print_table(out, report, false);
    print_outages(out, json_object_get(report->details, "outages"));
    html_end(out);
}

void html_cause(FILE *out, const CauseInfo *info) {
    begin_page(out, info->code, clock_wall());
    fputs("<dl>", out);
    print_fact(out, "Meaning", info->meaning);
    print_fact(out, "What to do", info->remedy);
    print_fact(out, "Status", status_name(info->status));
    fputs("</dl>\n", out);
    html_end(out);
}
