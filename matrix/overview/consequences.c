/* Which paths fail only because another does: on the same node, or at the far end. */
#include "matrix/overview/steps.h"

/* What the whole cluster knows, for paths whose far end is a balancer or a Service IP. */
typedef struct ControlPlane {
    Edge *etcd;    /* the worst trouble with etcd */
    Edge *absent;  /* an apiserver that its own node finds absent, if no apiserver answers */
    Edge *unready; /* one whose own node has found why it is not ready */
} ControlPlane;

/* Returns the edge whose fault explains this one's, or null. */
typedef Edge *Link(const Edge *edge, const ControlPlane *plane);

static Cause cause_of(const Edge *edge) {
    return edge->row->verdict.cause;
}

static bool is_silence(const Edge *edge) {
    return edge_troubled(edge) && edge_family(edge) == CAUSE_NONE;
}

static bool follow(Edge *edge, Edge *leader) {
    if (!leader || edge_root(leader) == edge)
        return false;
    edge->leader = edge_root(leader);
    return true;
}

/* Paths with the root's own cause stay apart, since they may fall into different patterns. */
static void keep_own_findings(const Overview *overview, const Reporter *reporter) {
    Edge *edges = overview->edges + reporter->first_row;
    FOREACH (finding, &reporter->report.findings) {
        Edge *root = &edges[*finding->rows.items];
        FOREACH (index, &finding->rows) {
            Edge *edge = &edges[*index];
            if (!edge->leader && (cause_of(edge) != cause_of(root) || !edge_fresh(edge)))
                follow(edge, root);
        }
    }
}

static bool server_absent(const Edge *own) {
    return cause_of(own) == CAUSE_NOT_LISTENING || cause_of(own) == CAUSE_WRONG_BIND_ADDRESS ||
           cause_of(own) == CAUSE_KUBELET_DOWN || cause_of(own) == CAUSE_STALE_ADDRESS;
}

/* Whether the fault loses packets on its node, whoever began the connection. */
static bool loses_packets(const Edge *edge) {
    Cause cause = cause_of(edge);
    return cause == CAUSE_LOCAL_FIREWALL || cause == CAUSE_AGENT_BLOCKED ||
           cause == CAUSE_CONNTRACK_FULL || cause == CAUSE_REVERSE_PATH_FILTER ||
           cause == CAUSE_NO_ROUTE || cause == CAUSE_ROUTE_SHADOWED;
}

/* The target has probed the same port of its own. */
static Edge *target_knows_port(const Edge *edge, const ControlPlane *plane) {
    FOREACH (each, &edge->to->own) {
        Edge *own = *each;
        if (edge->from == edge->to || own->port != edge->port)
            continue;
        bool drops =
            (loses_packets(own) && !own->reporter->pod) || cause_of(own) == CAUSE_ACCEPT_QUEUE_FULL;
        if (cause_of(edge) == CAUSE_NOT_LISTENING ? server_absent(own) : is_silence(edge) && drops)
            return own;
    }
    return nullptr;
}

/* A translated external address looks like another host, but leads to the node's own server. */
static Edge *own_server_absent(const Edge *edge, const ControlPlane *plane) {
    if (edge->row->kind != KIND_SELF_EXTERNAL || edge->from == edge->to ||
        cause_of(edge) != CAUSE_NOT_LISTENING)
        return nullptr;
    FOREACH (own, &edge->from->own)
        if ((*own)->port == edge->port && server_absent(*own))
            return *own;
    return nullptr;
}

/* The target has found why it cannot talk to this node, or to anyone. */
static Edge *target_knows_way_back(const Edge *edge, const ControlPlane *plane) {
    if (!is_silence(edge))
        return nullptr;
    FOREACH (back, &edge->to->out)
        if (loses_packets(*back) && (*back)->reporter->pod == edge->reporter->pod &&
            (!edge->to->reaching || ((*back)->to == edge->from && (*back)->port == edge->port)))
            return *back;
    return nullptr;
}

static bool keeps_from_server(const Edge *edge) {
    return is_silence(edge) || loses_packets(edge) || server_absent(edge);
}

/* The Service IP is only another name for the apiservers. */
static Edge *way_to_apiserver(const Edge *edge, const ControlPlane *plane) {
    if (edge->row->kind != KIND_SERVICE_APISERVER)
        return nullptr;
    bool stopped = keeps_from_server(edge) || cause_of(edge) == CAUSE_SERVICE_NO_ENDPOINTS ||
                   cause_of(edge) == CAUSE_INTERMITTENT;
    const Edges *lists[] = {&edge->from->out, &edge->from->own};
    FOREACH_STATIC (list, lists)
        FOREACH (direct, *list)
            if ((*direct)->row->kind == KIND_NODE_APISERVER &&
                (cause_of(*direct) == cause_of(edge) || (stopped && keeps_from_server(*direct))))
                return *direct;
    return nullptr;
}

/* The user's target is an address that the agent probes anyway, and fails in the same way. */
static Edge *same_address(const Edge *edge, const ControlPlane *plane) {
    if (edge->row->kind != KIND_CUSTOM || !edge->row->address)
        return nullptr;
    FOREACH (other, &edge->from->out)
        if ((*other)->row->kind != KIND_CUSTOM && (*other)->reporter == edge->reporter &&
            text_equal((*other)->row->address, edge->row->address) &&
            cause_of(*other) == cause_of(edge))
            return *other;
    return nullptr;
}

/* Pods' packets travel between their nodes. */
static Edge *way_between_nodes(const Edge *edge, const ControlPlane *plane) {
    if (edge->row->kind != KIND_POD_POD)
        return nullptr;
    FOREACH (under, &edge->from->out)
        if ((*under)->row->kind == KIND_NODE_NODE && (*under)->to == edge->to &&
            edge_troubled(*under) &&
            (is_silence(edge) ? is_silence(*under) || loses_packets(*under)
                              : cause_of(*under) == cause_of(edge)))
            return *under;
    return nullptr;
}

/* A pod that reaches no other pod does not reach the DNS servers either. */
static Edge *way_to_dns(const Edge *edge, const ControlPlane *plane) {
    if (cause_of(edge) != CAUSE_DNS_FAILING || !edge->reporter->pod)
        return nullptr;
    Edge *lost = nullptr;
    FOREACH (peer, &edge->from->out) {
        if ((*peer)->row->kind != KIND_POD_POD)
            continue;
        if ((*peer)->level != LEVEL_UNREACHED)
            return nullptr;
        lost = *peer;
    }
    return lost;
}

/* An address that nobody else reaches either has more wrong with it than its hairpin. */
static Edge *way_from_outside(const Edge *edge, const ControlPlane *plane) {
    if (cause_of(edge) != CAUSE_HAIRPIN_BROKEN)
        return nullptr;
    Edge *lost = nullptr;
    FOREACH (other, &edge->to->in) {
        if ((*other)->level != LEVEL_UNREACHED)
            return nullptr;
        if (is_silence(*other) && (*other)->port == edge->port)
            lost = *other;
    }
    return lost;
}

static Edge *worse_for_etcd(Edge *known, Edge *edge) {
    Service service = edge->row->service;
    if ((service != SERVICE_ETCD && service != SERVICE_ETCD_PEER) || !edge_troubled(edge) ||
        !edge_fresh(edge) || cause_of(edge) == CAUSE_CERT_EXPIRING)
        return known;
    return !known || edge->row->verdict.status > known->row->verdict.status ? edge : known;
}

static Edge *etcd_trouble_of(const Host *node) {
    Edge *found = nullptr;
    FOREACH (own, &node->own)
        found = worse_for_etcd(found, *own);
    FOREACH (out, &node->out)
        found = worse_for_etcd(found, *out);
    return found;
}

/* The server answers its own node in the same way, and that node has found out why. */
static Edge *target_knows_reason(const Edge *edge, const ControlPlane *plane) {
    FOREACH (own, &edge->to->own)
        if (!is_silence(edge) && cause_of(*own) == cause_of(edge) && (*own)->port == edge->port &&
            (*own)->leader)
            return *own;
    bool balanced = !edge->to->is_node && cause_of(edge) == CAUSE_APISERVER_NOT_READY;
    return balanced ? plane->unready : nullptr;
}

/* A lesser trouble of etcd explains nothing. */
static Edge *blamed_etcd(const Edge *edge, const ControlPlane *plane) {
    if (edge->row->verdict.blames != SERVICE_ETCD)
        return nullptr;
    Edge *found = edge->to->reporters[0] ? etcd_trouble_of(edge->to) : plane->etcd;
    return found && found->row->verdict.status >= edge->row->verdict.status ? found : nullptr;
}

/* A balancer fails in these ways when no server stands behind it. */
static Edge *no_backend(const Edge *edge, const ControlPlane *plane) {
    Cause cause = cause_of(edge);
    bool empty = cause == CAUSE_HANDSHAKE_CLOSED || cause == CAUSE_HANDSHAKE_STALLED ||
                 cause == CAUSE_SERVICE_NO_ENDPOINTS;
    return empty && edge->row->service == SERVICE_APISERVER ? plane->absent : nullptr;
}

static ControlPlane survey_control_plane(const Overview *overview) {
    ControlPlane plane = {};
    bool answers = false;
    FOREACH_EDGE(edge, overview) {
        plane.etcd = worse_for_etcd(plane.etcd, edge);
        if (edge->row->service != SERVICE_APISERVER || !edge_fresh(edge))
            continue;
        answers = answers || edge->row->passed & 1U << STAGE_TLS;
        if (!plane.absent && edge->from == edge->to && server_absent(edge))
            plane.absent = edge;
        if (edge->from == edge->to && edge->leader && cause_of(edge) == CAUSE_APISERVER_NOT_READY)
            plane.unready = edge;
    }
    if (answers)
        plane.absent = nullptr;
    return plane;
}

void consequences_link(Overview *overview) {
    static Link *const links[] = {
        target_knows_port, target_knows_way_back, target_knows_reason,
        way_to_apiserver,  way_between_nodes,     way_to_dns,
        way_from_outside,  blamed_etcd,           no_backend,
        same_address,      own_server_absent,
    };
    FOREACH (reporter, &overview->reporters)
        keep_own_findings(overview, *reporter);
    ControlPlane plane = survey_control_plane(overview);
    FOREACH_EDGE(edge, overview)
    FOREACH_STATIC (link, links)
        if (!edge_troubled(edge) || !edge_fresh(edge) || edge->leader ||
            follow(edge, (*link)(edge, &plane)))
            break;
}
