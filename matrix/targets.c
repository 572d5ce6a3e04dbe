#include "matrix/targets.h"

#include "prober/base/file.h"
#include "prober/base/map.h"

struct Targets {
    const TargetOptions *options;
    Plan *plan;
    Credential *credential;
    Lines environment;
    Map seen;
};

static int read_identity(const TargetOptions *options, Credential *credential, Error *error) {
    const char *name = options->certificate_file;
    AUTO_CLEAR(buffer_clear) Buffer certificate = {}, key = {};
    int result = file_read(name, FILE_LIMIT, &certificate, error);
    if (result >= 0 && options->key_file)
        result = file_read(options->key_file, FILE_LIMIT, &key, error);
    if (result < 0)
        return result;
    return credential_set_identity(credential, &certificate,
                                   options->key_file ? &key : &certificate, name, error);
}

static int read_credential(const TargetOptions *options, Credential *credential, Error *error) {
    if (options->key_file && !options->certificate_file)
        return fail(error, EINVAL, "--key needs --cert");
    if (options->ca_file && options->insecure)
        return fail(error, EINVAL, "--cacert and --insecure contradict each other");
    credential->insecure = options->insecure;
    if (options->second_hand && !options->ca_file && !options->insecure)
        credential->ca_unreadable = xstrdup("whether the certificate is trusted: give --cacert");
    if (options->second_hand && !options->certificate_file)
        credential->identity_unreadable =
            xstrdup("the program's credential: give --cert and --key");
    AUTO_CLEAR(buffer_clear) Buffer ca = {};
    int result = options->ca_file ? file_read(options->ca_file, FILE_LIMIT, &ca, error) : 0;
    if (result >= 0 && options->ca_file)
        result = credential_set_ca(credential, &ca, options->ca_file, error);
    if (result >= 0 && options->certificate_file)
        result = read_identity(options, credential, error);
    return result;
}

int targets_open(const TargetOptions *options, Plan *plan, Targets **targets, Error *error) {
    AUTO(credential_unref) Credential *credential = credential_new();
    int result = read_credential(options, credential, error);
    if (result < 0)
        return result;
    if (!plan->node.name)
        plan->node.name = node_own_name();
    *targets = NEW(Targets);
    **targets = (Targets){options, plan, TAKE(credential), environment_own()};
    return 0;
}

void targets_free(Targets *targets) {
    if (!targets)
        return;
    credential_unref(targets->credential);
    lines_clear(&targets->environment);
    map_clear(&targets->seen);
    free(targets);
}

/* The health endpoints of etcd and the apiserver get those servers' own diagnosis. */
static Service service_at(const Url *url) {
    if (url->port == 2379 && text_after(url->path, "/health"))
        return SERVICE_ETCD;
    return url->port == 6443 && text_after(url->path, "/readyz") ? SERVICE_APISERVER
                                                                 : SERVICE_OTHER;
}

void targets_adopt(Targets *targets, Path *path) {
    Plan *plan = targets->plan;
    path->credential = credential_ref(targets->credential);
    if (targets->options->server_name)
        text_set(&path->server_name, "%s", targets->options->server_name);
    path->proxy =
        proxy_select(&path->url, &targets->environment, "whyconn's environment", &plan->notices);
    ARRAY_PUSH(&plan->paths, path);
}

int targets_add(Targets *targets, const char *text, const char *origin, Error *error) {
    Plan *plan = targets->plan;
    AUTO_CLEAR(url_clear) Url url = {};
    /* What stands before an @ may be a password. */
    const char *shown = strrchr(text, '@') ? strrchr(text, '@') : text;
    if (url_parse(text, SCHEME_TLS, &url, error) < 0)
        return fail(error, EINVAL, "target \"%.200s\": %s", shown, error->message);
    AUTO_FREE char *name = url_text(&url);
    if (url.scheme == SCHEME_SOCKS5)
        return fail(error, EINVAL, "%s is a proxy; set HTTPS_PROXY to probe through it", name);
    void **seen = map_text_slot(&targets->seen, name);
    if (*seen)
        return 0;
    if (plan->paths.count >= MOST_TARGETS)
        return fail(error, E2BIG, "more than the limit of %d targets", MOST_TARGETS);

    *seen = path_new(KIND_CUSTOM, service_at(&url), url, origin);
    url = (Url){};
    targets_adopt(targets, *seen);
    return 0;
}

/* A # starts a comment only where it cannot be part of a URL. */
static char *without_comment(char *line) {
    for (char *mark = line; (mark = strchr(mark, '#')); mark++)
        if (mark == line || mark[-1] == ' ' || mark[-1] == '\t') {
            *mark = '\0';
            break;
        }
    return text_trim(line);
}

int targets_add_list(Targets *targets, const Buffer *list, const char *name, Error *error) {
    if (memchr(list->data, '\0', list->size))
        return fail(error, EINVAL, "%s: not UTF-8 text; if it is UTF-16, save it as UTF-8", name);
    AUTO_FREE char *text = xstrdup(file_text(list));
    char *rest = text;
    for (size_t number = 1; *rest; number++) {
        char *line = rest, *end = rest + strcspn(rest, "\r\n");
        rest = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
        *end = '\0';
        line = without_comment(line);
        int result = *line ? targets_add(targets, line, name, error) : 0;
        if (result < 0)
            return fail(error, -result, "%s:%zu: %s", name, number, error->message);
    }
    return 0;
}
