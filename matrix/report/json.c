/* The report as JSON; docs/report.schema.json describes it. Paths and findings are written straight
 * as text, since a tree for each of a matrix's 100,000 paths would take seconds. */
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

void json_print(FILE *out, json_t *value) {
    char *text = must(json_dumps(value, DUMP_FLAGS));
    fputs(text, out);
    free(text);
    json_decref(value);
}

/* An object that is being written. */
typedef struct Writer {
    FILE *out;
    json_t *details;     /* further members, which replace those of the same name; may be null */
    const char *before;  /* what precedes the next member */
    const char *between; /* what will precede the later ones */
} Writer;

static void write_text(FILE *out, const char *text) {
    const char *at = text;
    while (at && *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\')
        at++;
    if (at && *at) {
        json_print(out, text_json(text));
    } else if (at) {
        putc_unlocked('"', out);
        fwrite_unlocked(text, 1, (size_t)(at - text), out);
        putc_unlocked('"', out);
    } else {
        fputs_unlocked("null", out);
    }
}

static void write_name(Writer *writer, const char *name) {
    fputs_unlocked(writer->before, writer->out);
    write_text(writer->out, name);
    fputs_unlocked(": ", writer->out);
    writer->before = writer->between;
}

static bool begin(Writer *writer, const char *name) {
    if (json_object_get(writer->details, name))
        return false;
    write_name(writer, name);
    return true;
}

static void put_text(Writer *writer, const char *name, const char *text) {
    if (begin(writer, name))
        write_text(writer->out, text);
}

static void put_if_given(Writer *writer, const char *name, const char *text) {
    if (text)
        put_text(writer, name, text);
}

static void put_time_if_given(Writer *writer, const char *name, usec_t wall) {
    if (wall)
        put_text(writer, name, time_text(wall).text);
}

static void put_count(Writer *writer, const char *name, uint64_t count) {
    if (begin(writer, name))
        fprintf(writer->out, "%llu", (unsigned long long)count);
}

static void put_duration(Writer *writer, const char *name, usec_t duration) {
    long long time = duration > 0 ? duration : 0;
    if (begin(writer, name))
        fprintf(writer->out, "%lld.%03lld", time / MILLISECOND, time % MILLISECOND);
}

static void put_lines(Writer *writer, const char *name, const Lines *lines) {
    if (!begin(writer, name))
        return;
    putc_unlocked('[', writer->out);
    FOREACH (line, lines) {
        fputs_unlocked(line == lines->items ? "" : ", ", writer->out);
        write_text(writer->out, *line);
    }
    putc_unlocked(']', writer->out);
}

static void put_details(Writer *writer) {
    const char *name;
    json_t *value;
    json_object_foreach (writer->details, name, value) {
        write_name(writer, name);
        json_print(writer->out, json_incref(value));
    }
}

static Writer open_object(FILE *out, json_t *details) {
    putc_unlocked('{', out);
    return (Writer){out, details, "", ", "};
}

static void close_object(Writer *writer) {
    put_details(writer);
    putc_unlocked('}', writer->out);
}

static void put_cause(Writer *writer, const Verdict *verdict) {
    put_text(writer, "cause", cause_info(verdict->cause)->code);
    put_text(writer, "confidence", verdict->cause ? confidence_name(verdict->confidence) : nullptr);
    put_if_given(writer, "summary", verdict->summary);
}

static void put_reasons(Writer *writer, const Verdict *verdict) {
    put_lines(writer, "evidence", &verdict->evidence);
    put_lines(writer, "ruled_out", &verdict->ruled_out);
    put_lines(writer, "unchecked", &verdict->unchecked);
}

static void put_ends(Writer *writer, const Row *row) {
    put_text(writer, "kind", kind_name(row->kind));
    put_text(writer, "from", row->from);
    put_if_given(writer, "network", row->pod_network ? "pod" : nullptr);
    put_if_given(writer, "source", row->source);
    put_if_given(writer, "component", row->component);
    put_if_given(writer, "to", row->to);
    put_if_given(writer, "service", service_name(row->service));
    put_text(writer, "target", row->target);
    put_text(writer, "address", row->address);
    put_if_given(writer, "proxy", row->proxy);
    put_if_given(writer, "behind", row->balancer);
    put_text(writer, "origin", row->origin);
}

static void put_stages(Writer *writer, const Row *row) {
    if (!begin(writer, "timings_ms"))
        return;
    Writer timings = open_object(writer->out, nullptr);
    const char *unfinished = nullptr;
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        if (row->entered & 1U << stage)
            put_duration(&timings, stage_name(stage), row->timings[stage]);
        if (row->entered & ~row->passed & 1U << stage)
            unfinished = stage_name(stage);
    }
    close_object(&timings);
    put_if_given(writer, "unfinished", unfinished);
}

/* The answer's time without its round trip; 0 where loss or a proxy's leg may be part of it. */
static usec_t server_time(const Row *row) {
    usec_t time = row->timings[STAGE_HEALTH] - row->round_trip;
    bool known =
        row->passed & 1U << STAGE_HEALTH && row->round_trip && !row->retransmits && !row->proxy;
    return known && time > 0 ? time : 0;
}

static void put_measurements(Writer *writer, const Row *row) {
    put_count(writer, "connections", row->connections);
    put_stages(writer, row);
    if (row->round_trip)
        put_duration(writer, "round_trip_ms", row->round_trip);
    if (server_time(row))
        put_duration(writer, "server_ms", server_time(row));
    if (row->retransmits)
        put_count(writer, "retransmissions", row->retransmits);
    put_time_if_given(writer, "certificate_expiry", row->certificate_expiry);
    put_time_if_given(writer, "first", row->first);
    put_time_if_given(writer, "last", row->last);
}

static void write_row(FILE *out, const Row *row) {
    const Verdict *verdict = &row->verdict;
    Writer writer = open_object(out, row->details);
    put_ends(&writer, row);
    put_text(&writer, "status", status_name(verdict->status));
    put_text(&writer, "stage", verdict->status > STATUS_OK ? stage_name(verdict->stage) : nullptr);
    put_cause(&writer, verdict);
    put_measurements(&writer, row);
    put_reasons(&writer, verdict);
    if (verdict->next.count)
        put_lines(&writer, "next", &verdict->next);
    put_if_given(&writer, "subject", verdict->subject);
    put_if_given(&writer, "blames", service_name(verdict->blames));
    put_if_given(&writer, "filter", row->filter);
    if (row->ladder.count)
        put_lines(&writer, "packets", &row->ladder);
    close_object(&writer);
}

json_t *row_json(const Row *row) {
    AUTO_FREE char *text = nullptr;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    write_row(out, row);
    if (fclose(out) != 0)
        out_of_memory();
    return must(json_loadb(text, size, 0, nullptr));
}

static void write_finding(FILE *out, const Report *report, const Finding *finding) {
    const Verdict *verdict = finding_verdict(report, finding);
    Writer writer = open_object(out, nullptr);
    put_cause(&writer, verdict);
    put_text(&writer, "status", status_name(finding->status));
    put_if_given(&writer, "scope", finding->scope);
    write_name(&writer, "paths");
    FOREACH (index, &finding->rows)
        fprintf(out, "%s%zu", index == finding->rows.items ? "[" : ", ", *index);
    fputc(']', out);
    put_reasons(&writer, verdict);
    put_lines(&writer, "next", &verdict->next);
    close_object(&writer);
}

static void write_head(FILE *out, const Report *report) {
    Writer writer = {out, report->details, "{\n  ", ",\n  "};
    put_count(&writer, "schema", REPORT_VERSION);
    put_text(&writer, "node", report->node ? report->node : "");
    put_text(&writer, "role", report->role);
    put_text(&writer, "time", time_text(report->time).text);
    put_duration(&writer, "duration_ms", report->duration);
    if (begin(&writer, "interrupted"))
        fputs(report->interrupted ? "true" : "false", out);
    put_lines(&writer, "notices", &report->notices);
    put_details(&writer);
}

/* A line for each path and finding, so that grep and diff are of use. */
void render_json(FILE *out, const Report *report) {
    write_head(out, report);
    fputs(",\n  \"paths\": [", out);
    FOREACH (row, &report->rows) {
        fputs(row == report->rows.items ? "\n    " : ",\n    ", out);
        write_row(out, row);
    }
    fputs("\n  ],\n  \"findings\": [", out);
    FOREACH (finding, &report->findings) {
        fputs(finding == report->findings.items ? "\n    " : ",\n    ", out);
        write_finding(out, report, finding);
    }
    fputs("\n  ]\n}\n", out);
}
