#include "matrix/watch/summary.h"

#include <inttypes.h>

enum {
    MOST_FINDINGS = 20
};

static double loss_of(const Track *track) {
    return track->connections ? (double)track->lost / (double)track->connections : 0;
}

static json_t *percentile_json(const Track *track, unsigned percent) {
    return track->latency.count ? milliseconds_json(latency_percentile(&track->latency, percent))
                                : json_null();
}

static void add_figures(Row *row, const Track *track) {
    if (!row->details)
        row->details = json_object();
    row->connections = track->connections;
    json_object_set_new(row->details, "rounds", json_integer((json_int_t)track->rounds));
    json_object_set_new(row->details, "lost", json_integer((json_int_t)track->lost));
    json_object_set_new(row->details, "loss", json_real(loss_of(track)));
    json_object_set_new(row->details, "p50_ms", percentile_json(track, 50));
    json_object_set_new(row->details, "p99_ms", percentile_json(track, 99));
    json_object_set_new(row->details, "outage_count", json_integer((json_int_t)track->outages));
}

static json_t *details_of(const History *history, const Report *latest) {
    const RenewDeadline *deadline = &history->deadline;
    json_t *details =
        must(json_pack("{ss sI sI}", "event", "summary", "rounds", (json_int_t)history->rounds,
                       "forgotten_outages", (json_int_t)history->forgotten_outages));
    json_object_set_new(details, "renew_deadline",
                        deadline->length ? json_pack("{so so}", "duration_ms",
                                                     milliseconds_json(deadline->length), "source",
                                                     text_json(deadline->source))
                                         : json_null());
    json_object_update(details, latest->details);
    return details;
}

void summary_make(const History *history, const Report *latest, Report *report) {
    *report = (Report){.node = xstrdup(latest->node),
                       .role = xstrdup(latest->role),
                       .time = history->began,
                       .duration = latest->time + latest->duration - history->began,
                       .notices = lines_copy(&latest->notices),
                       .details = details_of(history, latest)};
    FOREACH (track, &history->tracks) {
        if (!(*track)->row.target)
            continue;
        ARRAY_PUSH(&report->rows, row_copy(&(*track)->row));
        add_figures(&report->rows.items[report->rows.count - 1], *track);
        report->interrupted = report->interrupted || !(*track)->rounds;
    }
    FOREACH (row, &latest->rows)
        if (row->verdict.status == STATUS_SKIPPED && !row->entered)
            ARRAY_PUSH(&report->rows, row_copy(row));
    report_conclude(report);
}

PRINTF_LIKE(3, 4) static void add_cell(Grid *grid, Tint tint, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    grid_add(grid, tint, text);
}

static void add_name(Grid *grid, const Row *row) {
    AUTO_FREE char *destination = row_destination(row);
    if (row->kind == KIND_CUSTOM)
        grid_add(grid, TINT_NONE, row->target);
    else if (row->kind == KIND_NODE_APISERVER && row->component)
        add_cell(grid, TINT_NONE, "%s (%s)", kind_name(row->kind), row->component);
    else
        grid_add(grid, TINT_NONE, kind_name(row->kind));
    grid_add(grid, TINT_NONE, row->kind == KIND_CUSTOM ? row->address : destination);
}

static void add_percentile(Grid *grid, const Track *track, unsigned percent) {
    TimeText time = duration_text(latency_percentile(&track->latency, percent));
    grid_add(grid, TINT_NONE, track->latency.count ? time.text : "-");
}

static void add_track(Grid *grid, const Track *track) {
    AUTO_FREE char *result = row_result(&track->row);
    Mark mark = status_mark(track->row.verdict.status);
    double percent = 100 * loss_of(track);
    add_name(grid, &track->row);
    add_cell(grid, TINT_NONE, "%" PRIu64, track->connections);
    if (track->lost && percent < 0.1)
        grid_add(grid, TINT_WARNING, "<0.1%");
    else
        add_cell(grid, track->lost ? TINT_WARNING : TINT_NONE, "%.1f%%", percent);
    add_percentile(grid, track, 50);
    add_percentile(grid, track, 99);
    add_cell(grid, track->outages ? TINT_BAD : TINT_NONE, "%" PRIu64, track->outages);
    add_cell(grid, mark.tint, "%s %s", mark.sign, result);
    grid_end_line(grid);
}

/* Returns whether it exceeds the deadline. */
static bool add_outage(Grid *grid, const Outage *outage, const RenewDeadline *deadline) {
    bool open_ended = !outage->ended || outage->abandoned || outage->began_earlier;
    bool exceeds = outage_exceeds(outage, deadline);
    add_name(grid, &outage->row);
    grid_add(grid, TINT_NONE, time_text(outage->wall).text);
    add_cell(grid, exceeds ? TINT_BAD : TINT_NONE, "%s%s%s%s", open_ended ? "≥ " : "",
             duration_text(outage->length).text, outage->ended ? "" : ", not over",
             exceeds ? " !" : "");
    grid_add(grid, TINT_NONE, cause_info(outage->row.verdict.cause)->code);
    grid_end_line(grid);
    return exceeds;
}

static void print_outages(FILE *out, const History *history, size_t most, const Style *style) {
    Outages outages = history_outages(history);
    size_t hidden = outages.count > most ? outages.count - most : 0;
    AUTO_CLEAR(grid_clear) Grid grid = {};
    grid_add_headings(&grid, "OUTAGE,TO,START,LENGTH,CAUSE");
    bool exceeded = false;
    for (size_t i = hidden; i < outages.count; i++)
        exceeded |= add_outage(&grid, outages.items[i], &history->deadline);
    fputc('\n', out);
    if (outages.count)
        grid_print(out, &grid, style->colour);
    else
        fputs("No outage.\n", out);
    ARRAY_CLEAR(&outages);
    if ((hidden += history->forgotten_outages))
        fprintf(out, "and %zu earlier\n", hidden);
    if (exceeded) {
        fprintf(out, "! longer than leader election's renew deadline of %s (",
                duration_text(history->deadline.length).text);
        text_print_escaped(out, history->deadline.source);
        fputs("):\n  a leader that depends on this path alone loses its lease and exits\n", out);
    }
}

void summary_print_tables(FILE *out, const History *history, const Report *summary,
                          size_t most_outages, const Style *style) {
    AUTO_FREE char *heading = report_heading(summary);
    text_print_escaped(out, heading);
    fprintf(out, ", %" PRIu64 " round%s %s apart\n\n", history->rounds, plural(history->rounds),
            duration_text(history->interval).text);
    AUTO_CLEAR(grid_clear) Grid grid = {};
    grid_add_headings(&grid, "PATH,TO,PROBES,LOSS,P50,P99,OUTAGES,NOW");
    FOREACH (track, &history->tracks)
        if ((*track)->row.target)
            add_track(&grid, *track);
    grid_print(out, &grid, style->colour);
    print_outages(out, history, most_outages, style);
}

void summary_print_findings(FILE *out, const History *history, const Report *summary,
                            const Style *style) {
    AUTO_CLEAR(report_clear) Report all = {};
    FOREACH (row, &summary->rows)
        ARRAY_PUSH(&all.rows, row_copy(row));
    Outages outages = history_outages(history);
    AUTO_CLEAR(map_clear) Map told = {};
    for (size_t i = outages.count; i--;) {
        const Row *row = &outages.items[i]->row;
        AUTO_FREE char *key = text_format("%d %d %s %s", row->kind, row->verdict.cause, row->target,
                                          row->address ? row->address : "");
        void **slot = map_text_slot(&told, key);
        if (!*slot && outages.items[i]->ended) {
            Row *past = ARRAY_ADD(&all.rows);
            *past = row_copy(row);
            text_set(&past->verdict.summary, "At %s: %s", time_text(outages.items[i]->wall).text,
                     past->verdict.summary);
        }
        *slot = &told;
    }
    ARRAY_CLEAR(&outages);
    report_conclude(&all);
    FOREACH (finding, &all.findings)
        if (style->format == FORMAT_WIDE || finding - all.findings.items < MOST_FINDINGS)
            render_finding(out, &all, finding, style);
    FOREACH (notice, &summary->notices) {
        fputs(notice == summary->notices.items ? "\nnotice: " : "notice: ", out);
        text_print_escaped(out, *notice);
        fputc('\n', out);
    }
}
