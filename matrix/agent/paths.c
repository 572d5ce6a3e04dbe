/* The listener's plan: peers, the API, cluster DNS and the user's targets. */
#include "matrix/agent/listener.h"
#include "matrix/agent/ring.h"
#include "matrix/discover/kubeconfig.h"

#define PEER_ORIGIN "the agent on Node "
#define READY_REQUEST "/readyz?verbose"

static Path *add_path(Plan *plan, PathKind kind, Url url, const char *origin) {
    bool api = kind == KIND_NODE_APISERVER || kind == KIND_SERVICE_APISERVER;
    return ARRAY_PUSH(&plan->paths,
                      path_new(kind, api ? SERVICE_APISERVER : SERVICE_OTHER, url, origin));
}

static Url url_at(const Address *address, const char *request) {
    return url_make(SCHEME_HTTPS, address_host_text(address).text, address->port, request);
}

static void add_peers(const Listener *listener, Plan *plan) {
    const AgentOptions *options = listener->options;
    PathKind kind = options->network == NETWORK_POD ? KIND_POD_POD : KIND_NODE_NODE;
    Peers peers =
        ring_peers(membership_roster(listener->membership), options->node_name, options->peers);
    FOREACH (peer, &peers) {
        AUTO_FREE char *origin = text_format(PEER_ORIGIN "%s", (*peer)->name);
        Path *path = add_path(plan, kind, url_at(&(*peer)->address, "/healthz"), origin);
        path->credential = credential_ref(listener->secrets.peers);
        path->server_name = xstrdup(AGENT_NAME);
        path->full_size = true;
    }
    ARRAY_CLEAR(&peers);
}

const char *row_peer(const Row *row) {
    return text_after(row->origin, PEER_ORIGIN);
}

static Path *add_apiserver(const Listener *listener, Plan *plan, PathKind kind,
                           const Address *address, const char *origin) {
    Path *path = add_path(plan, kind, url_at(address, READY_REQUEST), origin);
    path->credential = credential_ref(access_probing_credential(listener->access));
    path->server_name = xstrdup(API_SERVICE_NAME);
    return path;
}

/* The apiservers are probed beside their Service, since that tells whose fault its failure is. */
static void add_api(const Listener *listener, Plan *plan) {
    const Addresses *apiservers = &membership_roster(listener->membership)->apiservers;
    Address service;
    bool has_service = !listener->options->access.kubeconfig &&
                       url_literal(access_server(listener->access), &service) &&
                       !addresses_contain(apiservers, &service);
    if (has_service)
        add_apiserver(listener, plan, KIND_SERVICE_APISERVER, &service, "KUBERNETES_SERVICE_HOST");
    FOREACH (address, apiservers) {
        Path *path = add_apiserver(listener, plan, KIND_NODE_APISERVER, address,
                                   "endpointslices/kubernetes");
        path->balancer = has_service ? xstrdup(address_text(&service).text) : nullptr;
        path->optional = listener->options->network == NETWORK_POD;
    }
}

static int add_targets(const AgentOptions *options, Plan *plan, Error *error) {
    AUTO(targets_free) Targets *targets = nullptr;
    int result = targets_open(&options->target_options, plan, &targets, error);
    FOREACH (target, &options->targets)
        if (result >= 0)
            result = targets_add(targets, *target, "--target", error);
    return result;
}

int listener_plan(const Listener *listener, Plan *plan, Error *error) {
    const AgentOptions *options = listener->options;
    plan->node.name = xstrdup(options->node_name);
    plan->role = text_format("agent on the %s network", network_name(options->network));
    add_peers(listener, plan);
    if (listener->access && !listener->collector_has_api)
        add_api(listener, plan);
    /* By the search list, as pods do, so that the cluster's domain need not be known. */
    if (options->network == NETWORK_POD)
        add_path(plan, KIND_POD_DNS, url_make(SCHEME_TCP, API_SERVICE_NAME, 443, ""),
                 "/etc/resolv.conf");
    int result = add_targets(options, plan, error);
    if (result < 0)
        plan_clear(plan);
    return result;
}
