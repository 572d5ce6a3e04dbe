/* Fewer groups: those that are one fault seen from two sides, and those that differ only in where
 * they are. */
#include "matrix/overview/steps.h"

/* From this many on, groups of one shape and cause are a single finding. */
enum {
    MANY_ALIKE = 4
};

typedef struct Likeness {
    uint32_t shape, family, detail, subject;
} Likeness;

void group_clear(Group *group) {
    ARRAY_CLEAR(&group->edges);
    ARRAY_CLEAR(&group->followers);
    host_set_clear(&group->subjects);
}

static void absorb(Group *group, Group *other) {
    FOREACH (edge, &other->edges)
        ARRAY_PUSH(&group->edges, *edge);
    FOREACH (edge, &other->followers)
        ARRAY_PUSH(&group->followers, *edge);
    group->whole = group->whole && other->whole;
    FOREACH (host, &other->subjects.hosts)
        host_set_add(&group->subjects, *host);
    group_clear(other);
}

static void drop_empty(Groups *groups) {
    size_t kept = 0;
    FOREACH (group, groups)
        if (group->edges.count)
            groups->items[kept++] = *group;
    groups->count = kept;
}

/* The place of the first group that is about this node, zone or everything. */
static void **subject_slot(Map *subjects, Shape kind, uint32_t id, const Edge *edge) {
    Likeness key = {.shape = kind, .family = edge_family(edge), .subject = id};
    return map_slot(subjects, &key, sizeof key);
}

static void join(Group *group, void **slot) {
    Group *earlier = *slot;
    if (!earlier) {
        *slot = group;
        return;
    }
    if ((earlier->shape == SHAPE_TARGET && group->shape == SHAPE_SOURCE) ||
        (earlier->shape == SHAPE_INTO_ZONE && group->shape == SHAPE_OUT_OF_ZONE)) {
        earlier->shape = group->shape == SHAPE_SOURCE ? SHAPE_NODE : SHAPE_ZONE;
        host_set_add(&earlier->subjects, group->edges.items[0]->from);
    }
    absorb(earlier, group);
}

static void offer(Group *group, void **slot) {
    if (!*slot)
        *slot = group;
}

static void merge_by_subject(Map *subjects, Group *group) {
    const Edge *edge = *group->edges.items;
    const Zone *from = edge->from->zone, *to = edge->to->zone;
    switch (group->shape) {
    case SHAPE_TARGET:
        join(group, subject_slot(subjects, SHAPE_NODE, edge->to->id, edge));
        break;
    case SHAPE_SOURCE:
        /* What a server says to others is not what its node hears from other servers. */
        if (edge_family(edge) == CAUSE_NONE || edge_family(edge) == CAUSE_MTU_BLACKHOLE ||
            edge_family(edge) == CAUSE_PACKET_LOSS || edge_family(edge) == CAUSE_INTERMITTENT)
            join(group, subject_slot(subjects, SHAPE_NODE, edge->from->id, edge));
        break;
    case SHAPE_INTO_ZONE:
        join(group, subject_slot(subjects, SHAPE_ZONE, to->id, edge));
        break;
    case SHAPE_OUT_OF_ZONE:
    case SHAPE_ZONE_TO_TARGETS:
        join(group, subject_slot(subjects, SHAPE_ZONE, from->id, edge));
        break;
    case SHAPE_BETWEEN_ZONES:
        offer(group, subject_slot(subjects, SHAPE_ZONE, to->id, edge));
        offer(group, subject_slot(subjects, SHAPE_ZONE, from->id, edge));
        break;
    default:
        break;
    }
}

static bool is_about_few(const Group *group) {
    return group->shape == SHAPE_LOCAL || group->shape == SHAPE_TARGET ||
           (group->shape >= SHAPE_SOURCE && group->shape != SHAPE_ZONE);
}

/* The slot holds the first such group, whose `alike` counts them. */
static void **likeness_slot(Map *likenesses, const Group *group) {
    const Edge *edge = *group->edges.items;
    /* Neighbouring outliers form partial sets by chance. */
    bool scattered = group->shape >= SHAPE_BOTH_WAYS && group->shape <= SHAPE_PAIR;
    Likeness key = {.shape = scattered && edge_between_agents(edge) ? SHAPE_PAIR : group->shape,
                    .family = edge_family(edge),
                    .detail = edge->row->verdict.cause,
                    .subject = edge_channel(edge)};
    return map_slot(likenesses, &key, sizeof key);
}

static void merge_alike(Groups *groups) {
    AUTO_CLEAR(map_clear) Map likenesses = {};
    FOREACH (group, groups) {
        void **slot = is_about_few(group) ? likeness_slot(&likenesses, group) : nullptr;
        if (slot && *slot)
            ((Group *)*slot)->alike++;
        else if (slot)
            *slot = group;
    }
    FOREACH (group, groups) {
        Group *first = is_about_few(group) ? *likeness_slot(&likenesses, group) : group;
        if (first->alike < MANY_ALIKE)
            first->alike = 1;
        if (first == group || first->alike == 1)
            continue;
        if (first->shape != group->shape)
            first->shape = SHAPE_PAIR;
        absorb(first, group);
    }
}

/* A path that something depends on; then a named cause; then the commonest; then the host network;
 * then a node's view of itself, which sees the most. */
static size_t fitness(const Edge *edge, const size_t *seen) {
    const Verdict *verdict = &edge->row->verdict;
    size_t rank = verdict->status * 2 + (verdict->cause != CAUSE_UNKNOWN);
    size_t common = seen[verdict->cause] < 1 << 20 ? seen[verdict->cause] : 1 << 20;
    return ((rank << 21 | common) << 1 | !edge->reporter->pod) << 1 | (edge->from == edge->to);
}

static void choose_speaker(Group *group) {
    size_t seen[CAUSE_COUNT] = {};
    FOREACH (edge, &group->edges)
        seen[(*edge)->row->verdict.cause]++;
    Edge **first = group->edges.items;
    FOREACH (edge, &group->edges)
        if (fitness(*edge, seen) > fitness(*first, seen)) {
            Edge *speaker = *edge;
            *edge = *first;
            *first = speaker;
        }
}

void groups_merge(Groups *groups) {
    AUTO_CLEAR(map_clear) Map subjects = {};
    FOREACH (group, groups)
        merge_by_subject(&subjects, group);
    drop_empty(groups);
    FOREACH (group, groups)
        choose_speaker(group);
    merge_alike(groups);
    drop_empty(groups);
}
