#include "matrix/agent/handover.h"

#include "matrix/report/load.h"
#include "matrix/report/render.h"
#include "prober/base/file.h"

/* Above the longest round. */
constexpr usec_t GRACE = 30 * SECOND;
constexpr double ROUNDS_MISSED = 3;

enum {
    REPORT_LIMIT = 4 << 20,
};

static void drop(Handover *handover, const char *problem) {
    scoreboard_clear(&handover->scoreboard);
    report_clear(&handover->report);
    text_set(&handover->problem, "the node's own paths are missing: %s", problem);
}

static void load(Handover *handover, const char *file) {
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    Report report = {};
    Error error;
    if (file_read_under(nullptr, file, REPORT_LIMIT, &content, &error) < 0 ||
        report_load(content.data, content.size, file, &report, &error) < 0) {
        drop(handover, error.message);
        return;
    }
    report_clear(&handover->report);
    handover->report = report;
    scoreboard_enter(&handover->scoreboard, &handover->report);
    free(TAKE(handover->problem));
}

static void drop_if_old(Handover *handover) {
    const Report *report = &handover->report;
    double interval = json_number_value(json_object_get(report->details, "interval_ms"));
    usec_t age = clock_wall() - report->time;
    if (handover->problem || (double)(age - GRACE) < ROUNDS_MISSED * interval * MILLISECOND)
        return;
    AUTO_FREE char *problem =
        text_format("the collector has not reported since %s", time_text(report->time).text);
    drop(handover, problem);
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_ino == b->st_ino && a->st_ctim.tv_sec == b->st_ctim.tv_sec &&
           a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

void handover_refresh(Handover *handover) {
    if (!handover->directory)
        return;
    AUTO_FREE char *file = text_format(HANDOVER_FILE, handover->directory);
    struct stat status = {};
    if (stat(file, &status) < 0 && errno == ENOENT)
        drop(handover, "the collector has not reported yet");
    else if (!status.st_ino || !is_same_file(&status, &handover->read))
        load(handover, file);
    handover->read = status;
    drop_if_old(handover);
}

void handover_clear(Handover *handover) {
    scoreboard_clear(&handover->scoreboard);
    report_clear(&handover->report);
    free(TAKE(handover->problem));
}

bool handover_covers(const Handover *handover, PathKind kind) {
    FOREACH (row, &handover->report.rows)
        if (row->kind == kind && row->verdict.status != STATUS_SKIPPED)
            return true;
    return false;
}

/* A merged report borrows its rows and names, and owns the rest. */
static void merged_clear(Report *merged) {
    ARRAY_CLEAR(&merged->rows);
    merged->node = merged->role = nullptr;
    report_clear(merged);
}

/* The finding that has the same root as `row` has, or a new one. */
static Finding *finding_for(Report *merged, const Row *row, size_t earlier_findings) {
    for (size_t i = 0; i < earlier_findings; i++) {
        const Row *root = &merged->rows.items[merged->findings.items[i].rows.items[0]];
        if (root->verdict.cause == row->verdict.cause &&
            (text_equal(root->verdict.summary, row->verdict.summary) ||
             (root->address && text_equal(root->address, row->address))))
            return &merged->findings.items[i];
    }
    return ARRAY_ADD(&merged->findings);
}

/* The findings are joined, not made anew: JSON does not carry what folded them. */
static void merge(Report *merged, const Report *part) {
    size_t offset = merged->rows.count, earlier_findings = merged->findings.count;
    FOREACH (row, &part->rows)
        ARRAY_PUSH(&merged->rows, *row);
    FOREACH (finding, &part->findings) {
        Finding *joined =
            finding_for(merged, &part->rows.items[finding->rows.items[0]], earlier_findings);
        FOREACH (index, &finding->rows)
            ARRAY_PUSH(&joined->rows, offset + *index);
        if (finding->status > joined->status)
            joined->status = finding->status;
    }
    lines_merge(&merged->notices, &part->notices);
    json_t *outages = json_object_get(part->details, "outages");
    if (outages)
        json_array_extend(json_object_get(merged->details, "outages"), outages);
}

static int compare_findings(const void *left, const void *right) {
    const Finding *a = left, *b = right;
    if (a->status != b->status)
        return a->status > b->status ? -1 : 1;
    return a->rows.items[0] < b->rows.items[0] ? -1 : 1;
}

void handover_render(FILE *out, const Handover *handover, const Report *own) {
    AUTO_CLEAR(merged_clear) Report merged = {.node = own->node,
                                              .role = handover->report.role ? handover->report.role
                                                                            : own->role,
                                              .time = own->time,
                                              .duration = own->duration,
                                              .details = json_copy(own->details)};
    json_object_set_new(merged.details, "outages", json_array());
    /* The collector saw more, so its word comes first. */
    merge(&merged, &handover->report);
    size_t collected = merged.findings.count;
    merge(&merged, own);
    if (collected)
        ARRAY_SORT(&merged.findings, compare_findings);
    if (handover->problem)
        lines_add(&merged.notices, "%s", handover->problem);
    render_json(out, &merged);
}
