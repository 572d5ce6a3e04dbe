/* The paths from this node to its own outer addresses. */
#include "matrix/discover/settings.h"
#include "matrix/discover/state.h"

enum {
    USUAL_API_PORT = 6443
};

/* What such a path leads to. Null before the machine is part of a cluster. */
static const Program *own_server(const Discovery *discovery) {
    if (discovery->apiserver)
        return discovery->apiserver;
    bool joined = discovery->clients.count && discovery->clients.items[0] != discovery->user_client;
    return discovery->kubelet && (joined || discovery->kubelet->component.pid) ? discovery->kubelet
                                                                               : nullptr;
}

static Address private_address(const Program *server) {
    Address address = server ? settings_main_listener(server) : (Address){.port = USUAL_API_PORT};
    if (!address.family || address_is_wildcard(&address))
        address_parse("127.0.0.1", address.port, &address);
    return address;
}

static const Client *dialler_of(const Discovery *discovery, const Url *url) {
    FOREACH (client, &discovery->clients)
        if (*client != discovery->user_client && (*client)->config.server.port == url->port &&
            text_equal((*client)->config.server.host, url->host))
            return *client;
    return nullptr;
}

/* The very connection that the client makes, so that it is made once. */
static Path *path_as_dialled(const Client *client, const char *origin) {
    const Path *model = client->path;
    Path *path = path_new(KIND_SELF_EXTERNAL, SERVICE_APISERVER, url_copy(&model->url), origin);
    path->credential = credential_ref(model->credential);
    path->server_name = xstrdup(model->server_name);
    path->proxy = proxy_copy(&model->proxy);
    return path;
}

/* For when no kubeconfig can be read. */
static Credential *anonymous_credential(Discovery *discovery) {
    const char *authority = discovery->survey.distribution->authority;
    Materials materials = {};
    if (authority && view_find(&discovery->survey.view, authority) == 0)
        materials.ca = material_read(&discovery->survey.view, authority);
    else
        materials.ca =
            (Material){.problem = xstrdup("the cluster's CA was not found"), .expected = true};
    return keyring_get(&discovery->keyring, &materials);
}

/* The certificate need not name an address that nobody dials. Takes over `url`. */
static Path *path_undialled(Discovery *discovery, const Program *server, Url url,
                            const char *origin) {
    bool to_kubelet = server && server == discovery->kubelet;
    text_set(&url.path, "%s", to_kubelet ? HEALTH_REQUEST : READY_REQUEST);
    const Client *client = discovery->node_client;
    if (server && !to_kubelet && client && client->config.credential)
        return client_path_to(discovery, client, KIND_SELF_EXTERNAL, url, origin);
    Path *path =
        path_new(KIND_SELF_EXTERNAL, to_kubelet ? SERVICE_KUBELET : SERVICE_APISERVER, url, origin);
    if (server && !to_kubelet) {
        path->credential = credential_ref(anonymous_credential(discovery));
        path->server_name = xstrdup(API_SERVICE_NAME);
    } else {
        path->credential = credential_ref(kubelet_credential(discovery, nullptr));
    }
    return path;
}

/* Before kubeadm has run, the proxy that counts is the one that it will copy from the shell. */
static Proxy proxy_if_dialled(Discovery *discovery, const Program *server, const Url *url) {
    const Program *program = server && discovery->kubelet ? discovery->kubelet : discovery->self;
    return program_proxy(program, url, &discovery->plan->notices);
}

/* `address` has a port only if the user gave one. */
static void add(Discovery *discovery, const Address *address, const char *origin, bool named) {
    const Program *server = own_server(discovery);
    Address private = private_address(server);
    private.port = address->port && !server ? address->port : private.port;
    AUTO_CLEAR(url_clear) Url url = url_make(SCHEME_HTTPS, address_host_text(address).text,
                                             address->port ? address->port : private.port, "");
    const Client *dialler =
        server && server == discovery->apiserver ? dialler_of(discovery, &url) : nullptr;
    Path *path = dialler ? path_as_dialled(dialler, origin)
                         : path_undialled(discovery, server, url_copy(&url), origin);
    path->optional = !dialler && !named;
    path->private_address = private;
    if (named && !dialler)
        path->proxy = proxy_if_dialled(discovery, server, &url);
    if (dialler)
        FOREACH (client, &discovery->clients)
            if (dialler_of(discovery, &(*client)->config.server) == dialler)
                (*client)->path->private_address = private;
    discovery_add(discovery, path);
}

void external_add(Discovery *discovery, const char *literal, const char *origin) {
    Address address;
    if (address_parse(literal, 0, &address) < 0 || address_is_wildcard(&address))
        return;
    /* A server that is bound to loopback is closed to the outside by design. */
    const Program *server = own_server(discovery);
    Address listener = settings_main_listener(server);
    if (address_is_loopback(&listener) && !address_same_host(&listener, &address))
        discovery_skip(discovery, KIND_SELF_EXTERNAL, origin, "%s is not served: %s is bound to %s",
                       literal, server->component.name, address_host_text(&listener).text);
    else
        add(discovery, &address, origin, false);
}

static int parse_named(const char *text, Address *address, Error *error) {
    AUTO_CLEAR(url_clear) Url url = {};
    bool valid = address_parse(text, 0, address) == 0 ||
                 (!strchr(text, '/') && url_parse(text, SCHEME_TLS, &url, nullptr) == 0 &&
                  url_literal(&url, address));
    if (!valid || address_is_wildcard(address))
        return fail(error, EINVAL, "--external-ip: \"%s\" is not a host's IP address", text);
    return 0;
}

int external_add_configured(Discovery *discovery, Error *error) {
    FOREACH (text, &discovery->options->external_ips) {
        Address address;
        int result = parse_named(*text, &address, error);
        if (result < 0)
            return result;
        add(discovery, &address, "--external-ip", true);
    }
    if (!own_server(discovery) &&
        (discovery->options->external_ips.count || discovery->options->cloud))
        lines_add(&discovery->plan->notices,
                  "this machine has no apiserver or kubelet yet, so a refused connection to its "
                  "own address is the healthy result; silence is not");
    const char *advertised = program_flag(discovery->apiserver, "advertise-address");
    if (advertised)
        external_add(discovery, advertised, discovery->apiserver->component.origin);
    return 0;
}
