/* Correlation: rows that share a cause become one finding, and consequences fold under roots. */
#include "matrix/report/report.h"
#include "prober/base/map.h"

static void add_row(Report *report, Finding *finding, size_t index) {
    Status status = report->rows.items[index].verdict.status;
    ARRAY_PUSH(&finding->rows, index);
    if (status <= finding->status)
        return;
    finding->status = status;
    /* Among rows of one cause, the one that something depends on speaks for all. */
    size_t *first = &finding->rows.items[0], *last = &finding->rows.items[finding->rows.count - 1];
    if (report->rows.items[*first].verdict.cause == report->rows.items[index].verdict.cause) {
        *last = *first;
        *first = index;
    }
}

static void group_alike(Report *report) {
    AUTO_CLEAR(map_clear) Map first_rows = {};
    AUTO_FREE size_t *finding_of = xcalloc(report->rows.count, sizeof *finding_of);
    FOREACH (row, &report->rows) {
        const Verdict *verdict = &row->verdict;
        if (!verdict->cause)
            continue;
        size_t index = (size_t)(row - report->rows.items);
        AUTO_FREE char *key =
            text_format("%d %s", verdict->cause, verdict->subject ? verdict->subject : row->target);
        void **slot = map_text_slot(&first_rows, key);
        if (!*slot) {
            finding_of[index] = report->findings.count;
            *slot = &finding_of[index];
            ARRAY_ADD(&report->findings);
        }
        add_row(report, &report->findings.items[*(size_t *)*slot], index);
    }
}

static Row *root_of(const Report *report, const Finding *finding) {
    return &report->rows.items[finding->rows.items[0]];
}

static void fold(Report *report, Finding *consequence, Finding *root) {
    FOREACH (index, &consequence->rows) {
        ARRAY_PUSH(&root->rows, *index);
        if (report->rows.items[*index].verdict.status > root->status)
            root->status = report->rows.items[*index].verdict.status;
    }
    ARRAY_CLEAR(&consequence->rows);
}

static bool serves(const Row *row, Service service) {
    return row->service == service ||
           (service == SERVICE_ETCD && row->service == SERVICE_ETCD_PEER);
}

/* The worst other finding about the service. One that merely warns explains nothing. */
static Finding *finding_about(Report *report, Service service, const Finding *asking) {
    Finding *found = nullptr;
    FOREACH (finding, &report->findings) {
        if (finding == asking || !finding->rows.count)
            continue;
        const Row *root = root_of(report, finding);
        if (serves(root, service) && root->verdict.blames != service &&
            root->verdict.cause != CAUSE_CERT_EXPIRING &&
            (!found || finding->status > found->status))
            found = finding;
    }
    return found;
}

static Finding *finding_at(Report *report, const Address *address, const Finding *asking) {
    AddressText wanted = address_text(address);
    FOREACH (finding, &report->findings)
        FOREACH (index, &finding->rows)
            if (finding != asking && text_equal(report->rows.items[*index].address, wanted.text))
                return finding;
    return nullptr;
}

static void fold_blamed(Report *report) {
    FOREACH (finding, &report->findings) {
        const Verdict *verdict = finding->rows.count ? finding_verdict(report, finding) : nullptr;
        if (!verdict || !verdict->blames)
            continue;
        Finding *root = verdict->blamed_address.family
                            ? finding_at(report, &verdict->blamed_address, finding)
                            : finding_about(report, verdict->blames, finding);
        if (root)
            fold(report, finding, root);
    }
}

static Finding *finding_with(Report *report, const Row *row) {
    FOREACH (finding, &report->findings)
        FOREACH (index, &finding->rows)
            if (&report->rows.items[*index] == row)
                return finding;
    return nullptr;
}

/* Whether a balancer with no live backend would fail in this way. */
static bool may_lack_backends(Cause cause) {
    return cause == CAUSE_HANDSHAKE_CLOSED || cause == CAUSE_HANDSHAKE_STALLED ||
           cause == CAUSE_SERVICE_NO_ENDPOINTS;
}

/* The backends were probed beside their balancer, and say which of the two is at fault. */
static void weigh_backends(Report *report, Finding *finding) {
    Row *balancer = root_of(report, finding);
    AUTO_FREE char *endpoint = row_endpoint(balancer);
    const Row *down = nullptr;
    unsigned working = 0, backends = 0;
    FOREACH (row, &report->rows) {
        if (row == balancer || !text_equal(row->balancer, endpoint) || !row->address)
            continue;
        backends++;
        working += row->passed == row->entered && row->verdict.status != STATUS_UNKNOWN;
        if (row->verdict.cause && row->passed != row->entered)
            down = row;
    }
    if (working)
        lines_add_once(&balancer->verdict.evidence,
                       "%u of the %u servers behind %s answer directly", working, backends,
                       endpoint);
    if (working && working == backends)
        lines_add_once(&balancer->verdict.ruled_out, "the servers behind it");
    Finding *root = down && !working ? finding_with(report, down) : nullptr;
    if (root && root != finding && may_lack_backends(balancer->verdict.cause))
        fold(report, finding, root);
}

static void fold_balancers(Report *report) {
    bool any = false;
    FOREACH (row, &report->rows)
        any = any || row->balancer;
    FOREACH (finding, &report->findings)
        if (any && finding->rows.count && finding->status == STATUS_FAILED)
            weigh_backends(report, finding);
}

/* Worst first; then what explains most paths; a finding with no cause last among its equals. */
static int compare(const void *left, const void *right, void *context) {
    const Finding *a = left, *b = right;
    const Row *first = root_of(context, a), *second = root_of(context, b);
    if (a->status != b->status)
        return a->status > b->status ? -1 : 1;
    if (first->kind != KIND_OBSERVED && second->kind != KIND_OBSERVED) {
        int vaguer =
            (first->verdict.cause == CAUSE_UNKNOWN) - (second->verdict.cause == CAUSE_UNKNOWN);
        if (vaguer)
            return vaguer;
        if (a->rows.count != b->rows.count)
            return a->rows.count > b->rows.count ? -1 : 1;
    }
    return first < second ? -1 : first > second;
}

void report_conclude(Report *report) {
    report_clear_findings(report);
    group_alike(report);
    fold_balancers(report);
    fold_blamed(report);
    size_t kept = 0;
    FOREACH (finding, &report->findings)
        if (finding->rows.count)
            report->findings.items[kept++] = *finding;
    report->findings.count = kept;
    if (kept)
        qsort_r(report->findings.items, kept, sizeof(Finding), compare, report);
}
