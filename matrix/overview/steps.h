/* The steps of overview_conclude, in their order, and what they share. */
#pragma once

#include "matrix/overview/names.h"

/* Makes the hosts, the zones and an edge for each row. */
void graph_build(Overview *overview);
/* Gives a leader to each edge whose fault follows from another's. */
void consequences_link(Overview *overview);

typedef enum Shape {
    SHAPE_LOCAL, /* the node has found the cause in itself */
    SHAPE_EVERYWHERE,
    SHAPE_INTO_ZONE,
    SHAPE_OUT_OF_ZONE,
    SHAPE_BETWEEN_ZONES,
    SHAPE_ZONE_TO_ZONE,
    SHAPE_TARGET,
    SHAPE_ZONE_TO_TARGETS,
    SHAPE_SOURCE,
    SHAPE_BOTH_WAYS,
    SHAPE_SOME_SOURCES,
    SHAPE_SOME_TARGETS,
    SHAPE_PAIR,
    SHAPE_NODE, /* both a source and a target */
    SHAPE_ZONE, /* both into it and out of it */
    SHAPE_OLD,  /* from an old report, and so compared with nothing */
} Shape;

/* Paths that one fault explains. */
typedef struct Group {
    Shape shape;
    Edges edges;      /* those with no leader; the first speaks for all */
    Edges followers;  /* those that they lead */
    bool whole;       /* the pattern holds on every port of its network */
    size_t alike;     /* how many groups of this shape it stands for */
    HostSet subjects; /* SHAPE_NODE: those nodes; SHAPE_ZONE: a node in that zone */
} Group;

typedef ARRAY(Group) Groups;

void group_clear(Group *group);

/* Puts each troubled edge into one group. */
Groups patterns_find(const Overview *overview);
/* Merges the groups that are one fault, and those that are too many to read one by one. */
void groups_merge(Groups *groups);
/* Words the group's finding. */
void account_give(const Group *group, Finding *finding);
/* Says in the report who is silent or old, and what their neighbours see. */
void attendance_note(Overview *overview);

/* Whether a node can find this cause only in itself. */
bool cause_is_local(Cause cause);
/* What edges must share to have one explanation: the cause, or 0 for all kinds of silence. */
Cause edge_family(const Edge *edge);

static inline Edge *edge_root(Edge *edge) {
    while (edge->leader)
        edge = edge->leader;
    return edge;
}

/* The network and port in one number, which is never 0. */
static inline uint32_t edge_channel(const Edge *edge) {
    return (uint32_t)(1 + edge->reporter->pod) << 16 | edge->port;
}

/* How the other agents' paths to this one fare. */
typedef struct Neighbours {
    size_t working, refused, failing;
} Neighbours;

Neighbours neighbours_of(const Reporter *reporter);
/* "silent", "2 hours old", "draining"; null if there is nothing to say. The caller frees it. */
char *reporter_remark(const Reporter *reporter);
