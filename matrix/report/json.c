/* The report as JSON; docs/report.schema.json describes it. */
#include "matrix/report/render.h"

enum {
    /* Enough digits for microseconds in a day, and too few to show binary fractions. */
    DUMP_FLAGS = JSON_REAL_PRECISION(12) | JSON_ENCODE_ANY,
};

json_t *text_json(const char *text) {
    if (!text)
        return json_null();
    AUTO_FREE char *escaped = text_escape(text, strlen(text));
    return json_string_nocheck(escaped);
}

json_t *lines_json(const Lines *lines) {
    json_t *array = json_array();
    FOREACH (line, lines)
        json_array_append_new(array, text_json(*line));
    return array;
}

json_t *milliseconds_json(usec_t duration) {
    return json_real(duration > 0 ? (double)duration / MILLISECOND : 0);
}

static void set(json_t *object, const char *name, json_t *value) {
    json_object_set_new_nocheck(object, name, value);
}

static void set_if_given(json_t *object, const char *name, const char *text) {
    if (text)
        set(object, name, text_json(text));
}

static void set_time_if_given(json_t *object, const char *name, usec_t wall) {
    if (wall)
        set(object, name, json_string(time_text(wall).text));
}

static void set_cause(json_t *object, const Verdict *verdict) {
    set(object, "cause", text_json(cause_info(verdict->cause)->code));
    set(object, "confidence",
        text_json(verdict->cause ? confidence_name(verdict->confidence) : NULL));
    set_if_given(object, "summary", verdict->summary);
}

static void set_reasons(json_t *object, const Verdict *verdict) {
    set(object, "evidence", lines_json(&verdict->evidence));
    set(object, "ruled_out", lines_json(&verdict->ruled_out));
    set(object, "unchecked", lines_json(&verdict->unchecked));
}

static void set_measurements(json_t *object, const Row *row) {
    set(object, "connections", json_integer((json_int_t)row->connections));
    json_t *timings = json_object();
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        if (row->entered & 1U << stage)
            set(timings, stage_name(stage), milliseconds_json(row->timings[stage]));
    set(object, "timings_ms", timings);
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        if (row->entered & ~row->passed & 1U << stage)
            set(object, "unfinished", json_string(stage_name(stage)));
    if (row->round_trip)
        set(object, "round_trip_ms", milliseconds_json(row->round_trip));
    if (row->retransmits)
        set(object, "retransmissions", json_integer(row->retransmits));
    set_time_if_given(object, "certificate_expiry", row->certificate_expiry);
    set_time_if_given(object, "first", row->first);
    set_time_if_given(object, "last", row->last);
}

json_t *row_json(const Row *row) {
    const Verdict *verdict = &row->verdict;
    json_t *object = json_object();
    set(object, "kind", json_string(kind_name(row->kind)));
    set(object, "from", text_json(row->from));
    set_if_given(object, "source", row->source);
    set_if_given(object, "component", row->component);
    set_if_given(object, "to", row->to);
    set_if_given(object, "service", service_name(row->service));
    set(object, "target", text_json(row->target));
    set(object, "address", text_json(row->address));
    set_if_given(object, "proxy", row->proxy);
    set_if_given(object, "behind", row->balancer);
    set(object, "origin", text_json(row->origin));
    set(object, "status", json_string(status_name(verdict->status)));
    bool stopped = verdict->status > STATUS_OK;
    set(object, "stage", text_json(stopped ? stage_name(verdict->stage) : NULL));
    set_cause(object, verdict);
    set_measurements(object, row);
    set_reasons(object, verdict);
    if (verdict->next.count)
        set(object, "next", lines_json(&verdict->next));
    set_if_given(object, "subject", verdict->subject);
    set_if_given(object, "blames", service_name(verdict->blames));
    set_if_given(object, "filter", row->filter);
    if (row->ladder.count)
        set(object, "packets", lines_json(&row->ladder));
    if (row->details)
        json_object_update(object, row->details);
    return object;
}

json_t *finding_json(const Report *report, const Finding *finding) {
    const Verdict *verdict = finding_verdict(report, finding);
    json_t *object = json_object(), *paths = json_array();
    set_cause(object, verdict);
    set(object, "status", json_string(status_name(finding->status)));
    set_if_given(object, "scope", finding->scope);
    FOREACH (index, &finding->rows)
        json_array_append_new(paths, json_integer((json_int_t)*index));
    set(object, "paths", paths);
    set_reasons(object, verdict);
    set(object, "next", lines_json(&verdict->next));
    return object;
}

static json_t *head_json(const Report *report) {
    json_t *object = json_object();
    set(object, "schema", json_integer(REPORT_VERSION));
    set(object, "node", text_json(report->node ? report->node : ""));
    set(object, "role", text_json(report->role));
    set(object, "time", json_string(time_text(report->time).text));
    set(object, "duration_ms", milliseconds_json(report->duration));
    set(object, "interrupted", json_boolean(report->interrupted));
    set(object, "notices", lines_json(&report->notices));
    if (report->details)
        json_object_update(object, report->details);
    return object;
}

void json_print(FILE *out, json_t *value) {
    char *text = must(json_dumps(value, DUMP_FLAGS));
    fputs(text, out);
    free(text);
    json_decref(value);
}

/* One path or finding at a time, a line each, so that a large report is never in memory twice. */
void render_json(FILE *out, const Report *report) {
    AUTO(json_decref) json_t *head = head_json(report);
    const char *name;
    json_t *value;
    fputs("{\n", out);
    json_object_foreach(head, name, value) {
        fprintf(out, "  \"%s\": ", name);
        json_print(out, json_incref(value));
        fputs(",\n", out);
    }
    fputs("  \"paths\": [", out);
    FOREACH (row, &report->rows) {
        fputs(row == report->rows.items ? "\n    " : ",\n    ", out);
        json_print(out, row_json(row));
    }
    fputs("\n  ],\n  \"findings\": [", out);
    FOREACH (finding, &report->findings) {
        fputs(finding == report->findings.items ? "\n    " : ",\n    ", out);
        json_print(out, finding_json(report, finding));
    }
    fputs("\n  ]\n}\n", out);
}
