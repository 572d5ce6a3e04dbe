/* Who is at each end of each path. */
#include "matrix/overview/steps.h"

enum {
    DNS_PORT = 53
};

typedef struct Directory {
    Overview *overview;
    Map nodes, strangers, zones; /* by name */
    Map owners;                  /* a node for each address, or `contested` */
    Host contested;
} Directory;

/* The two parts of "192.0.2.1:443" or "[2001:db8::1]:443". */
typedef struct Endpoint {
    char host[256];
    uint16_t port;
} Endpoint;

static Endpoint endpoint_of(const char *text) {
    Endpoint endpoint;
    const char *colon = strrchr(text, ':');
    size_t size = colon ? (size_t)(colon - text) : strlen(text);
    endpoint.port = colon ? (uint16_t)strtoul(colon + 1, nullptr, 10) : 0;
    if (size >= 2 && *text == '[') {
        text++;
        size -= 2;
    }
    size = size < sizeof endpoint.host ? size : sizeof endpoint.host - 1;
    memcpy(endpoint.host, text, size);
    endpoint.host[size] = '\0';
    return endpoint;
}

static Host *host_called(Directory *directory, const char *name, bool is_node) {
    void **slot = map_text_slot(is_node ? &directory->nodes : &directory->strangers, name);
    if (!*slot) {
        Host *host = *slot = NEW(Host);
        ARRAY_PUSH(&directory->overview->hosts, host);
        *host = (Host){.name = xstrdup(name),
                       .id = (uint32_t)directory->overview->hosts.count,
                       .is_node = is_node};
    }
    return *slot;
}

static Zone *zone_called(Directory *directory, const char *name) {
    void **slot = map_text_slot(&directory->zones, name);
    if (!*slot) {
        Zone *zone = *slot = NEW(Zone);
        ARRAY_PUSH(&directory->overview->zones, zone);
        *zone = (Zone){.name = name, .id = (uint32_t)directory->overview->zones.count};
    }
    return *slot;
}

/* An address that several nodes have, as that of docker0, tells none of them apart. */
static void claim(Directory *directory, const char *address, Host *node) {
    if (host_is_loopback(address))
        return;
    void **owner = map_text_slot(&directory->owners, address);
    *owner = !*owner || *owner == node ? node : &directory->contested;
}

static void enter_node(Directory *directory, Reporter *reporter) {
    Host *node = reporter->host = host_called(directory, reporter->node, true);
    node->reporters[reporter->pod] = reporter;
    if (!node->zone && reporter->zone && *reporter->zone)
        node->zone = zone_called(directory, reporter->zone);
    if (reporter->address)
        claim(directory, endpoint_of(reporter->address).host, node);
}

static void enter_addresses(Directory *directory, const Reporter *reporter) {
    const char *last = nullptr;
    for (size_t i = 0; i < reporter->rows && reporter->presence == PRESENCE_FRESH; i++) {
        const Row *row = &directory->overview->report.rows.items[reporter->first_row + i];
        /* Under IPVS, a Service IP is the source of the connections to it. */
        if (row->source && row->kind != KIND_SERVICE_APISERVER && !text_equal(row->source, last))
            claim(directory, last = row->source, reporter->host);
    }
}

/* A silent node's addresses are known only from the paths of others. */
static void enter_peer(Directory *directory, const Edge *edge) {
    const Row *row = edge->row;
    const Reporter *peer = edge->to->reporters[edge->reporter->pod];
    if (row->address && !row->proxy && edge_fresh(edge) &&
        !(peer && peer->presence == PRESENCE_FRESH))
        claim(directory, endpoint_of(row->address).host, edge->to);
}

static Endpoint destination_of(const Row *row) {
    if (row->address && !row->proxy)
        return endpoint_of(row->address);
    AUTO_FREE char *named = row_endpoint(row);
    return endpoint_of(named);
}

static Host *host_at(Directory *directory, const Edge *edge, const Endpoint *endpoint) {
    if (host_is_loopback(endpoint->host))
        return edge->from;
    Host *owner = map_text_get(&directory->owners, endpoint->host);
    if (owner && owner != &directory->contested)
        return owner;
    return text_equal(edge->row->source, endpoint->host) && owner
               ? edge->from
               : host_called(directory, endpoint->host, false);
}

static void aim(Directory *directory, Edge *edge) {
    const Row *row = edge->row;
    if (row->kind == KIND_POD_DNS || row->verdict.cause == CAUSE_DNS_FAILING) {
        edge->to = host_called(directory, edge->reporter->pod ? "cluster DNS" : "DNS", false);
        edge->port = DNS_PORT;
        return;
    }
    Endpoint endpoint = destination_of(row);
    edge->port = endpoint.port;
    if (!edge->to)
        edge->to = host_at(directory, edge, &endpoint);
}

static Level level_of(const Row *row) {
    const Verdict *verdict = &row->verdict;
    if (!verdict->cause)
        return verdict->status == STATUS_OK ? LEVEL_WORKS : LEVEL_NONE;
    /* A path that nothing depends on is called degraded however badly it fails. */
    switch (cause_info(verdict->cause)->status) {
    case STATUS_OK:
        return LEVEL_WORKS;
    case STATUS_DEGRADED:
        return LEVEL_DEGRADED;
    default:
        break;
    }
    bool answered = verdict->cause == CAUSE_NOT_LISTENING || verdict->cause == CAUSE_INTERMITTENT ||
                    verdict->cause == CAUSE_STUCK_CONNECTION;
    return verdict->stage > STAGE_TCP || answered ? LEVEL_FAILS : LEVEL_UNREACHED;
}

static void connect_ends(Edge *edge) {
    if (edge->level == LEVEL_NONE || !edge_fresh(edge))
        return;
    if (edge->from == edge->to) {
        ARRAY_PUSH(&edge->from->own, edge);
        return;
    }
    ARRAY_PUSH(&edge->from->out, edge);
    ARRAY_PUSH(&edge->to->in, edge);
    if (edge->level == LEVEL_UNREACHED)
        return;
    edge->from->reaching = edge->to->alive = true;
    if (edge->to->zone)
        edge->to->zone->alive = true;
}

static void make_edges(Directory *directory, Reporter *reporter) {
    Overview *overview = directory->overview;
    for (size_t i = reporter->first_row; i < reporter->first_row + reporter->rows; i++) {
        Row *row = &overview->report.rows.items[i];
        Edge *edge = &overview->edges[i];
        *edge = (Edge){
            .row = row, .reporter = reporter, .from = reporter->host, .level = level_of(row)};
        if (row->to && *row->to) {
            edge->to = host_called(directory, row->to, true);
            enter_peer(directory, edge);
        }
    }
}

void graph_build(Overview *overview) {
    Directory directory = {.overview = overview};
    overview->edges = xcalloc(overview->report.rows.count, sizeof(Edge));
    FOREACH (reporter, &overview->reporters) {
        enter_node(&directory, *reporter);
        enter_addresses(&directory, *reporter);
    }
    overview->nodes = overview->hosts.count;
    FOREACH (reporter, &overview->reporters)
        make_edges(&directory, *reporter);
    FOREACH_EDGE(edge, overview) {
        aim(&directory, edge);
        connect_ends(edge);
    }
    Map *maps[] = {&directory.nodes, &directory.strangers, &directory.zones, &directory.owners};
    FOREACH_STATIC (map, maps)
        map_clear(*map);
}

bool cause_is_local(Cause cause) {
    switch (cause) {
    case CAUSE_NO_ROUTE:
    case CAUSE_ROUTE_SHADOWED:
    case CAUSE_LOCAL_FIREWALL:
    case CAUSE_AGENT_BLOCKED:
    case CAUSE_REVERSE_PATH_FILTER:
    case CAUSE_CONNTRACK_FULL:
    case CAUSE_PORTS_EXHAUSTED:
    case CAUSE_SERVICE_NOT_TRANSLATED:
    case CAUSE_WRONG_BIND_ADDRESS:
    case CAUSE_ACCEPT_QUEUE_FULL:
    case CAUSE_STALE_ADDRESS:
    case CAUSE_KUBELET_DOWN:
    case CAUSE_HAIRPIN_BROKEN:
    case CAUSE_STUCK_CONNECTION:
    case CAUSE_CLIENT_CERT_EXPIRED:
        return true;
    default:
        return false;
    }
}

Cause edge_family(const Edge *edge) {
    const Verdict *verdict = &edge->row->verdict;
    switch (verdict->cause) {
    case CAUSE_PORT_FILTERED:
    case CAUSE_HOST_SILENT:
    case CAUSE_HOST_UNREACHABLE:
    case CAUSE_NO_NEIGHBOUR:
    case CAUSE_FIREWALL_REJECT:
        return CAUSE_NONE;
    case CAUSE_UNKNOWN:
        return verdict->stage == STAGE_TCP ? CAUSE_NONE : CAUSE_UNKNOWN;
    default:
        return verdict->cause;
    }
}
