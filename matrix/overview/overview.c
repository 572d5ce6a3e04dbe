#include "matrix/overview/steps.h"

/* Sweeps that someone collects node by node are minutes apart. */
constexpr usec_t SAVED_MAX_AGE = 15 * MINUTE;
/* Beyond three intervals: a round with a silent path takes a while, and clocks differ. */
constexpr usec_t AGE_ALLOWANCE = 45 * SECOND;

Reporter *overview_add(Overview *overview, const char *node, const char *origin) {
    Reporter *reporter = NEW(Reporter);
    *reporter = (Reporter){.node = xstrdup(node), .origin = xstrdup(origin)};
    return ARRAY_PUSH(&overview->reporters, reporter);
}

static void believe(char **text, const char *claim) {
    if (claim && *claim)
        text_set(text, "%s", claim);
}

void reporter_take(Reporter *reporter, Report *report) {
    const char *network = json_text(report->details, "network");
    believe(&reporter->node, report->node);
    believe(&reporter->zone, json_text(report->details, "zone"));
    believe(&reporter->state, json_text(report->details, "state"));
    if (network)
        reporter->pod = text_equal(network, "pod");
    reporter->report = *report;
    *report = (Report){};
}

static void reporter_free(Reporter *reporter) {
    char *texts[] = {reporter->node,    reporter->zone,   reporter->state,
                     reporter->address, reporter->origin, reporter->problem};
    FOREACH_STATIC (text, texts)
        free(*text);
    report_clear(&reporter->report);
    free(reporter);
}

/* Among a node's reporters on one network, the newest report comes first. */
static int by_node(const void *left, const void *right) {
    const Reporter *a = *(Reporter *const *)left, *b = *(Reporter *const *)right;
    int order = strverscmp(a->node, b->node);
    if (order || a->pod != b->pod)
        return order ? order : a->pod - b->pod;
    if (a->report.time != b->report.time)
        return a->report.time > b->report.time ? -1 : 1;
    return strcmp(a->origin, b->origin);
}

static void drop_repeated(Overview *overview) {
    ARRAY_SORT(&overview->reporters, by_node);
    size_t kept = 0, dropped = 0;
    AUTO_FREE char *example = nullptr;
    const Reporter *last = nullptr;
    FOREACH (each, &overview->reporters) {
        Reporter *reporter = *each;
        if (!kept || last->pod != reporter->pod || !text_equal(last->node, reporter->node)) {
            last = overview->reporters.items[kept++] = reporter;
            continue;
        }
        if (!reporter->problem && !dropped++)
            example = text_format("%s, for %s in %s", reporter->origin, last->node, last->origin);
        reporter_free(reporter);
    }
    overview->reporters.count = kept;
    if (dropped)
        lines_add(&overview->report.notices,
                  "a node's newest report counts, so %zu %s left out: %s%s", dropped,
                  dropped == 1 ? "is" : "are", dropped == 1 ? "" : "the first is ", example);
}

/* Saved reports are measured against the newest of them, which no clock far ahead may be. */
static usec_t moment_of(const Overview *overview) {
    usec_t now = clock_wall(), newest = 0;
    FOREACH (reporter, &overview->reporters) {
        usec_t time = (*reporter)->report.time;
        if ((*reporter)->asked)
            return now;
        if (time > newest && time <= now + AGE_ALLOWANCE)
            newest = time;
    }
    return newest ? newest : now;
}

static usec_t usual_max_age(const Reporter *reporter) {
    double interval = json_number_value(json_object_get(reporter->report.details, "interval_ms"));
    if (!reporter->asked || interval <= 0 || interval * MILLISECOND > DAY)
        return SAVED_MAX_AGE;
    return (usec_t)(3 * interval * MILLISECOND) + AGE_ALLOWANCE;
}

static void judge_presence(Reporter *reporter, usec_t moment, usec_t max_age) {
    usec_t time = reporter->report.time;
    reporter->age = time && time < moment ? moment - time : 0;
    if (reporter->problem)
        reporter->presence = PRESENCE_SILENT;
    else if (reporter->age > (max_age ? max_age : usual_max_age(reporter)))
        reporter->presence = PRESENCE_OLD;
}

static void move_rows(Overview *overview, Reporter *reporter) {
    reporter->first_row = overview->report.rows.count;
    reporter->rows = reporter->report.rows.count;
    FOREACH (row, &reporter->report.rows) {
        if (!text_equal(row->from, reporter->node))
            text_set(&row->from, "%s", reporter->node);
        row->pod_network = reporter->pod;
        ARRAY_PUSH(&overview->report.rows, *row);
    }
    ARRAY_CLEAR(&reporter->report.rows);
}

static void add_rows(const Overview *overview, const Edges *edges, Finding *finding) {
    FOREACH (edge, edges) {
        ARRAY_PUSH(&finding->rows, (size_t)(*edge - overview->edges));
        if ((*edge)->row->verdict.status > finding->status)
            finding->status = (*edge)->row->verdict.status;
    }
}

/* Worst first; then the present before the past; then what explains most paths. */
static int by_weight(const void *left, const void *right, void *context) {
    const Overview *overview = context;
    const Finding *a = left, *b = right;
    const Edge *first = &overview->edges[*a->rows.items],
               *second = &overview->edges[*b->rows.items];
    if (a->status != b->status)
        return a->status > b->status ? -1 : 1;
    if (edge_fresh(first) != edge_fresh(second))
        return edge_fresh(first) ? -1 : 1;
    if (a->rows.count != b->rows.count)
        return a->rows.count > b->rows.count ? -1 : 1;
    return first < second ? -1 : first > second;
}

static void find(Overview *overview) {
    Report *report = &overview->report;
    Groups groups = patterns_find(overview);
    groups_merge(&groups);
    FOREACH (group, &groups) {
        Finding *finding = ARRAY_ADD(&report->findings);
        add_rows(overview, &group->edges, finding);
        add_rows(overview, &group->followers, finding);
        account_give(group, finding);
        group_clear(group);
    }
    ARRAY_CLEAR(&groups);
    if (report->findings.count)
        qsort_r(report->findings.items, report->findings.count, sizeof(Finding), by_weight,
                overview);
}

void overview_conclude(Overview *overview, usec_t max_age) {
    drop_repeated(overview);
    overview->report.time = moment_of(overview);
    FOREACH (reporter, &overview->reporters) {
        judge_presence(*reporter, overview->report.time, max_age);
        move_rows(overview, *reporter);
    }
    graph_build(overview);
    consequences_link(overview);
    find(overview);
    attendance_note(overview);
    text_set(&overview->report.role, "Matrix of %zu node%s", overview->nodes,
             plural(overview->nodes));
}

bool overview_complete(const Overview *overview) {
    FOREACH (reporter, &overview->reporters)
        if ((*reporter)->presence != PRESENCE_FRESH && reporter_expected(*reporter))
            return false;
    return true;
}

void overview_clear(Overview *overview) {
    FOREACH (reporter, &overview->reporters)
        reporter_free(*reporter);
    FOREACH (host, &overview->hosts) {
        ARRAY_CLEAR(&(*host)->out);
        ARRAY_CLEAR(&(*host)->in);
        ARRAY_CLEAR(&(*host)->own);
        free((*host)->name);
        free(*host);
    }
    FOREACH (zone, &overview->zones)
        free(*zone);
    ARRAY_CLEAR(&overview->reporters);
    ARRAY_CLEAR(&overview->hosts);
    ARRAY_CLEAR(&overview->zones);
    free(overview->edges);
    report_clear(&overview->report);
    *overview = (Overview){};
}
