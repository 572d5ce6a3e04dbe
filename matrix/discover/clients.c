/* The paths of those who dial the apiserver, and of the servers behind their local balancers. */
#include "matrix/discover/settings.h"
#include "matrix/discover/state.h"

enum {
    MOST_BACKENDS = 100
};

void client_free(Client *client) {
    kubeconfig_clear(&client->config);
    free(client);
}

bool client_has_identity(const Client *client) {
    const Credential *credential = client->config.credential;
    return !credential || (!credential->insecure && !credential->ca_unreadable &&
                           (credential->chain || credential->token));
}

bool client_is_local(const Discovery *discovery, const Client *client) {
    return host_is_loopback(client->config.server.host) &&
           client->config.server.port == settings_main_listener(discovery->apiserver).port;
}

/* Takes over `config`. */
static Client *add_client(Discovery *discovery, const Program *program, Kubeconfig config) {
    Address literal;
    bool service_ip = config.in_cluster && url_literal(&config.server, &literal);
    Path *path = path_new(service_ip ? KIND_SERVICE_APISERVER : KIND_NODE_APISERVER,
                          SERVICE_APISERVER, kubeconfig_url(&config, READY_REQUEST), config.origin);
    path_dialled_by(program, path, config.credential, &discovery->plan->notices);
    path->server_name = xstrdup(service_ip ? API_SERVICE_NAME : config.server_name);
    if (program == discovery->self)
        free(TAKE(path->component));
    if (proxy_used(&config.proxy)) {
        proxy_clear(&path->proxy);
        path->proxy = proxy_copy(&config.proxy);
    }
    Client *client = NEW(Client);
    *client = (Client){program, config, discovery_add(discovery, path)};
    return ARRAY_PUSH(&discovery->clients, client);
}

Path *client_path_to(Discovery *discovery, const Client *client, PathKind kind, Url url,
                     const char *origin) {
    Path *path = path_new(kind, SERVICE_APISERVER, url, origin);
    if (scheme_is_tls(url.scheme)) {
        path->credential =
            credential_ref(keyring_without_token(&discovery->keyring, client->config.credential));
        path->server_name = xstrdup(path_verified_name(client->path));
    }
    return path;
}

static void add_backend(Discovery *discovery, const Client *client, const Balancer *balancer,
                        const Value *address) {
    if (!value_text(address, ""))
        return;
    Url url;
    Error error;
    if (url_parse(address->text, SCHEME_HTTPS, &url, &error) < 0) {
        lines_add_once(&discovery->plan->notices, "%s:%zu: not a server's address: %s",
                       balancer->file, address->line, error.message);
        return;
    }
    text_set(&url.path, "%s", balancer->request ? balancer->request : READY_REQUEST);
    Path *path = client_path_to(discovery, client, KIND_NODE_APISERVER, url, balancer->file);
    Url front = client->config.server;
    front.port = balancer->port ? balancer->port : front.port;
    path->balancer = url_endpoint(&front);
    path->optional = true;
    if (balancer->request)
        path->service = SERVICE_OTHER;
    discovery_add(discovery, path);
}

static void look_through(Discovery *discovery, const Client *client, const Balancer *balancer) {
    AUTO_CLEAR(document_clear) Document document = {};
    Error error;
    int result = view_read_document(&discovery->survey.view, balancer->file, &document, &error);
    if (result < 0 && result != -ENOENT)
        lines_add_once(&discovery->plan->notices, "%s", error.message);
    const Values *servers = value_list(document.root, balancer->list);
    for (size_t i = 0; i < servers->count && i < MOST_BACKENDS; i++)
        add_backend(discovery, client, balancer, value_at(servers->items[i], balancer->member));
    if (balancer->seed)
        add_backend(discovery, client, balancer, value_at(document.root, balancer->seed));
}

/* The scheduler's and controller-manager's --master replaces their kubeconfig's server. */
static int apply_master(const Program *program, Kubeconfig *config, Error *error) {
    const char *master = program_flag(program, "master");
    Url url;
    if (!master)
        return 0;
    if (url_parse(master, SCHEME_HTTP, &url, error) < 0)
        return fail(error, EINVAL, "%s: --master: %s", program->component.origin, error->message);
    url_clear(&config->server);
    config->server = url;
    url.path[0] = '\0';
    text_set(&config->origin, "%s", program->component.origin);
    return 0;
}

static Client *add_component(Discovery *discovery, const Program *program) {
    if (!program)
        return nullptr;
    AUTO_CLEAR(lines_clear) Lines files = {};
    char *file = survey_kubeconfig(&discovery->survey, program);
    if (file)
        ARRAY_PUSH(&files, file);
    else if (!program_flag(program, "master"))
        return nullptr;
    Kubeconfig config = {};
    Error error;
    int result = file ? kubeconfig_load(&program->view, &files, nullptr, &discovery->keyring,
                                        &config, &error)
                      : 0;
    if (result == 0 && (result = apply_master(program, &config, &error)) == 0)
        return add_client(discovery, program, config);
    kubeconfig_clear(&config);
    if (result == -ENOENT && discovery->options->only_needed_files && program != discovery->kubelet)
        return nullptr;
    lines_add_once(&discovery->plan->notices, "%s%s", error.message,
                   result == -EACCES ? "; run whyconn as root" : "");
    discovery_skip(discovery, KIND_NODE_APISERVER, program->component.origin,
                   "the %s's kubeconfig cannot be used: %s", program->component.name,
                   error.message);
    return nullptr;
}

void clients_add_components(Discovery *discovery) {
    const Survey *survey = &discovery->survey;
    const Client *kubelet = add_component(discovery, discovery->kubelet);
    if (kubelet && host_is_loopback(kubelet->config.server.host) &&
        !client_is_local(discovery, kubelet))
        FOREACH_STATIC (balancer, survey->distribution->balancers)
            if (balancer->file)
                look_through(discovery, kubelet, balancer);
    add_component(discovery, programs_find(&survey->programs, SCHEDULER));
    add_component(discovery, programs_find(&survey->programs, CONTROLLER_MANAGER));
}

/* A component that may list Nodes, which a kubelet may not. */
static Client *find_lister(const Discovery *discovery) {
    FOREACH (client, &discovery->clients)
        if ((*client)->program != discovery->kubelet && client_has_identity(*client))
            return *client;
    return nullptr;
}

int clients_add_user(Discovery *discovery, Error *error) {
    const DiscoverOptions *options = discovery->options;
    bool named = options->kubeconfig || options->context;
    bool needed = !discovery->clients.count || (options->nodes && !find_lister(discovery));
    if (!named && !needed)
        return 0;
    Kubeconfig config;
    int result = -ENOENT;
    /* Another root is another machine's files, and the user's cluster need not be its. */
    if (named || !options->root)
        result = kubeconfig_load_own(options->kubeconfig, options->context, &discovery->keyring,
                                     &config, error);
    if (result == -ENOENT && !named)
        result = kubeconfig_load_in_cluster(&discovery->survey.view, &discovery->keyring, &config,
                                            error);
    if (result == 0)
        discovery->user_client = add_client(discovery, discovery->self, config);
    else if (named)
        return result;
    else if (result != -ENOENT)
        lines_add_once(&discovery->plan->notices, "%s", error->message);
    return 0;
}

void clients_choose(Discovery *discovery) {
    if (!discovery->clients.count)
        return;
    Client *first = discovery->clients.items[0];
    /* From a laptop, the cluster's inner addresses are out of reach by design. */
    if (first != discovery->user_client || first->config.in_cluster)
        discovery->node_client = first;
    if (!discovery->options->nodes)
        return;
    Client *lister = discovery->user_client ? discovery->user_client : find_lister(discovery);
    discovery->nodes_client = lister ? lister : first;
}
