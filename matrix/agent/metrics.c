#include "matrix/agent/metrics.h"

#include "matrix/fetch.h"
#include "prober/base/map.h"

void labels_add(Buffer *labels, const char *name, const char *value) {
    if (!value || !*value)
        return;
    AUTO_FREE char *text = text_escape(value, strlen(value));
    buffer_format(labels, "%s%s=\"", labels->size ? "," : "", name);
    for (const char *at = text; *at; at++) {
        if (*at == '"' || *at == '\\')
            buffer_add(labels, "\\", 1);
        buffer_add(labels, at, 1);
    }
    buffer_add(labels, "\"", 1);
}

void metric_describe(FILE *out, const char *name, const char *help) {
    fprintf(out, "# HELP whyconn_%s %s\n# TYPE whyconn_%s %s\n", name, help, name,
            text_ends_with(name, "_total") ? "counter" : "gauge");
}

void metric_print(FILE *out, const char *name, const char *labels, double value) {
    if (labels)
        fprintf(out, "whyconn_%s{%s} %.15g\n", name, labels, value);
    else
        fprintf(out, "whyconn_%s %.15g\n", name, value);
}

static char *labels_of(const Row *row) {
    Buffer labels = {};
    labels_add(&labels, "from", row->from);
    labels_add(&labels, "kind", kind_name(row->kind));
    labels_add(&labels, "component", row->component);
    labels_add(&labels, "target", row->target);
    labels_add(&labels, "address", row->address);
    labels_add(&labels, "to", json_text(row->details, "to"));
    return labels.data;
}

static void index_series(const Scoreboard *scoreboard, Map *by_labels) {
    FOREACH (series, scoreboard)
        *map_text_slot(by_labels, series->labels) = series;
}

void scoreboard_enter(Scoreboard *scoreboard, const Report *report) {
    AUTO_CLEAR(map_clear) Map old = {}, entered = {};
    index_series(scoreboard, &old);
    Scoreboard next = {};
    FOREACH (row, &report->rows) {
        AUTO_FREE char *labels = labels_of(row);
        void **slot = map_text_slot(&entered, labels);
        if (row->verdict.status == STATUS_SKIPPED || *slot)
            continue;
        *slot = row;
        const Series *before = map_text_get(&old, labels);
        Series series = before ? *before : (Series){};
        series.labels = TAKE(labels);
        series.row = row;
        series.probes++;
        series.failures += row->verdict.status == STATUS_FAILED;
        series.retransmissions += row->retransmits;
        ARRAY_PUSH(&next, series);
    }
    scoreboard_clear(scoreboard);
    *scoreboard = next;
}

void scoreboard_clear(Scoreboard *scoreboard) {
    FOREACH (series, scoreboard)
        free(series->labels);
    ARRAY_CLEAR(scoreboard);
}

static double seconds(usec_t time) {
    return (double)time / SECOND;
}

/* whyconn's own trouble says nothing about a path, and a peer may be excused after its round. */
static void print_up(FILE *out, const char *name, const Series *series) {
    const Verdict *verdict = &series->row->verdict;
    if (verdict->status == STATUS_UNKNOWN || verdict->status == STATUS_SKIPPED)
        return;
    AUTO_CLEAR(buffer_clear) Buffer labels = {};
    buffer_format(&labels, "%s", series->labels);
    labels_add(&labels, "status", status_name(verdict->status));
    labels_add(&labels, "cause", cause_info(verdict->cause)->code);
    metric_print(out, name, labels.data, verdict->status != STATUS_FAILED);
}

static void print_stages(FILE *out, const char *name, const Series *series) {
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        if (series->row->entered & 1U << stage) {
            AUTO_FREE char *labels =
                text_format("%s,stage=\"%s\"", series->labels, stage_name(stage));
            metric_print(out, name, labels, seconds(series->row->timings[stage]));
        }
}

static void print_round_trip(FILE *out, const char *name, const Series *series) {
    if (series->row->round_trip)
        metric_print(out, name, series->labels, seconds(series->row->round_trip));
}

static void print_expiry(FILE *out, const char *name, const Series *series) {
    if (series->row->certificate_expiry)
        metric_print(out, name, series->labels, seconds(series->row->certificate_expiry));
}

static void print_probes(FILE *out, const char *name, const Series *series) {
    metric_print(out, name, series->labels, (double)series->probes);
}

static void print_failures(FILE *out, const char *name, const Series *series) {
    metric_print(out, name, series->labels, (double)series->failures);
}

static void print_retransmissions(FILE *out, const char *name, const Series *series) {
    metric_print(out, name, series->labels, (double)series->retransmissions);
}

static const struct {
    const char *name, *help;
    void (*print)(FILE *out, const char *name, const Series *series);
} families[] = {
    {"path_up", "Whether the path worked in the last round, with the cause of any trouble.",
     print_up},
    {"path_stage_duration_seconds", "The time that each stage took in the last round.",
     print_stages},
    {"path_round_trip_seconds", "The round trip, as the kernel measured it.", print_round_trip},
    {"path_certificate_expiry_timestamp_seconds", "When the server's certificate expires.",
     print_expiry},
    {"path_probes_total", "Rounds that probed the path.", print_probes},
    {"path_failures_total", "Rounds in which the path failed.", print_failures},
    {"path_retransmissions_total", "SYNs and data segments that were sent again.",
     print_retransmissions},
};

void metrics_print_paths(FILE *out, const Scoreboard *first, const Scoreboard *second) {
    AUTO_CLEAR(map_clear) Map taken = {};
    index_series(first, &taken);
    FOREACH_STATIC (family, families) {
        metric_describe(out, family->name, family->help);
        FOREACH (series, first)
            family->print(out, family->name, series);
        FOREACH (series, second)
            if (!map_text_get(&taken, series->labels))
                family->print(out, family->name, series);
    }
}
