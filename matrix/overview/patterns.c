/* Correlation. A pattern sorts paths into sets, such as all those to one host. A set holds when
 * enough of its paths fail alike and next to none gets further. The widest patterns go first, and
 * each takes the paths that it explains. */
#include "matrix/overview/steps.h"

/* Reports are a round apart, so one path in this many may disagree with its set. */
enum {
    TOLERANCE = 10
};

/* How much of an edge's channel the edges of a set share. */
typedef enum Width {
    ANY_PORT,
    ONE_NETWORK,
    ONE_PORT,
} Width;

typedef struct Key {
    uint32_t first, second, channel;
} Key;

typedef struct Entry {
    Key key;
    Cause family;
    Edge *edge;
    uint32_t levels[LEVEL_COUNT]; /* in the first entry of a key: how all its edges fare */
} Entry;

/* What the failing edges of one set have to show. */
typedef struct Support {
    size_t edges, sources, targets, far_zones, living;
    bool both_ways;
} Support;

typedef struct Pattern {
    /* Returns false for an edge that belongs to none of its sets. */
    bool (*sort)(const Edge *edge, Key *key);
    Shape shape;
    Width widest, narrowest;
    unsigned sources, targets; /* at least */
    bool partial;              /* it holds whatever other paths do */
    bool (*check)(const Support *support);
} Pattern;

static uint32_t zone_id(const Host *host) {
    return host->zone ? host->zone->id : 0;
}

static bool crosses_zones(const Edge *edge) {
    return edge->from->zone && edge->to->zone && edge->from->zone != edge->to->zone;
}

static bool set_key(Key *key, uint32_t first, uint32_t second) {
    *key = (Key){first, second};
    return true;
}

static bool set_unordered_key(Key *key, uint32_t a, uint32_t b) {
    return a < b ? set_key(key, a, b) : set_key(key, b, a);
}

static bool by_finder(const Edge *edge, Key *key) {
    return cause_is_local(edge->row->verdict.cause) && set_key(key, edge->from->id, 0);
}

/* A server says the same to its own node as to the others. */
static bool by_nothing(const Edge *edge, Key *key) {
    return (edge->from != edge->to || edge_family(edge) != CAUSE_NONE) && set_key(key, 0, 0);
}

static bool by_zone_entered(const Edge *edge, Key *key) {
    return crosses_zones(edge) && set_key(key, zone_id(edge->to), 0);
}

static bool by_zone_left(const Edge *edge, Key *key) {
    return crosses_zones(edge) && set_key(key, zone_id(edge->from), 0);
}

static bool by_two_zones(const Edge *edge, Key *key) {
    return crosses_zones(edge) && set_unordered_key(key, zone_id(edge->from), zone_id(edge->to));
}

static bool by_zone_direction(const Edge *edge, Key *key) {
    return crosses_zones(edge) && set_key(key, zone_id(edge->from), zone_id(edge->to));
}

static bool by_source_zone(const Edge *edge, Key *key) {
    return edge->from != edge->to && edge->from->zone && set_key(key, zone_id(edge->from), 0);
}

static bool by_zone_and_target(const Edge *edge, Key *key) {
    return by_source_zone(edge, key) && set_key(key, zone_id(edge->from), edge->to->id);
}

static bool by_target(const Edge *edge, Key *key) {
    return set_key(key, edge->to->id, 0);
}

static bool by_source(const Edge *edge, Key *key) {
    return edge->from != edge->to && set_key(key, edge->from->id, 0);
}

static bool by_two_hosts(const Edge *edge, Key *key) {
    return set_unordered_key(key, edge->from->id, edge->to->id);
}

static bool by_direction(const Edge *edge, Key *key) {
    return set_key(key, edge->from->id, edge->to->id);
}

/* Paths that share no end are no mesh, and may well fail for reasons of their own. */
static bool forms_mesh(const Support *support) {
    return support->edges > support->sources && support->edges > support->targets;
}

static bool spans_zones(const Support *support) {
    return support->far_zones >= 2;
}

/* The few paths from one zone to another may all lead to nodes that are simply down. */
static bool ends_live(const Support *support) {
    return support->living * 2 > support->edges;
}

static bool ends_live_both_ways(const Support *support) {
    return support->both_ways && ends_live(support);
}

static const Pattern patterns[] = {
    {by_finder, SHAPE_LOCAL, ANY_PORT, ANY_PORT, 1, 1, true},
    {by_nothing, SHAPE_EVERYWHERE, ANY_PORT, ONE_PORT, 2, 2, false, forms_mesh},
    {by_zone_entered, SHAPE_INTO_ZONE, ANY_PORT, ONE_PORT, 2, 2, false, spans_zones},
    {by_zone_left, SHAPE_OUT_OF_ZONE, ANY_PORT, ONE_PORT, 2, 2, false, spans_zones},
    {by_two_zones, SHAPE_BETWEEN_ZONES, ANY_PORT, ONE_PORT, 4, 4, false, ends_live_both_ways},
    {by_zone_direction, SHAPE_ZONE_TO_ZONE, ANY_PORT, ONE_PORT, 2, 2, false, ends_live},
    {by_target, SHAPE_TARGET, ANY_PORT, ONE_PORT, 2, 1},
    {by_source_zone, SHAPE_ZONE_TO_TARGETS, ONE_PORT, ONE_PORT, 2, 1},
    {by_zone_and_target, SHAPE_ZONE_TO_TARGETS, ONE_PORT, ONE_PORT, 3, 1},
    {by_source, SHAPE_SOURCE, ANY_PORT, ONE_PORT, 1, 2},
    {by_two_hosts, SHAPE_BOTH_WAYS, ANY_PORT, ONE_PORT, 2, 2},
    {by_target, SHAPE_SOME_SOURCES, ONE_PORT, ONE_PORT, 2, 1, true},
    {by_source, SHAPE_SOME_TARGETS, ONE_PORT, ONE_PORT, 1, 2, true},
    {by_direction, SHAPE_PAIR, ANY_PORT, ANY_PORT, 1, 1, true},
};

typedef struct Search {
    const Overview *overview;
    Edges open; /* troubled edges that are in no group yet */
    ARRAY(Entry) entries;
    Groups groups;
    /* For counting distinct ends: the `turn` in which each host was last seen. */
    size_t *as_source, *as_target, turn;
} Search;

static bool key_of(const Pattern *pattern, Width width, const Edge *edge, Key *key) {
    if (!pattern->sort(edge, key))
        return false;
    key->channel = width == ONE_PORT      ? edge_channel(edge)
                   : width == ONE_NETWORK ? edge->reporter->pod
                                          : 0;
    return true;
}

static int compare_keys(const Key *a, const Key *b) {
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    if (a->second != b->second)
        return a->second < b->second ? -1 : 1;
    return (a->channel > b->channel) - (a->channel < b->channel);
}

static int compare_entries(const void *left, const void *right) {
    const Entry *a = left, *b = right;
    int order = compare_keys(&a->key, &b->key);
    if (order || a->family != b->family)
        return order ? order : (int)a->family - (int)b->family;
    return a->edge < b->edge ? -1 : a->edge > b->edge;
}

static Entry *first_with(const Search *search, const Key *key) {
    size_t low = 0, high = search->entries.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare_keys(&search->entries.items[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    Entry *entry = &search->entries.items[low];
    return low < search->entries.count && !compare_keys(&entry->key, key) ? entry : nullptr;
}

/* That a node reaches its own port says nothing of the way there. */
static void count_levels(Search *search, const Pattern *pattern, Width width) {
    FOREACH_EDGE(edge, search->overview) {
        Key key;
        if (edge->level <= LEVEL_UNREACHED || edge->from == edge->to || !edge_fresh(edge) ||
            !key_of(pattern, width, edge, &key))
            continue;
        Entry *entry = first_with(search, &key);
        if (entry)
            entry->levels[edge->level]++;
    }
}

static Support support_of(Search *search, const Entry *set, size_t count) {
    Support support = {.edges = count, .far_zones = 1};
    const Edge *first = set->edge;
    search->turn++;
    for (const Entry *entry = set; entry < set + count; entry++) {
        const Host *from = entry->edge->from, *to = entry->edge->to;
        support.sources += search->as_source[from->id] != search->turn;
        support.targets += search->as_target[to->id] != search->turn;
        search->as_source[from->id] = search->as_target[to->id] = search->turn;
        support.living += (to->alive && from->reaching) || (to->zone && !to->zone->alive);
        support.both_ways = support.both_ways || from->zone != first->from->zone;
        if (from->zone != first->from->zone || to->zone != first->to->zone)
            support.far_zones = 2;
    }
    return support;
}

static bool holds(Search *search, const Pattern *pattern, const Entry *set, size_t count) {
    const Entry *first = first_with(search, &set->key);
    size_t against = 0;
    for (Level level = set->edge->level + 1; level < LEVEL_COUNT; level++)
        against += first->levels[level];
    if (against * TOLERANCE > count)
        return false;
    Support support = support_of(search, set, count);
    return support.sources >= pattern->sources && support.targets >= pattern->targets &&
           (!pattern->check || pattern->check(&support));
}

static size_t set_size(const Search *search, const Entry *set) {
    const Entry *end = search->entries.items + search->entries.count, *next = set;
    while (next < end && !compare_keys(&next->key, &set->key) && next->family == set->family)
        next++;
    return (size_t)(next - set);
}

static void sort_open_edges(Search *search, const Pattern *pattern, Width width) {
    size_t kept = 0;
    search->entries.count = 0;
    FOREACH (edge, &search->open) {
        Entry entry = {.family = edge_family(*edge), .edge = *edge};
        if (key_of(pattern, width, *edge, &entry.key))
            ARRAY_PUSH(&search->entries, entry);
        else
            search->open.items[kept++] = *edge;
    }
    search->open.count = kept;
    ARRAY_SORT(&search->entries, compare_entries);
}

static void apply(Search *search, const Pattern *pattern, Width width) {
    sort_open_edges(search, pattern, width);
    if (search->entries.count && !pattern->partial)
        count_levels(search, pattern, width);
    for (size_t at = 0, count; at < search->entries.count; at += count) {
        const Entry *set = &search->entries.items[at];
        count = set_size(search, set);
        Edges *place = &search->open;
        if (holds(search, pattern, set, count)) {
            Group *group = ARRAY_ADD(&search->groups);
            *group = (Group){.shape = pattern->shape, .whole = width != ONE_PORT, .alike = 1};
            place = &group->edges;
        }
        for (size_t i = 0; i < count; i++)
            ARRAY_PUSH(place, set[i].edge);
    }
}

static void add_followers(const Overview *overview, Groups *groups) {
    AUTO_FREE size_t *group_of = xcalloc(overview->report.rows.count, sizeof *group_of);
    FOREACH (group, groups)
        FOREACH (edge, &group->edges)
            group_of[*edge - overview->edges] = (size_t)(group - groups->items);
    FOREACH_EDGE(edge, overview)
    if (edge->leader && groups->count)
        ARRAY_PUSH(&groups->items[group_of[edge_root(edge) - overview->edges]].followers, edge);
}

Groups patterns_find(const Overview *overview) {
    AUTO_FREE size_t *as_source = xcalloc(overview->hosts.count + 1, sizeof(size_t));
    AUTO_FREE size_t *as_target = xcalloc(overview->hosts.count + 1, sizeof(size_t));
    Search search = {.overview = overview, .as_source = as_source, .as_target = as_target};
    FOREACH_EDGE(edge, overview) {
        if (!edge_troubled(edge) || edge->leader)
            continue;
        if (edge_fresh(edge)) {
            ARRAY_PUSH(&search.open, edge);
            continue;
        }
        Group *group = ARRAY_ADD(&search.groups);
        *group = (Group){.shape = SHAPE_OLD, .alike = 1};
        ARRAY_PUSH(&group->edges, edge);
    }
    FOREACH_STATIC (pattern, patterns)
        for (Width width = pattern->widest; width <= pattern->narrowest; width++)
            apply(&search, pattern, width);
    ARRAY_CLEAR(&search.open);
    ARRAY_CLEAR(&search.entries);
    add_followers(overview, &search.groups);
    return search.groups;
}
