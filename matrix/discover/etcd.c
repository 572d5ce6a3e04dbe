/* The paths from the apiserver to etcd, and between etcd's members. */
#include "matrix/discover/state.h"

enum {
    MOST_URLS = 256
};

static bool is_unix(const char *url) {
    return text_after(url, "unix:") || text_after(url, "unixs:");
}

/* A path to one of the URLs in a program's flags. Null if it is no URL. */
static Path *path_to(Discovery *discovery, const Program *program, PathKind kind, const char *text,
                     Credential *credential) {
    bool peer = kind == KIND_ETCD_PEER;
    const char *origin = program->component.origin;
    Url url;
    Error error;
    if (is_unix(text)) {
        discovery_skip(discovery, kind, origin, "not a network path: %s is a Unix socket", text);
        return nullptr;
    }
    bool secured = credential->ca_source || credential->ca_unreadable;
    if (url_parse(text, secured ? SCHEME_HTTPS : SCHEME_HTTP, &url, &error) < 0) {
        lines_add_once(&discovery->plan->notices, "%s: an etcd URL is not valid: %s", origin,
                       error.message);
        return nullptr;
    }
    text_set(&url.path, "%s", peer ? "/version" : "/health");
    Path *path = path_new(kind, peer ? SERVICE_ETCD_PEER : SERVICE_ETCD, url, origin);
    return path_dialled_by(program, path, credential, &discovery->plan->notices);
}

/* Whether one of the URLs in a flag has this port. */
static bool has_port(const Program *etcd, const char *flag, uint16_t port) {
    AUTO_CLEAR(lines_clear) Lines urls = program_list(etcd, flag);
    FOREACH (text, &urls) {
        AUTO_CLEAR(url_clear) Url url = {};
        if (url_parse(*text, SCHEME_HTTP, &url, nullptr) == 0 && url.port == port)
            return true;
    }
    return false;
}

/* With separate HTTP URLs, etcd speaks only gRPC on its client port. The other members are taken
 * to be set up like this node's. Returns that member, or null. */
static const Program *grpc_only_member(const Discovery *discovery, uint16_t port) {
    FOREACH (etcd, &discovery->survey.programs)
        if (program_flag(*etcd, "listen-client-http-urls") &&
            has_port(*etcd, "listen-client-urls", port))
            return *etcd;
    return nullptr;
}

/* Health is to be had only there, although the apiserver does not depend on it. */
static void add_http_port(Discovery *discovery, const Program *etcd, Credential *credential) {
    AUTO_CLEAR(lines_clear) Lines urls = program_list(etcd, "listen-client-http-urls");
    Path *path = urls.count
                     ? path_to(discovery, etcd, KIND_APISERVER_ETCD, urls.items[0], credential)
                     : nullptr;
    if (!path)
        return;
    Address address;
    if (url_literal(&path->url, &address) && address_is_wildcard(&address))
        text_set(&path->url.host, "127.0.0.1");
    proxy_clear(&path->proxy);
    free(TAKE(path->component));
    path->optional = true;
    discovery_add(discovery, path);
}

/* The overrides read "group/resource#url;url,...". */
static Lines etcd_servers(const Program *apiserver) {
    Lines servers = program_list(apiserver, "etcd-servers");
    AUTO_CLEAR(lines_clear) Lines overrides = program_list(apiserver, "etcd-servers-overrides");
    FOREACH (override, &overrides) {
        const char *list = strchr(*override, '#');
        AUTO_CLEAR(lines_clear) Lines urls = lines_split(list ? list + 1 : "", ";");
        FOREACH (url, &urls)
            lines_add(&servers, "%s", *url);
    }
    return servers;
}

static void add_servers(Discovery *discovery, const Program *apiserver) {
    AUTO_CLEAR(lines_clear) Lines servers = etcd_servers(apiserver);
    if (!servers.count) {
        discovery_skip(discovery, KIND_APISERVER_ETCD, apiserver->component.origin,
                       "not observable from here: no etcd server is named for the apiserver");
        return;
    }
    Materials materials = {.ca = program_material(apiserver, "etcd-cafile"),
                           .certificate = program_material(apiserver, "etcd-certfile"),
                           .key = program_material(apiserver, "etcd-keyfile")};
    Credential *credential = keyring_get(&discovery->keyring, &materials);
    for (size_t i = 0; i < servers.count && i < MOST_URLS; i++) {
        Path *path =
            path_to(discovery, apiserver, KIND_APISERVER_ETCD, servers.items[i], credential);
        if (!path)
            continue;
        const Program *member = grpc_only_member(discovery, path->url.port);
        path->grpc_only = member;
        discovery_add(discovery, path);
        if (member)
            add_http_port(discovery, member, credential);
    }
}

static Credential *peer_credential(Discovery *discovery, const Program *etcd) {
    bool apart = program_flag(etcd, "peer-client-cert-file");
    Materials materials = {
        .ca = program_material(etcd, "peer-trusted-ca-file"),
        .certificate = program_material(etcd, apart ? "peer-client-cert-file" : "peer-cert-file"),
        .key = program_material(etcd, apart ? "peer-client-key-file" : "peer-key-file")};
    materials.insecure =
        !materials.certificate.source && text_equal(program_flag(etcd, "peer-auto-tls"), "true");
    return keyring_get(&discovery->keyring, &materials);
}

Path *etcd_add_peer(Discovery *discovery, const Program *etcd, const char *url, const char *origin,
                    bool optional) {
    Path *path = path_to(discovery, etcd, KIND_ETCD_PEER, url, peer_credential(discovery, etcd));
    if (!path)
        return nullptr;
    text_set(&path->origin, "%s", origin);
    path->optional = optional;
    return discovery_add(discovery, path);
}

static void add_peers(Discovery *discovery, const Program *etcd) {
    AUTO_CLEAR(lines_clear) Lines members = program_list(etcd, "initial-cluster");
    AUTO_CLEAR(lines_clear) Lines own = program_list(etcd, "initial-advertise-peer-urls");
    const char *name = program_flag(etcd, "name");
    FOREACH (url, &own)
        lines_add(&members, "%s=%s", name ? name : "default", *url);
    for (size_t i = 0; i < members.count && i < MOST_URLS; i++) {
        char *url = members.items[i];
        const char *member = strsep(&url, "=");
        /* No member dials itself, so its own URL may be out of its reach, as behind NAT. */
        bool itself = text_equal(member, name) || lines_contain(&own, url);
        Path *path =
            url ? etcd_add_peer(discovery, etcd, url, etcd->component.origin, itself) : nullptr;
        if (path && itself)
            proxy_clear(&path->proxy);
        else if (path)
            lines_add_once(&path->unchecked, MEMBERSHIP_UNCHECKED);
    }
}

static void add_hidden(Discovery *discovery) {
    if (!discovery->clients.count)
        return;
    const Client *client = discovery->clients.items[0];
    const Distribution *distribution = distribution_hosting(client->config.server.host);
    if (!distribution && client->program == discovery->kubelet)
        distribution = discovery->survey.distribution;
    if (distribution && distribution->hidden_etcd)
        discovery_skip(discovery, KIND_APISERVER_ETCD, client->config.origin, "%s",
                       distribution->hidden_etcd);
}

void etcd_add_paths(Discovery *discovery) {
    if (discovery->apiserver)
        add_servers(discovery, discovery->apiserver);
    else
        add_hidden(discovery);
    FOREACH (program, &discovery->survey.programs)
        if (program_is(*program, ETCD))
            add_peers(discovery, *program);
}
