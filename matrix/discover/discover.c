#include "matrix/discover/settings.h"
#include "matrix/discover/state.h"

#include "prober/base/file.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static int check_options(const DiscoverOptions *options, Error *error) {
    struct stat status;
    if (options->root && stat(options->root, &status) < 0)
        return fail(error, errno, "--root %s: %m", options->root);
    if (options->root && !S_ISDIR(status.st_mode))
        return fail(error, ENOTDIR, "--root %s: not a directory", options->root);
    return cloud_check(options, error);
}

/* The name that the apiserver knows a kubelet by is in its certificate. */
static char *certified_name(const Discovery *discovery) {
    const Client *client = discovery->node_client;
    const Credential *credential = client ? client->config.credential : nullptr;
    char subject[512] = "";
    if (credential && credential->chain)
        X509_NAME_get_text_by_NID(X509_get_subject_name(sk_X509_value(credential->chain, 0)),
                                  NID_commonName, subject, sizeof subject);
    return xstrdup(text_after(subject, "system:node:"));
}

static char *node_name(const Discovery *discovery) {
    const char *root = discovery->options->root;
    char *name = certified_name(discovery);
    if (name || (name = xstrdup(program_flag(discovery->kubelet, "hostname-override"))))
        return name;
    AUTO_CLEAR(buffer_clear) Buffer file = {};
    char own[HOST_NAME_MAX + 1] = "";
    gethostname(own, sizeof own - 1);
    bool other = root && file_read_under(root, "/etc/hostname", 256, &file, nullptr) == 0 &&
                 *text_trim(file_text(&file));
    name = xstrdup(other ? text_trim(file_text(&file)) : own);
    text_lower(name);
    return name;
}

static char *role_of(const Discovery *discovery) {
    const Survey *survey = &discovery->survey;
    const Client *first = discovery->clients.count ? discovery->clients.items[0] : nullptr;
    const Distribution *hosting = first ? distribution_hosting(first->config.server.host) : nullptr;
    const char *name = (hosting ? hosting : survey->distribution)->name;
    if (discovery->apiserver)
        return text_format("%s control plane", name);
    if (programs_find(&survey->programs, ETCD) && discovery->kubelet)
        return text_format("%s etcd node", name);
    if (discovery->kubelet)
        return text_format("%s worker", name);
    if (!first)
        return nullptr;
    return first->config.in_cluster ? xstrdup("pod")
                                    : text_format("kubeconfig %s", first->config.origin);
}

static void describe_node(const Discovery *discovery) {
    Node *node = &discovery->plan->node;
    node->name = node_name(discovery);
    node->root = xstrdup(discovery->options->root);
    node->processes_visible = discovery->survey.processes_visible;
    FOREACH (program, &discovery->survey.programs)
        ARRAY_PUSH(&node->components, settings_describe(*program));
    discovery->plan->role = role_of(discovery);
}

static bool found_anything(const Discovery *discovery) {
    FOREACH (path, &discovery->plan->paths)
        if (!(*path)->skipped)
            return true;
    return discovery->options->cloud;
}

static int explain_nothing(const Discovery *discovery, Error *error) {
    static const char advice[] = "Pass --kubeconfig FILE, --root DIR or --external-ip IP, or name "
                                 "targets with: whyconn probe TARGET";
    const char *root = discovery->options->root;
    AUTO_FREE char *troubles = lines_join(&discovery->plan->notices, "; ");
    if (*troubles)
        return fail(error, ENOENT, "found no path to probe: %.800s. %s", troubles, advice);
    AUTO_CLEAR(lines_clear) Lines places = distribution_places();
    if (!root)
        lines_add(&places, "$KUBECONFIG, ~/.kube/config");
    AUTO_FREE char *list = lines_join(&places, ", ");
    return fail(error, ENOENT,
                "found no Kubernetes node, kubeconfig or service account%s%.200s. Looked at the "
                "running processes, the kubelet's systemd unit, %s and " SERVICE_ACCOUNT ". %s",
                root ? " under " : "", root ? root : "", list, advice);
}

static int find_paths(Discovery *discovery, Error *error) {
    clients_add_components(discovery);
    int result = clients_add_user(discovery, error);
    if (result < 0)
        return result;
    clients_choose(discovery);
    if ((result = external_add_configured(discovery, error)) < 0)
        return result;
    etcd_add_paths(discovery);
    return found_anything(discovery) ? 0 : explain_nothing(discovery, error);
}

int discovery_open(const DiscoverOptions *options, Plan *plan, Discovery **discovery,
                   Error *error) {
    int result = check_options(options, error);
    if (result < 0)
        return result;
    AUTO(discovery_free) Discovery *made = NEW(Discovery);
    *made = (Discovery){.options = options,
                        .plan = plan,
                        .survey = survey_take(options->root, &plan->notices),
                        .keyring.notices = &plan->notices,
                        .self = program_new("whyconn", nullptr, nullptr)};
    made->self->environment = environment_own();
    made->apiserver = programs_find(&made->survey.programs, APISERVER);
    made->kubelet = programs_find(&made->survey.programs, KUBELET);
    if ((result = find_paths(made, error)) < 0) {
        plan_clear(plan);
        return result;
    }
    describe_node(made);
    *discovery = TAKE(made);
    return 0;
}

void discovery_free(Discovery *discovery) {
    if (!discovery)
        return;
    enquiries_cancel(discovery, nullptr);
    fetcher_free(discovery->fetcher);
    FOREACH (client, &discovery->clients)
        client_free(*client);
    ARRAY_CLEAR(&discovery->clients);
    ARRAY_CLEAR(&discovery->endpoints);
    lines_clear(&discovery->members_asked);
    map_clear(&discovery->paths);
    program_free(discovery->self);
    keyring_clear(&discovery->keyring);
    survey_clear(&discovery->survey);
    free(discovery);
}

void discovery_start(Discovery *discovery, struct event_base *base, DiscoveryProgress *progress,
                     void *user) {
    discovery->fetcher = fetcher_new(base);
    discovery->progress = progress;
    discovery->user = user;
    const Client *lister = discovery->nodes_client;
    Error error;
    if (lister && lister->config.plugin.command.count &&
        exec_plugin_run(&lister->config.plugin, lister->config.credential, &error) < 0)
        lines_add(&discovery->plan->notices, "%s", error.message);
    if (discovery->options->cloud)
        cloud_ask(discovery);
}

/* Whether a path reaches an apiserver with the client's identity. */
static bool leads_to_api(Discovery *discovery, const Client *client, const Path *path) {
    Credential *credential = client->config.credential;
    if (path->service != SERVICE_APISERVER || !client_has_identity(client))
        return false;
    return path == client->path ||
           (client != discovery->user_client && credential && credential->chain &&
            path->credential == keyring_without_token(&discovery->keyring, credential));
}

void discovery_answered(Discovery *discovery, const Path *path, const Address *address) {
    if (path->kind == KIND_ETCD_PEER)
        members_ask(discovery, path, address);
    FOREACH (entry, &discovery->clients) {
        Client *client = *entry;
        if (client->path == path && !client->answered.family)
            client->answered = *address;
        if (client->way || !leads_to_api(discovery, client, path))
            continue;
        client->way = path;
        client->way_address = *address;
        if (client == discovery->node_client)
            api_ask_about_node(discovery);
        if (client == discovery->nodes_client)
            api_list_nodes(discovery);
    }
}

bool discovery_busy(const Discovery *discovery) {
    return discovery->enquiries.count;
}

/* Null if it was. */
static const char *why_not_asked(const Discovery *discovery, const Client *client) {
    if (!client)
        return "no kubeconfig leads to the API";
    if (!discovery->fetcher)
        return "a dry run sends nothing";
    if (!client_has_identity(client))
        return "whyconn has no credential that it may use with the API";
    return client->way ? nullptr : "the API did not answer";
}

void discovery_finish(Discovery *discovery) {
    Plan *plan = discovery->plan;
    enquiries_cancel(discovery, &plan->notices);
    const char *reason = why_not_asked(discovery, discovery->node_client);
    if (discovery->node_client && reason)
        lines_add_once(&plan->notices,
                       "other apiservers, the Service IP and the Node's ExternalIP were not "
                       "looked up: %s",
                       reason);
    if (discovery->options->nodes && (reason = why_not_asked(discovery, discovery->nodes_client)))
        discovery_skip(discovery, KIND_APISERVER_KUBELET, "--nodes",
                       "the Nodes were not listed: %s", reason);
    if (discovery->options->cloud && !discovery->fetcher)
        discovery_skip(discovery, KIND_SELF_EXTERNAL, "--cloud",
                       "the cloud's metadata was not read: a dry run sends nothing");
}
