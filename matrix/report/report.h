/* The one value that every command produces and every output format renders.
 * It owns all that it points to. Its strings are raw: renderers escape them. */
#pragma once

#include "prober/diagnose/verdict.h"

#include <jansson.h>

DEFINE_AUTO(json_t, json_decref)

/* The JSON's "schema". It changes only when a member goes away or changes its meaning. */
enum {
    REPORT_VERSION = 1
};

/* Of any duration that is read from JSON: far from overflow, also in sums. */
constexpr double MOST_MILLISECONDS = 1e13;

/* One path to one address, or one group of observed connections. */
typedef struct Row {
    PathKind kind;
    Service service;
    char *from, *target, *origin;
    char *address;   /* null if there is none, as for a name that did not resolve */
    char *component; /* these three may be null */
    char *proxy, *balancer;
    char *source;     /* the address, without a port, that the connections came from; or null */
    char *to;         /* the Node at the far end, or null */
    bool pod_network; /* in a matrix: `from` is a pod on that Node */
    Verdict verdict;
    uint64_t connections;

    unsigned entered, passed; /* a bit for each stage */
    usec_t timings[STAGE_COUNT];
    usec_t round_trip; /* 0 if unknown */
    unsigned retransmits;
    usec_t certificate_expiry; /* the server's; 0 if unknown */

    usec_t first, last; /* observed rows: wall times, or 0 */
    char *filter;       /* observed rows: the Wireshark display filter */
    Lines ladder;       /* a failed connection's packets, a line each */
    json_t *details;    /* null, or further members of the row's JSON object */
} Row;

/* A root cause. What was seen and ruled out is in finding_verdict. */
typedef struct Finding {
    ARRAY(size_t) rows; /* indexes; the root comes first, then its like and its consequences */
    Status status;      /* the worst of them */
    Verdict *verdict;   /* null, or what the rows show only together */
    const char *scope;  /* static; null, or the pattern that they form in a matrix */
} Finding;

typedef struct Report {
    char *node;
    char *role; /* what was looked at: "kubeadm control plane", a file's name; or null */
    usec_t time, duration;
    bool interrupted;
    ARRAY(Row) rows;
    ARRAY(Finding) findings; /* worst first */
    Lines notices;
    json_t *details; /* null, or further members of the report's JSON object */
} Report;

/* Appends a row that describes the path, and takes over the verdict. `evidence` may be null.
 * The row is valid until the next one is added. */
Row *report_add(Report *report, const Path *path, const Evidence *evidence, Verdict verdict);
/* Folds the rows' verdicts into findings, replacing any from before. */
void report_conclude(Report *report);
Status report_status(const Report *report);
void report_clear_findings(Report *report);
void report_clear(Report *report);

/* The host and port of the row's target; the caller frees it. */
char *row_endpoint(const Row *row);
Row row_copy(const Row *row);
void row_clear(Row *row);

/* A service as the JSON names it; null for SERVICE_OTHER. */
const char *service_name(Service service);
Service service_called(const char *name);

static inline const Verdict *finding_verdict(const Report *report, const Finding *finding) {
    return finding->verdict ? finding->verdict
                            : &report->rows.items[finding->rows.items[0]].verdict;
}
