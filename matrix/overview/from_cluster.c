/* From anywhere with a kubeconfig: the agents' pods and Secret by their label, and each report
 * through the apiserver's pod proxy. */
#include "matrix/discover/kubeconfig.h"
#include "matrix/overview/poll.h"

#include <openssl/evp.h>

#define LABEL "app.kubernetes.io/name=whyconn"
#define SELECTOR "labelSelector=app.kubernetes.io%2Fname%3Dwhyconn"
#define WITHOUT_API "with the apiserver down, run \"sudo whyconn matrix\" on a node"

enum {
    /* Within the 100 streams that an HTTP/2 connection usually has. */
    AT_ONCE = 64,
    PAGE = 500,
    MOST_PAGES = 2 * MOST_REPORTERS / PAGE,
};

typedef struct Cluster {
    Poll *poll;
    Kubeconfig config;
    Proxy proxy;
    char *namespace;
    Lines secrets; /* the names of those that an agent's pod mounts */
    char *header;
} Cluster;

static void cluster_clear(Cluster *cluster) {
    kubeconfig_clear(&cluster->config);
    proxy_clear(&cluster->proxy);
    free(cluster->namespace);
    lines_clear(&cluster->secrets);
    free(cluster->header);
}

/* These become parts of URLs. */
static bool is_name(const char *text) {
    return text && *text && *text != '.' &&
           !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-.")];
}

static int get_list(Cluster *cluster, const char *request, const char *what, json_t **list,
                    Error *error) {
    AUTO_CLEAR(url_clear) Url url = kubeconfig_url(&cluster->config, request);
    AUTO_CLEAR(buffer_clear) Buffer body = {};
    AUTO_FREE char *endpoint = url_endpoint(&url);
    int result = poll_get(cluster->poll, &url, &body, error);
    if (result == 0 && !(*list = json_loadb(body.data, body.size, 0, nullptr)))
        result = fail(error, EIO, "the answer is not JSON");
    if (result == 0)
        return 0;
    const char *advice = result != -EACCES    ? WITHOUT_API
                         : cluster->namespace ? "it takes list on pods and secrets, and get on "
                                                "pods/proxy, in the agents' namespace"
                                              : "name the agents' namespace with --namespace";
    return fail(error, -result, "cannot list the agents' %s at %s: %s\n%s", what, endpoint,
                error->message, advice);
}

static json_int_t port_of(const json_t *spec) {
    const json_t *containers = json_object_get(spec, "containers");
    for (size_t i = 0; i < json_array_size(containers); i++) {
        const json_t *ports = json_object_get(json_array_get(containers, i), "ports");
        for (size_t j = 0; j < json_array_size(ports); j++)
            if (text_equal(json_text(json_array_get(ports, j), "name"), "https"))
                return json_integer_value(
                    json_object_get(json_array_get(ports, j), "containerPort"));
    }
    return 0;
}

static void note_secrets(Cluster *cluster, const json_t *spec) {
    const json_t *volumes = json_object_get(spec, "volumes");
    for (size_t i = 0; i < json_array_size(volumes); i++) {
        const char *name =
            json_text(json_object_get(json_array_get(volumes, i), "secret"), "secretName");
        if (name)
            lines_add(&cluster->secrets, "%s", name);
    }
}

static void describe_pod(Reporter *agent, const json_t *pod, json_int_t port) {
    const json_t *status = json_object_get(pod, "status");
    const char *address = json_text(status, "podIP"), *phase = json_text(status, "phase");
    agent->asked = true;
    if (address)
        agent->address =
            text_format(strchr(address, ':') ? "[%s]:%lld" : "%s:%lld", address, (long long)port);
    else
        agent->problem = text_format("its pod %s is %s and has no address", agent->origin,
                                     phase ? phase : "new");
}

static int add_pod(Cluster *cluster, const json_t *pod, Error *error) {
    const json_t *metadata = json_object_get(pod, "metadata"), *spec = json_object_get(pod, "spec");
    const char *role =
        json_text(json_object_get(metadata, "labels"), "app.kubernetes.io/component");
    const char *name = json_text(metadata, "name"), *namespace = json_text(metadata, "namespace");
    const char *node = json_text(spec, "nodeName");
    if ((!text_equal(role, "agent") && !text_equal(role, "pod-agent")) || !node || !is_name(name) ||
        !is_name(namespace) || !port_of(spec))
        return 0;
    if (cluster->namespace && !text_equal(cluster->namespace, namespace))
        return fail(error, EINVAL,
                    "agents run in the namespaces %s and %s; choose with --namespace",
                    cluster->namespace, namespace);
    text_set(&cluster->namespace, "%s", namespace);
    if (!cluster->secrets.count)
        note_secrets(cluster, spec);
    Reporter *agent = overview_add(cluster->poll->overview, node, name);
    agent->pod = text_equal(role, "pod-agent");
    describe_pod(agent, pod, port_of(spec));
    return 0;
}

static char *query_escape(const char *text) {
    Buffer escaped = {};
    for (; *text; text++)
        buffer_format(&escaped, "%%%02X", (unsigned char)*text);
    return escaped.data;
}

static int list_pods(Cluster *cluster, Error *error) {
    AUTO_FREE char *scope =
        cluster->namespace ? text_format("/namespaces/%s", cluster->namespace) : xstrdup("");
    AUTO_FREE char *rest = nullptr;
    for (unsigned page = 0; page < MOST_PAGES; page++) {
        AUTO_FREE char *request = text_format("/api/v1%s/pods?%s&limit=%d%s%s", scope, SELECTOR,
                                              PAGE, rest ? "&continue=" : "", rest ? rest : "");
        AUTO(json_decref) json_t *list = nullptr;
        int result = get_list(cluster, request, "pods", &list, error);
        const json_t *pods = json_object_get(list, "items");
        for (size_t i = 0; result == 0 && i < json_array_size(pods); i++)
            result = add_pod(cluster, json_array_get(pods, i), error);
        const char *more = json_text(json_object_get(list, "metadata"), "continue");
        if (result < 0 || !more || !*more)
            return result;
        free(rest);
        rest = query_escape(more);
    }
    return fail(error, E2BIG, "a matrix takes at most %d agents", MOST_REPORTERS);
}

/* Of several Secrets with the label, the one that the pods mount. */
static const char *encoded_token(const Cluster *cluster, const json_t *secrets) {
    const char *found = nullptr;
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        const json_t *secret = json_array_get(secrets, i);
        const char *token = json_text(json_object_get(secret, "data"), "token");
        const char *name = json_text(json_object_get(secret, "metadata"), "name");
        if (token && (!found || lines_contain(&cluster->secrets, name)))
            found = token;
    }
    return found;
}

static int read_token(Cluster *cluster, Error *error) {
    AUTO_FREE char *request =
        text_format("/api/v1/namespaces/%s/secrets?%s", cluster->namespace, SELECTOR);
    AUTO(json_decref) json_t *list = nullptr;
    int result = get_list(cluster, request, "Secret", &list, error);
    if (result < 0)
        return result;
    const char *encoded = encoded_token(cluster, json_object_get(list, "items"));
    AUTO_FREE char *token = xcalloc(encoded ? strlen(encoded) + 1 : 1, 1);
    if (!encoded || EVP_DecodeBlock((unsigned char *)token, (const unsigned char *)encoded,
                                    (int)strlen(encoded)) < 0)
        return fail(error, ENOENT,
                    "the namespace %s has no Secret with a token and the label " LABEL,
                    cluster->namespace);
    /* This refuses what a header cannot carry. */
    AUTO(credential_unref) Credential *checked = credential_new();
    if ((result = credential_set_token(checked, text_trim(token), "the agents' Secret", error)) < 0)
        return result;
    cluster->header = text_format("X-Whyconn-Token: %s", checked->token);
    cluster->poll->request.headers[0] = cluster->header;
    return 0;
}

static Url locate(const Poll *poll, const Reporter *agent, const char *path) {
    const Cluster *cluster = poll->user;
    AUTO_FREE char *request =
        text_format("/api/v1/namespaces/%s/pods/https:%s%s/proxy%s", cluster->namespace,
                    agent->origin, strrchr(agent->address, ':'), path);
    return kubeconfig_url(&cluster->config, request);
}

/* Only a roster has the zone and state of a silent node, and the nodes whose pod is gone. */
static void complete_from_roster(Poll *poll, bool pod) {
    size_t listed = poll->overview->reporters.count;
    const Reporter *answering = nullptr;
    FOREACH (agent, &poll->overview->reporters)
        if (!answering && (*agent)->pod == pod && !(*agent)->problem)
            answering = *agent;
    if (!answering)
        return;
    AUTO_CLEAR(url_clear) Url url = locate(poll, answering, "/roster");
    Error error;
    if (poll_roster(poll, &url, pod, &error) < 0)
        lines_add(&poll->overview->report.notices, "cannot get the roster from %s: %s",
                  answering->node, error.message);
    for (size_t i = listed; i < poll->overview->reporters.count; i++)
        poll->overview->reporters.items[i]->problem = xstrdup("it has no agent's pod");
}

static int open_cluster(Cluster *cluster, const GatherOptions *options, Keyring *keyring,
                        Error *error) {
    Kubeconfig *config = &cluster->config;
    int result = kubeconfig_load_own(options->kubeconfig, options->context, keyring, config, error);
    if (result == -ENOENT && !options->kubeconfig)
        return fail(error, ENOENT,
                    "no agent runs here, and there is no kubeconfig: %s\n"
                    "name one with --kubeconfig, or give saved reports: whyconn matrix *.json",
                    error->message);
    if (result == 0 && config->plugin.command.count)
        result = exec_plugin_run(&config->plugin, config->credential, error);
    if (result < 0)
        return result;
    AUTO_CLEAR(lines_clear) Lines environment = environment_own(), remarks = {};
    cluster->proxy = proxy_used(&config->proxy)
                         ? proxy_copy(&config->proxy)
                         : proxy_select(&config->server, &environment, "the environment", &remarks);
    cluster->poll->request = (Request){.server_name = config->server_name,
                                       .credential = config->credential,
                                       .proxy = &cluster->proxy};
    return 0;
}

static int ask(Cluster *cluster, Error *error) {
    Poll *poll = cluster->poll;
    int result = list_pods(cluster, error);
    if (result == 0 && !poll->overview->reporters.count)
        return fail(error, ENOENT,
                    "no agent's pod has the label " LABEL "%s%s\n"
                    "install the DaemonSet, or give saved reports: whyconn matrix *.json",
                    cluster->namespace ? " in the namespace " : "",
                    cluster->namespace ? cluster->namespace : "");
    if (result < 0 || (result = read_token(cluster, error)) < 0)
        return result;
    poll_reports(poll);
    complete_from_roster(poll, false);
    complete_from_roster(poll, true);
    return 0;
}

int overview_ask_cluster(Overview *overview, const GatherOptions *options, Error *error) {
    if (options->namespace && !is_name(options->namespace))
        return fail(error, EINVAL, "--namespace: \"%s\" is not a name", options->namespace);
    AUTO_CLEAR(lines_clear) Lines complaints = {};
    AUTO_CLEAR(keyring_clear) Keyring keyring = {.notices = &complaints};
    AUTO_CLEAR(poll_close) Poll poll = poll_open(overview, options);
    AUTO_CLEAR(cluster_clear) Cluster cluster = {.poll = &poll,
                                                 .namespace = xstrdup(options->namespace)};
    poll.locate = locate;
    poll.user = &cluster;
    poll.at_once = AT_ONCE;
    int result = open_cluster(&cluster, options, &keyring, error);
    if (result == 0)
        result = ask(&cluster, error);
    if (result < 0 && complaints.count)
        return fail(error, -result, "%s\n%s", *complaints.items, error->message);
    return result;
}
