/* The cluster-wide matrix: many reports become one, whose findings draw on all of them.
 * An Overview owns all that it points to. A zeroed one is empty. */
#pragma once

#include "matrix/fetch.h"
#include "matrix/report/render.h"
#include "prober/base/map.h"

/* A node has at most two, and Kubernetes supports 5,000 nodes. */
enum {
    MOST_REPORTERS = 50000
};

typedef enum Presence {
    PRESENCE_FRESH,
    PRESENCE_OLD,
    PRESENCE_SILENT,
} Presence;

/* An agent, or a saved report. */
typedef struct Reporter {
    char *node;
    bool pod;      /* it is on the pod network */
    char *zone;    /* these three may be null */
    char *state;   /* the Node's: "ready", "joining" or "draining" */
    char *address; /* the agent's host and port */
    char *origin;  /* the file, pod or address that was read */
    bool asked;    /* it is a running agent, not a file */
    char *problem; /* why it gave no report; null if it did */
    Report report; /* overview_conclude moves the rows out */

    Presence presence;
    usec_t age;
    struct Host *host;
    size_t first_row, rows;
} Reporter;

typedef struct Edge Edge;
typedef ARRAY(Edge *) Edges;

typedef struct Zone {
    const char *name;
    uint32_t id; /* from 1 */
    bool alive;  /* one of its nodes is */
} Zone;

/* One end of some paths: a node, or an address or name that is no node's. */
typedef struct Host {
    char *name;
    uint32_t id; /* from 1; the nodes that have reporters come first, in order */
    bool is_node;
    Zone *zone;             /* may be null */
    Reporter *reporters[2]; /* by `pod`; either may be null */
    Edges out, in, own;     /* `own` are its paths to itself, which the others leave out */
    bool alive, reaching;   /* it answers another host; another host answers it */
} Host;

/* How far a path gets. */
typedef enum Level {
    LEVEL_NONE, /* it says nothing: it was skipped, or left incomplete */
    LEVEL_UNREACHED,
    LEVEL_FAILS, /* although something answered */
    LEVEL_DEGRADED,
    LEVEL_WORKS,
    LEVEL_COUNT,
} Level;

/* A row's place in the cluster. */
struct Edge {
    Row *row;
    Reporter *reporter;
    Host *from, *to;
    uint16_t port;
    Level level;
    Edge *leader; /* the path whose fault this one's follows from, or null */
};

typedef struct Overview {
    ARRAY(Reporter *) reporters; /* once concluded: by node, the host network first */
    Report report;

    /* Made by overview_conclude. */
    ARRAY(Host *) hosts;
    ARRAY(Zone *) zones;
    Edge *edges;  /* one for each row of the report */
    size_t nodes; /* that have a reporter: the first so many hosts */
} Overview;

/* The result lives until the overview is concluded or cleared. */
Reporter *overview_add(Overview *overview, const char *node, const char *origin);
/* Takes over the report, and believes what it says of its node, zone and network. */
void reporter_take(Reporter *reporter, Report *report);

/* Merges and correlates. A report is old beyond `max_age`, or if that is 0, beyond what its
 * agent's interval allows. */
void overview_conclude(Overview *overview, usec_t max_age);
/* Whether every node that should have given a fresh report did. */
bool overview_complete(const Overview *overview);
void overview_render(FILE *out, const Overview *overview, const Style *style);
void overview_clear(Overview *overview);

/* A node that is joining or draining is not expected to report. */
static inline bool reporter_expected(const Reporter *reporter) {
    return !reporter->state || text_equal(reporter->state, "ready");
}

static inline bool edge_fresh(const Edge *edge) {
    return edge->reporter->presence == PRESENCE_FRESH;
}

static inline bool edge_troubled(const Edge *edge) {
    return edge->row->verdict.cause;
}

static inline bool edge_between_agents(const Edge *edge) {
    return edge->row->kind == KIND_NODE_NODE || edge->row->kind == KIND_POD_POD;
}

#define FOREACH_EDGE(edge, overview)                                                               \
    for (Edge * (edge) = (overview)->edges;                                                        \
         (edge) < (overview)->edges + (overview)->report.rows.count; (edge)++)
