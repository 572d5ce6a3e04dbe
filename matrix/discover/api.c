/* The paths that only the API knows of: apiservers, the Service IP, ExternalIPs and kubelets. */
#include "matrix/discover/state.h"

#include <event2/http.h>

/* This comes from the apiserver's cache, so it works while etcd is down. */
#define CACHED "?resourceVersion=0"
#define ENDPOINTS "endpoints/kubernetes"
#define NODE_LIST "the Node list"

enum {
    MOST_ENDPOINTS = 100,
    MOST_NODE_ADDRESSES = 32,
    MOST_NODES = 20000,
    MOST_PAGES = 1000,
    PAGE_SIZE = 250,
    KUBELET_PORT = 10250,
};

static uint16_t port_of(const json_t *object, const char *key) {
    json_int_t port = json_integer_value(json_object_get(object, key));
    return port > 0 && port <= UINT16_MAX ? (uint16_t)port : 0;
}

/* The reply's object, or null after a notice. */
static json_t *parse(Discovery *discovery, const Reply *reply, const char *problem) {
    json_t *object = problem ? nullptr : reply_json(reply);
    if (!object)
        lines_add_once(&discovery->plan->notices, "%s",
                       problem ? problem : "the apiserver's answer is not a JSON object");
    return object;
}

static Url ready_url(const Address *address) {
    return url_make(SCHEME_HTTPS, address_host_text(address).text, address->port, READY_REQUEST);
}

static Path *inner_path(Discovery *discovery, PathKind kind, const Address *address,
                        const char *origin) {
    Path *path =
        client_path_to(discovery, discovery->node_client, kind, ready_url(address), origin);
    text_set(&path->server_name, API_SERVICE_NAME);
    return path;
}

/* Whether something stands between the client and the apiservers. */
static bool dials_balancer(const Discovery *discovery, const Client *client) {
    Address address = client->answered;
    if (!url_literal(&client->config.server, &address) && proxy_used(&client->path->proxy))
        return true;
    return !addresses_contain(&discovery->endpoints, &address) &&
           !client_is_local(discovery, client);
}

/* A path that leads there already: by this address, or by a name that resolved to it. */
static Path *existing_path(const Discovery *discovery, const Address *endpoint) {
    const Client *client = discovery->node_client;
    if (client->path->kind == KIND_NODE_APISERVER && address_equal(&client->answered, endpoint))
        return client->path;
    AUTO_CLEAR(url_clear) Url url = ready_url(endpoint);
    return discovery_find(discovery, KIND_NODE_APISERVER, &url);
}

/* `service` is the path to the Service IP, or null. */
static void add_endpoint(Discovery *discovery, const Address *endpoint, const Path *service) {
    const Client *client = discovery->node_client;
    Path *path = existing_path(discovery, endpoint);
    if (!path) {
        path = inner_path(discovery, KIND_NODE_APISERVER, endpoint, ENDPOINTS);
        if (service != client->path && dials_balancer(discovery, client))
            path->balancer = url_endpoint(&client->config.server);
        /* The Service sends a share of the pods' connections to each, dead or alive. */
        path->optional = path->balancer || !service;
        if (proxy_used(&client->path->proxy) && path->optional)
            path->proxy =
                proxy_used(&client->config.proxy)
                    ? proxy_copy(&client->config.proxy)
                    : program_proxy(client->program, &path->url, &discovery->plan->notices);
        path = discovery_add(discovery, path);
    }
    if (service && !path->balancer)
        path->balancer = url_endpoint(&service->url);
}

static void add_service_paths(Discovery *discovery) {
    if (--discovery->service_replies_due)
        return;
    const Path *service = discovery->node_client->path;
    if (discovery->service.family)
        service = discovery_add(discovery, inner_path(discovery, KIND_SERVICE_APISERVER,
                                                      &discovery->service, "services/kubernetes"));
    FOREACH (endpoint, &discovery->endpoints)
        add_endpoint(discovery, endpoint,
                     service->kind == KIND_SERVICE_APISERVER ? service : nullptr);
}

static bool read_address(const char *literal, const json_t *owner, Address *address) {
    uint16_t port = port_of(json_array_get(json_object_get(owner, "ports"), 0), "port");
    return literal && port && address_parse(literal, port, address) == 0;
}

static void on_endpoints(Discovery *discovery, const Reply *reply, const char *problem) {
    json_auto_t *endpoints = parse(discovery, reply, problem);
    size_t i, j;
    json_t *subset, *entry;
    json_array_foreach (json_object_get(endpoints, "subsets"), i, subset)
        json_array_foreach (json_object_get(subset, "addresses"), j, entry) {
            Address address;
            if (discovery->endpoints.count < MOST_ENDPOINTS &&
                read_address(json_text(entry, "ip"), subset, &address))
                ARRAY_PUSH(&discovery->endpoints, address);
        }
    add_service_paths(discovery);
}

static void on_service(Discovery *discovery, const Reply *reply, const char *problem) {
    json_auto_t *service = parse(discovery, reply, problem);
    const json_t *spec = json_object_get(service, "spec");
    read_address(json_text(spec, "clusterIP"), spec, &discovery->service);
    add_service_paths(discovery);
}

/* The addresses of one type, borrowed from the Node. */
typedef struct NodeAddresses {
    const char *items[MOST_NODE_ADDRESSES];
    size_t count;
} NodeAddresses;

static NodeAddresses addresses_of(const json_t *node, const char *type) {
    NodeAddresses found = {};
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(json_object_get(node, "status"), "addresses"), i, entry)
        if (found.count < MOST_NODE_ADDRESSES && text_equal(json_text(entry, "type"), type) &&
            json_text(entry, "address"))
            found.items[found.count++] = json_text(entry, "address");
    return found;
}

static void on_own_node(Discovery *discovery, const Reply *reply, const char *problem) {
    /* It has not registered yet, or goes by another name. */
    if (reply->status == 404)
        return;
    json_auto_t *node = parse(discovery, reply, problem);
    AUTO_FREE char *origin = text_format("ExternalIP of Node %s", discovery->plan->node.name);
    NodeAddresses external = addresses_of(node, "ExternalIP");
    for (size_t i = 0; i < external.count; i++)
        external_add(discovery, external.items[i], origin);
}

void api_ask_about_node(Discovery *discovery) {
    const Client *client = discovery->node_client;
    /* A pod has this variable, and its Service IP is translated or it has no network at all. */
    bool service = (discovery->survey.service_proxy || getenv("KUBERNETES_SERVICE_HOST")) &&
                   client->path->kind != KIND_SERVICE_APISERVER;
    discovery->service_replies_due = service ? 2 : 1;
    enquiry_ask_api(discovery, client, "/api/v1/namespaces/default/" ENDPOINTS CACHED, ENDPOINTS,
                    on_endpoints);
    if (service)
        enquiry_ask_api(discovery, client, "/api/v1/namespaces/default/services/kubernetes" CACHED,
                        "services/kubernetes", on_service);
    if (!discovery->kubelet)
        return;
    AUTO_FREE char *name = must(evhttp_uriencode(discovery->plan->node.name, -1, 0));
    AUTO_FREE char *request = text_format("/api/v1/nodes/%s" CACHED, name);
    enquiry_ask_api(discovery, client, request, "this node's Node", on_own_node);
}

/* How the apiserver reaches kubelets. */
typedef struct KubeletDialling {
    Lines types;
    Credential *credential;
    const char *caveat; /* why this node's connection is not the apiserver's, or null */
} KubeletDialling;

static KubeletDialling kubelet_dialling(Discovery *discovery) {
    const Program *apiserver = discovery->apiserver;
    const char *types = program_flag(apiserver, "kubelet-preferred-address-types");
    KubeletDialling dialling = {.credential = kubelet_credential(discovery, apiserver)};
    if (!apiserver) {
        types = "InternalIP,ExternalIP,InternalDNS,ExternalDNS,Hostname";
        dialling.caveat = "the apiserver's own way there: run whyconn on a control plane";
    } else if (program_flag(apiserver, "egress-selector-config-file")) {
        dialling.caveat = "the tunnel through which this apiserver may reach kubelets";
    }
    dialling.types =
        lines_split(types ? types : "Hostname,InternalDNS,InternalIP,ExternalDNS,ExternalIP", ",");
    return dialling;
}

static int kubelet_url(const json_t *node, const Lines *types, Url *url) {
    NodeAddresses found = {};
    FOREACH (type, types)
        if ((found = addresses_of(node, *type)).count)
            break;
    if (!found.count || strpbrk(found.items[0], "/@?#"))
        return -ENOENT;
    const json_t *daemons = json_object_get(json_object_get(node, "status"), "daemonEndpoints");
    uint16_t port = port_of(json_object_get(daemons, "kubeletEndpoint"), "Port");
    AUTO_FREE char *endpoint =
        url_endpoint(&(Url){.host = (char *)found.items[0], .port = port ? port : KUBELET_PORT});
    text_set(&endpoint, "%s" HEALTH_REQUEST, endpoint);
    return url_parse(endpoint, SCHEME_HTTPS, url, nullptr);
}

static void add_kubelet(Discovery *discovery, const json_t *node, const KubeletDialling *dialling) {
    const char *name = json_text(json_object_get(node, "metadata"), "name");
    AUTO_FREE char *origin = text_format("Node %s", name ? name : "without a name");
    Url url;
    if (kubelet_url(node, &dialling->types, &url) < 0) {
        discovery_skip(discovery, KIND_APISERVER_KUBELET, origin,
                       "%s has no address of a type that the apiserver uses", origin);
        return;
    }
    Path *path = path_new(KIND_APISERVER_KUBELET, SERVICE_KUBELET, url, origin);
    if (discovery->apiserver)
        path_dialled_by(discovery->apiserver, path, dialling->credential,
                        &discovery->plan->notices);
    else
        path->credential = credential_ref(dialling->credential);
    path->optional = dialling->caveat;
    if (dialling->caveat)
        lines_add(&path->unchecked, "%s", dialling->caveat);
    discovery_add(discovery, path);
}

static void ask_for_page(Discovery *discovery, const char *continuation, EnquiryDone *done) {
    AUTO_FREE char *request = text_format("/api/v1/nodes?limit=%d", PAGE_SIZE);
    if (continuation) {
        AUTO_FREE char *encoded = must(evhttp_uriencode(continuation, -1, 0));
        text_set(&request, "%s&continue=%s", request, encoded);
    }
    discovery->pages_asked++;
    enquiry_ask_api(discovery, discovery->nodes_client, request, NODE_LIST, done);
}

static void on_page(Discovery *discovery, const Reply *reply, const char *problem) {
    json_auto_t *list = problem ? nullptr : reply_json(reply);
    if (!list) {
        bool refused = reply->status == 401 || reply->status == 403;
        discovery_skip(discovery, KIND_APISERVER_KUBELET, "--nodes", "%s%s",
                       problem ? problem : NODE_LIST " is not a JSON object",
                       refused ? "; pass --kubeconfig with a user who may list Nodes" : "");
        return;
    }
    KubeletDialling dialling = kubelet_dialling(discovery);
    size_t i;
    json_t *node;
    json_array_foreach (json_object_get(list, "items"), i, node)
        if (++discovery->nodes_listed <= MOST_NODES)
            add_kubelet(discovery, node, &dialling);
    lines_clear(&dialling.types);

    const char *continuation = json_text(json_object_get(list, "metadata"), "continue");
    bool more = continuation && *continuation;
    if (discovery->nodes_listed > MOST_NODES || (more && discovery->pages_asked == MOST_PAGES))
        discovery_skip(discovery, KIND_APISERVER_KUBELET, "--nodes",
                       NODE_LIST " goes on past the limit of %d Nodes or %d pages", MOST_NODES,
                       MOST_PAGES);
    else if (more)
        ask_for_page(discovery, continuation, on_page);
}

/* Pages come from etcd. Without it, the cache still gives the whole list at once. */
static void on_first_page(Discovery *discovery, const Reply *reply, const char *problem) {
    if (reply->problem || reply->status >= 500 || reply->status == 429)
        enquiry_ask_api(discovery, discovery->nodes_client, "/api/v1/nodes" CACHED, NODE_LIST,
                        on_page);
    else
        on_page(discovery, reply, problem);
}

void api_list_nodes(Discovery *discovery) {
    ask_for_page(discovery, nullptr, on_first_page);
}
