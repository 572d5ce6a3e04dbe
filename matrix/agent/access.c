#include "matrix/agent/access.h"

#include "matrix/agent/roster.h"
#include "matrix/discover/kubeconfig.h"
#include "prober/base/file.h"

constexpr usec_t CONNECT_PATIENCE = 5 * SECOND;

/* What it takes to be someone at the API. */
typedef struct Identity {
    Kubeconfig config;
    Keyring keyring;
    Lines notices;
} Identity;

struct Access {
    const AccessOptions *options;
    Fetcher *fetcher;
    Identity *identity;
    Credential *probing;
    char *namespace;
    ARRAY(Url) ways; /* those configured, then those learnt, the latest last */
    size_t configured, way;
    unsigned turn;
    AccessCounts counts;
};

static void identity_free(Identity *identity) {
    if (!identity)
        return;
    kubeconfig_clear(&identity->config);
    keyring_clear(&identity->keyring);
    lines_clear(&identity->notices);
    free(identity);
}
DEFINE_AUTO(Identity, identity_free)
DEFINE_AUTO(Access, access_free)

/* On an error the old one stays. */
static int load_identity(Access *access, Error *error) {
    const char *file = access->options->kubeconfig;
    AUTO(identity_free) Identity *identity = NEW(Identity);
    Keyring *keyring = &identity->keyring;
    keyring->notices = &identity->notices;
    int result = file ? kubeconfig_load_own(file, nullptr, keyring, &identity->config, error)
                      : kubeconfig_load_in_cluster(&(View){}, keyring, &identity->config, error);
    if (result < 0)
        return result;
    const Credential *credential = identity->config.credential;
    if (credential && credential->ca_unreadable)
        return fail(error, EACCES, "%s", credential->ca_unreadable);
    if (credential && credential->identity_unreadable)
        return fail(error, EACCES, "%s", credential->identity_unreadable);
    if (credential &&
        !(access->probing && text_equal(access->probing->ca_pem.data, credential->ca_pem.data))) {
        credential_unref(access->probing);
        access->probing = credential_without_token(credential);
    }
    identity_free(access->identity);
    access->identity = TAKE(identity);
    return 0;
}

static int find_namespace(Access *access, Error *error) {
    AUTO_CLEAR(buffer_clear) Buffer file = {};
    const char *name = access->options->namespace;
    if (!name && file_read_under(nullptr, SERVICE_ACCOUNT "/namespace", 1024, &file, error) < 0)
        return fail(error, EINVAL, "pass --namespace with that of the agents' Service: %s",
                    error->message);
    name = name ? name : text_trim(file_text(&file));
    if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return fail(error, EINVAL, "\"%s\" is not the name of a namespace", name);
    access->namespace = xstrdup(name);
    return 0;
}

static int configure_ways(Access *access, Error *error) {
    FOREACH (text, &access->options->apiservers) {
        Url url;
        if (url_parse(*text, SCHEME_HTTPS, &url, error) < 0)
            return fail(error, EINVAL, "--apiserver: %s", error->message);
        ARRAY_PUSH(&access->ways, url);
        if (url.scheme != SCHEME_HTTPS)
            return fail(error, EINVAL, "--apiserver: only https:// may carry the credential");
        if (text_ends_with(url.path, "/"))
            url.path[strlen(url.path) - 1] = '\0';
    }
    ARRAY_PUSH(&access->ways, url_copy(access_server(access)));
    access->configured = access->ways.count;
    return 0;
}

int access_open(struct event_base *base, const AccessOptions *options, Access **access,
                Error *error) {
    AUTO(access_free) Access *made = NEW(Access);
    *made = (Access){.options = options, .fetcher = fetcher_new(base)};
    *access = nullptr;
    int result = load_identity(made, error);
    if (result == -ENOENT && !options->kubeconfig)
        return options->apiservers.count
                   ? fail(error, ENOENT, "--apiserver needs a service account or --kubeconfig")
                   : 0;
    if (result < 0 || (result = find_namespace(made, error)) < 0 ||
        (result = configure_ways(made, error)) < 0)
        return result;
    *access = TAKE(made);
    return 0;
}

void access_free(Access *access) {
    if (!access)
        return;
    fetcher_free(access->fetcher);
    identity_free(access->identity);
    credential_unref(access->probing);
    FOREACH (way, &access->ways)
        url_clear(way);
    ARRAY_CLEAR(&access->ways);
    free(access->namespace);
    free(access);
}

const char *access_namespace(const Access *access) {
    return access->namespace;
}

const Url *access_server(const Access *access) {
    return &access->identity->config.server;
}

Credential *access_probing_credential(const Access *access) {
    return access->probing;
}

AccessCounts *access_counts(Access *access) {
    return &access->counts;
}

void access_learn(Access *access, const Address *address) {
    Address known;
    FOREACH (way, &access->ways)
        if (url_literal(way, &known) && address_equal(&known, address))
            return;
    if (access->ways.count - access->configured == 2 * (size_t)MOST_APISERVERS) {
        Url *oldest = &access->ways.items[access->configured];
        url_clear(oldest);
        access->ways.count--;
        memmove(oldest, oldest + 1, (access->ways.count - access->configured) * sizeof *oldest);
        access->way -= access->way > access->configured;
    }
    ARRAY_PUSH(&access->ways,
               url_make(SCHEME_HTTPS, address_host_text(address).text, address->port, ""));
}

static const char *name_to_verify(const Access *access, const Url *way) {
    const Kubeconfig *config = &access->identity->config;
    Address literal;
    if (!config->in_cluster && access->way == access->configured - 1)
        return config->server_name;
    return url_literal(way, &literal) ? API_SERVICE_NAME : nullptr;
}

Fetch *access_get(Access *access, const char *path, Request request, FetchDone *done, void *user) {
    /* Tokens rotate, and requests are minutes apart. */
    load_identity(access, &(Error){});
    const Kubeconfig *config = &access->identity->config;
    const Url *way = &access->ways.items[access->way];
    AUTO_CLEAR(url_clear) Url url = kubeconfig_url(&(Kubeconfig){.server = *way}, path);
    request.url = &url;
    request.server_name = name_to_verify(access, way);
    request.credential = config->credential;
    request.proxy = &config->proxy;
    request.connect_patience = CONNECT_PATIENCE;
    access->counts.requests++;
    return fetch_start(access->fetcher, &request, done, user);
}

unsigned access_turn(const Access *access) {
    return access->turn;
}

void access_failed(Access *access, unsigned turn) {
    if (turn != access->turn)
        return;
    access->turn++;
    access->way = (access->way + 1) % access->ways.count;
}
