#include "matrix/overview/sheet.h"

#include "matrix/overview/steps.h"

enum {
    MOST_ZONES = 6,    /* more have no columns or lines of their own */
    MOST_OUTLIERS = 3, /* so few nodes that fare alike still get a line each */
    NO_COLUMN = UINT16_MAX,
};

#define KIND(name) (1U << KIND_##name)
#define ORDINARY                                                                                   \
    (KIND(NODE_APISERVER) | KIND(SERVICE_APISERVER) | KIND(SELF_EXTERNAL) | KIND(POD_DNS) |        \
     KIND(CUSTOM) | KIND(OBSERVED))
#define CONTROL_PLANE (KIND(APISERVER_ETCD) | KIND(ETCD_PEER) | KIND(APISERVER_KUBELET))
#define MESH (KIND(NODE_NODE) | KIND(POD_POD))

typedef struct Topic {
    const char *title;
    bool pod;
    unsigned kinds;
} Topic;

static const Topic topics[] = {
    {"From nodes", false, ORDINARY}, {"Within the control plane", false, CONTROL_PLANE},
    {"Between nodes", false, MESH},  {"From pods", true, ORDINARY | CONTROL_PLANE},
    {"Between pods", true, MESH},
};

typedef struct Layout {
    const Overview *overview;
    const Room *room;
    const Topic *topic;
    Sheet *sheet;
    uint16_t *column_of; /* for each edge */
    size_t inward;       /* the column of the paths that lead to a band's nodes, or NO_COLUMN */
    bool by_zone;
} Layout;

/* Edges with one key share a column. Those of another kind never do. */
typedef struct Heading {
    uint32_t kind, place, port;
    Edge *edge;
} Heading;

typedef ARRAY(Heading) Headings;

static bool is_loopback(const Edge *edge) {
    const char *address = edge->row->address;
    return edge->from == edge->to && address &&
           (text_after(address, "127.") || text_after(address, "[::1]"));
}

static Heading heading_of(const Layout *layout, Edge *edge) {
    Heading heading = {.kind = edge->row->kind, .edge = edge};
    if (layout->topic->kinds != MESH) {
        heading.place = is_loopback(edge) ? 0 : edge->to->id;
        heading.port = edge->port;
    } else if (layout->sheet->peers) {
        heading.place = edge->to->id;
    } else if (layout->by_zone && edge->to->zone) {
        heading.place = edge->to->zone->id;
    }
    return heading;
}

static int compare_headings(const void *left, const void *right) {
    const Heading *a = left, *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->place != b->place)
        return a->place < b->place ? -1 : 1;
    return (a->port > b->port) - (a->port < b->port);
}

static Column column_for(const Layout *layout, const Heading *heading, size_t targets) {
    const Edge *edge = heading->edge;
    if (layout->sheet->peers)
        return (Column){xstrdup(edge->to->name)};
    if (layout->topic->kinds == MESH)
        return (Column){heading->place ? text_format("to %s", edge->to->zone->name)
                                       : xstrdup(layout->by_zone ? "to others" : "to peers")};
    Column column = {xstrdup(kind_name(edge->row->kind))};
    if (targets > layout->room->targets)
        column.subtitle = text_format("%zu targets", targets);
    else if (is_loopback(edge))
        column.subtitle = text_format("localhost:%u", edge->port);
    else if (edge->row->kind == KIND_POD_DNS || !edge->port)
        column.subtitle = xstrdup(edge->to->name);
    else
        column.subtitle = text_format(strchr(edge->to->name, ':') ? "[%s]:%u" : "%s:%u",
                                      edge->to->name, edge->port);
    return column;
}

/* Gives columns to the headings of one kind, and returns the end of those. */
static const Heading *add_columns(Layout *layout, const Heading *first, const Heading *end) {
    const Heading *last = first;
    size_t targets = 1;
    for (; last + 1 < end && last[1].kind == first->kind; last++)
        targets += compare_headings(last, last + 1) != 0;
    size_t most =
        layout->topic->kinds == MESH ? layout->room->peers + MOST_ZONES : layout->room->targets;
    for (const Heading *heading = first; heading <= last; heading++) {
        if (heading == first || (targets <= most && compare_headings(heading - 1, heading)))
            ARRAY_PUSH(&layout->sheet->columns, column_for(layout, heading, targets));
        layout->column_of[heading->edge - layout->overview->edges] =
            (uint16_t)(layout->sheet->columns.count - 1);
    }
    return last + 1;
}

static void make_columns(Layout *layout) {
    Headings headings = {};
    FOREACH_EDGE(edge, layout->overview) {
        layout->column_of[edge - layout->overview->edges] = NO_COLUMN;
        if (edge->reporter->pod == layout->topic->pod &&
            layout->topic->kinds & 1U << edge->row->kind &&
            edge->row->verdict.status != STATUS_SKIPPED)
            ARRAY_PUSH(&headings, heading_of(layout, edge));
    }
    ARRAY_SORT(&headings, compare_headings);
    for (size_t at = 0; at < headings.count;)
        at = (size_t)(add_columns(layout, headings.items + at, headings.items + headings.count) -
                      headings.items);
    if (headings.count && layout->topic->kinds == MESH && !layout->sheet->peers) {
        layout->inward = layout->sheet->columns.count;
        ARRAY_PUSH(&layout->sheet->columns, (Column){xstrdup("from peers")});
    }
    ARRAY_CLEAR(&headings);
}

static void tile_add(Tile *tile, Edge *edge) {
    Status status = edge->row->verdict.status;
    if (!tile->worst || status > tile->worst->row->verdict.status) {
        tile->worst = edge;
        tile->as_bad = 0;
    }
    tile->as_bad += status == tile->worst->row->verdict.status;
    ARRAY_PUSH(&tile->edges, edge);
}

static void band_clear(Band *band, size_t columns) {
    for (size_t i = 0; band->tiles && i < columns; i++)
        ARRAY_CLEAR(&band->tiles[i].edges);
    host_set_clear(&band->nodes);
    free(band->tiles);
    free(band->title);
    free(band->zone);
    free(band->remark);
    *band = (Band){};
}

static void add_node(Layout *layout, const Reporter *reporter) {
    const Host *node = reporter->host;
    Band band = {.tiles = xcalloc(layout->sheet->columns.count, sizeof(Tile)),
                 .zone = xstrdup(node->zone ? node->zone->name : nullptr),
                 .remark = reporter_remark(reporter)};
    bool shown = layout->topic->kinds != CONTROL_PLANE;
    for (size_t i = reporter->first_row; i < reporter->first_row + reporter->rows; i++)
        if (layout->column_of[i] != NO_COLUMN) {
            tile_add(&band.tiles[layout->column_of[i]], &layout->overview->edges[i]);
            shown = true;
        }
    FOREACH (edge, &node->in)
        if (layout->inward != NO_COLUMN &&
            layout->column_of[*edge - layout->overview->edges] != NO_COLUMN)
            tile_add(&band.tiles[layout->inward], *edge);
    host_set_add(&band.nodes, node);
    if (shown)
        ARRAY_PUSH(&layout->sheet->bands, band);
    else
        band_clear(&band, layout->sheet->columns.count);
}

static bool tile_troubled(const Tile *tile) {
    return tile->worst && tile->worst->row->verdict.status > STATUS_OK;
}

/* Nodes with the same text here fare alike. Which peers a node samples is no difference. */
static char *likeness_of(const Layout *layout, const Band *band) {
    Buffer text = {};
    buffer_format(&text, "%s|%s", layout->by_zone && band->zone ? band->zone : "",
                  band->remark ? band->remark : "");
    for (size_t i = 0; i < layout->sheet->columns.count; i++) {
        const Tile *tile = &band->tiles[i];
        if (tile_troubled(tile))
            buffer_format(&text, "|%zu %d %d", i, tile->worst->row->verdict.cause,
                          i == layout->inward && tile->as_bad == tile->edges.count);
    }
    return text.data;
}

static void keep_if_same(char **text, const char *other) {
    if (!text_equal(*text, other))
        text_set(text, "various");
}

static void band_absorb(Band *band, Band *other, size_t columns) {
    FOREACH (node, &other->nodes.hosts)
        host_set_add(&band->nodes, *node);
    for (size_t i = 0; i < columns; i++)
        FOREACH (edge, &other->tiles[i].edges)
            tile_add(&band->tiles[i], *edge);
    keep_if_same(&band->zone, other->zone);
    keep_if_same(&band->remark, other->remark);
    band_clear(other, columns);
}

/* 0 for a band with nothing to remark; most for one whose paths all fail somewhere. */
static unsigned oddness(const Band *band, const Sheet *sheet) {
    unsigned odd = band->remark != nullptr;
    for (size_t i = 0; i < sheet->columns.count; i++) {
        const Tile *tile = &band->tiles[i];
        if (tile_troubled(tile))
            odd |= tile->as_bad == tile->edges.count ? 6 : 2;
    }
    return odd;
}

/* Emptied bands go last. */
static int by_oddness(const void *left, const void *right, void *sheet) {
    const Band *a = left, *b = right;
    if (!a->tiles || !b->tiles)
        return !a->tiles - !b->tiles;
    unsigned first = oddness(a, sheet), second = oddness(b, sheet);
    if (first != second)
        return first > second ? -1 : 1;
    if (first && a->nodes.hosts.count != b->nodes.hosts.count)
        return a->nodes.hosts.count > b->nodes.hosts.count ? -1 : 1;
    int order = strverscmp(a->zone ? a->zone : "", b->zone ? b->zone : "");
    return order ? order : a->nodes.hosts.items[0]->id < b->nodes.hosts.items[0]->id ? -1 : 1;
}

static void sort_bands(Sheet *sheet) {
    qsort_r(sheet->bands.items, sheet->bands.count, sizeof(Band), by_oddness, sheet);
    while (!sheet->bands.items[sheet->bands.count - 1].tiles)
        sheet->bands.count--;
}

static void group_alike(const Layout *layout) {
    Sheet *sheet = layout->sheet;
    AUTO_CLEAR(map_clear) Map firsts = {};
    AUTO_FREE Band **first_of = xcalloc(sheet->bands.count, sizeof(Band *));
    AUTO_FREE size_t *sizes = xcalloc(sheet->bands.count, sizeof *sizes);
    FOREACH (band, &sheet->bands) {
        AUTO_FREE char *likeness = likeness_of(layout, band);
        void **slot = map_text_slot(&firsts, likeness);
        Band *first = first_of[band - sheet->bands.items] = *slot = *slot ? *slot : band;
        sizes[first - sheet->bands.items]++;
    }
    FOREACH (band, &sheet->bands) {
        Band *first = first_of[band - sheet->bands.items];
        if (first != band && sizes[first - sheet->bands.items] > MOST_OUTLIERS)
            band_absorb(first, band, sheet->columns.count);
    }
    sort_bands(sheet);
}

/* The odd bands that there is no room for become one. */
static void group_rest(const Layout *layout) {
    Sheet *sheet = layout->sheet;
    for (size_t i = layout->room->lines; i < sheet->bands.count; i++)
        if (oddness(&sheet->bands.items[i], sheet))
            band_absorb(&sheet->bands.items[layout->room->lines - 1], &sheet->bands.items[i],
                        sheet->columns.count);
    sort_bands(sheet);
}

static void make_bands(Layout *layout) {
    Sheet *sheet = layout->sheet;
    FOREACH (reporter, &layout->overview->reporters)
        if ((*reporter)->pod == layout->topic->pod)
            add_node(layout, *reporter);
    if (sheet->bands.count > layout->room->lines) {
        group_alike(layout);
        group_rest(layout);
    }
    FOREACH (band, &sheet->bands) {
        band->title = host_set_title(&band->nodes);
        sheet->zones = sheet->zones || band->zone;
        sheet->remarks = sheet->remarks || band->remark;
    }
}

Sheets sheets_make(const Overview *overview, const Room *room) {
    Sheets sheets = {};
    AUTO_FREE uint16_t *column_of = xcalloc(overview->report.rows.count, sizeof *column_of);
    size_t nodes = 0;
    FOREACH (host, &overview->hosts)
        nodes += (*host)->is_node;
    FOREACH_STATIC (topic, topics) {
        Sheet sheet = {.title = topic->title,
                       .peers = topic->kinds == MESH && nodes <= room->peers};
        Layout layout = {.overview = overview,
                         .room = room,
                         .topic = topic,
                         .sheet = &sheet,
                         .column_of = column_of,
                         .inward = NO_COLUMN,
                         .by_zone =
                             overview->zones.count > 1 && overview->zones.count <= MOST_ZONES};
        make_columns(&layout);
        if (!sheet.columns.count)
            continue;
        make_bands(&layout);
        ARRAY_PUSH(&sheets, sheet);
    }
    return sheets;
}

void sheets_clear(Sheets *sheets) {
    FOREACH (sheet, sheets) {
        FOREACH (band, &sheet->bands)
            band_clear(band, sheet->columns.count);
        FOREACH (column, &sheet->columns) {
            free(column->title);
            free(column->subtitle);
        }
        ARRAY_CLEAR(&sheet->bands);
        ARRAY_CLEAR(&sheet->columns);
    }
    ARRAY_CLEAR(sheets);
}

Mark tile_mark(const Tile *tile) {
    return tile->worst ? status_mark(tile->worst->row->verdict.status) : (Mark){""};
}

char *tile_text(const Tile *tile) {
    if (!tile->worst)
        return xstrdup("");
    const Row *row = tile->worst->row;
    const char *sign = tile_mark(tile).sign;
    size_t count = tile->edges.count;
    if (!tile_troubled(tile)) {
        usec_t total = 0;
        for (Stage stage = 0; stage < STAGE_COUNT; stage++)
            total += row->timings[stage];
        return count > 1 ? text_format("%s all %zu", sign, count)
                         : text_format("%s %s", sign, duration_text(total).text);
    }
    const char *code = row->verdict.cause ? cause_info(row->verdict.cause)->code : "incomplete";
    if (count == 1)
        return text_format("%s %s", sign, code);
    if (tile->as_bad == count)
        return text_format("%s all %zu %s", sign, count, code);
    return text_format("%s %zu of %zu %s", sign, tile->as_bad, count, code);
}
