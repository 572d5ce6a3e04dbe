/* The report's rows as a table for the terminal. */
#include "matrix/report/render.h"

#include <inttypes.h>

Mark status_mark(Status status) {
    static const Mark marks[STATUS_COUNT] = {
        [STATUS_SKIPPED] = {"-", TINT_FAINT},   [STATUS_OK] = {"✓", TINT_GOOD},
        [STATUS_UNKNOWN] = {"?", TINT_WARNING}, [STATUS_DEGRADED] = {"!", TINT_WARNING},
        [STATUS_FAILED] = {"✗", TINT_BAD},
    };
    return marks[status];
}

Mark stage_mark(const Row *row, Stage stage) {
    const Verdict *verdict = &row->verdict;
    if (verdict->status > STATUS_OK && stage == verdict->stage)
        return status_mark(verdict->status);
    bool beyond = verdict->status > STATUS_OK && stage > verdict->stage &&
                  (verdict->status == STATUS_FAILED || !(row->passed & 1U << stage));
    if (beyond || verdict->status == STATUS_SKIPPED)
        return (Mark){""};
    return status_mark(row->passed & 1U << stage ? STATUS_OK : STATUS_SKIPPED);
}

char *row_result(const Row *row) {
    const Verdict *verdict = &row->verdict;
    const char *code = cause_info(verdict->cause)->code;
    if (code && verdict->status != STATUS_FAILED)
        return text_format("%s (%s)", code,
                           verdict->status == STATUS_OK ? "harmless"
                                                        : status_name(verdict->status));
    if (verdict->status == STATUS_SKIPPED && verdict->summary)
        return xstrdup(verdict->summary);
    if (verdict->status == STATUS_UNKNOWN)
        return xstrdup("incomplete");
    return xstrdup(code ? code : status_name(verdict->status));
}

char *row_destination(const Row *row) {
    char *endpoint = row_endpoint(row);
    if (row->proxy || !row->address || text_equal(endpoint, row->address))
        return endpoint;
    if (!*endpoint || row->kind == KIND_OBSERVED)
        text_set(&endpoint, "%s", row->address);
    else
        text_set(&endpoint, "%s (%s)", row->address, endpoint);
    return endpoint;
}

static void add_result(Grid *grid, const Row *row) {
    AUTO_FREE char *result = row_result(row);
    grid_add(grid, status_mark(row->verdict.status).tint, result);
}

static void add_probed(Grid *grid, const Row *row, bool proxies, bool wide) {
    AUTO_FREE char *destination = row_destination(row);
    /* Named targets may differ in nothing but their path or scheme. */
    bool named = row->kind == KIND_CUSTOM;
    grid_add(grid, TINT_NONE, named ? row->target : kind_name(row->kind));
    grid_add(grid, TINT_NONE, named ? row->address : destination);
    usec_t total = 0;
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        total += row->timings[stage];
        if (stage == STAGE_PROXY && !proxies)
            continue;
        Mark mark = stage_mark(row, stage);
        bool timed = wide && *mark.sign && row->entered & 1U << stage;
        AUTO_FREE char *cell =
            timed ? text_format("%s %s", mark.sign, duration_text(row->timings[stage]).text)
                  : xstrdup(mark.sign);
        grid_add(grid, mark.tint, cell);
    }
    bool complete = row->entered && row->passed == row->entered;
    TimeText time = duration_text(total);
    grid_add(grid, TINT_NONE, complete ? time.text : nullptr);
    add_result(grid, row);
    if (wide) {
        grid_add(grid, TINT_NONE, row->component);
        grid_add(grid, TINT_NONE, row->origin);
    }
    grid_end_line(grid);
}

static const char *detail(const Row *row, const char *name) {
    return json_string_value(json_object_get(row->details, name));
}

/* A log's time may lack its year or zone, and is then shown as written. */
static void add_time(Grid *grid, usec_t time, const char *logged) {
    TimeText exact = time_text(time);
    grid_add(grid, TINT_NONE, time ? exact.text : logged);
}

static void add_observed(Grid *grid, const Row *row, bool wide) {
    AUTO_FREE char *destination = row_destination(row);
    AUTO_FREE char *count = text_format("%" PRIu64, row->connections);
    grid_add(grid, TINT_NONE, row->from);
    grid_add(grid, TINT_NONE, destination);
    grid_add(grid, TINT_NONE, count);
    add_time(grid, row->first, detail(row, "first_logged"));
    add_time(grid, row->last, detail(row, "last_logged"));
    if (row->verdict.cause == CAUSE_UNKNOWN && detail(row, "symptom"))
        grid_add(grid, status_mark(row->verdict.status).tint, detail(row, "symptom"));
    else
        add_result(grid, row);
    if (wide)
        grid_add(grid, TINT_NONE, row->filter);
    grid_end_line(grid);
}

static void print_grid(FILE *out, Grid *grid, const Style *style) {
    /* The headings alone are no table. */
    size_t lines = 0;
    FOREACH (cell, grid)
        lines += cell->ends_line;
    if (lines > 1) {
        fputc('\n', out);
        grid_print(out, grid, style->colour);
    }
    grid_clear(grid);
}

void render_table(FILE *out, const Report *report, const Style *style) {
    bool wide = style->format == FORMAT_WIDE, proxies = false, filters = false;
    FOREACH (row, &report->rows) {
        proxies = proxies || row->proxy;
        filters = filters || (wide && row->filter);
    }
    AUTO_FREE char *headings = text_format("PATH,TO,DNS,TCP,%sTLS,HEALTH,TIME,RESULT%s",
                                           proxies ? "PROXY," : "", wide ? ",CLIENT,ORIGIN" : "");
    Grid probed = {}, observed = {};
    grid_add_headings(&probed, headings);
    grid_add_headings(&observed, filters ? "FROM,TO,COUNT,FIRST,LAST,RESULT,WIRESHARK FILTER"
                                         : "FROM,TO,COUNT,FIRST,LAST,RESULT");
    FOREACH (row, &report->rows)
        if (row->kind == KIND_OBSERVED)
            add_observed(&observed, row, filters);
        else
            add_probed(&probed, row, proxies, wide);
    print_grid(out, &observed, style);
    print_grid(out, &probed, style);
}
