#include "matrix/discover/kubeconfig.h"

#include <jansson.h>
#include <openssl/evp.h>

enum {
    MOST_CONTEXTS_NAMED = 10
};

typedef struct File {
    const char *path;
    Document document;
} File;

typedef struct Reader {
    const View *view;
    ARRAY(File) files;
    Error *error;
} Reader;

/* A named cluster, user or context. */
typedef struct Entry {
    const File *file;
    const Value *whole, *body;
} Entry;

/* The error for a key of an entry, or for the entry if it lacks that key. */
#define refuse(reader, entry, key, format, ...)                                                    \
    fail((reader)->error, EINVAL, "%s:%zu: " format, (entry)->file->document.name,                 \
         line_of(entry, key) __VA_OPT__(, ) __VA_ARGS__)

static size_t line_of(const Entry *entry, const char *key) {
    const Value *value = value_at(entry->body, key);
    return (value ? value : entry->whole)->line;
}

static void reader_clear(Reader *reader) {
    FOREACH (file, &reader->files)
        document_clear(&file->document);
    ARRAY_CLEAR(&reader->files);
}

static int check_shape(const Document *document, Error *error) {
    static const char *const lists[] = {"clusters", "users", "contexts"};
    const Value *root = value_at(document->root, "");
    const char *kind = value_text(root, "kind");
    if (root && root->kind != VALUE_MAP)
        return fail(error, EINVAL, "%s:%zu: not a kubeconfig", document->name, root->line);
    if (kind && !text_equal(kind, "Config"))
        return fail(error, ENOEXEC, "%s:%zu: not a kubeconfig, but a %.40s", document->name,
                    value_at(root, "kind")->line, kind);
    FOREACH_STATIC (name, lists) {
        const Value *list = value_at(root, *name);
        if (list && list->kind != VALUE_LIST)
            return fail(error, EINVAL, "%s:%zu: %s must be a list", document->name, list->line,
                        *name);
    }
    return 0;
}

static int read_files(Reader *reader, const Lines *paths) {
    error_format(reader->error, "no kubeconfig is named");
    FOREACH (path, paths) {
        File file = {.path = *path};
        int result = view_read_document(reader->view, *path, &file.document, reader->error);
        if (result == -ENOENT)
            continue;
        if (result < 0)
            return result;
        ARRAY_PUSH(&reader->files, file);
        if ((result = check_shape(&file.document, reader->error)) < 0)
            return result;
    }
    return reader->files.count ? 0 : -ENOENT;
}

/* The first file to define the name wins. `found` stays zeroed if none does. */
static int find_entry(const Reader *reader, const char *kind, const char *name, Entry *found) {
    AUTO_FREE char *list = text_format("%ss", kind);
    FOREACH (file, &reader->files) {
        FOREACH (item, value_list(file->document.root, list)) {
            if (!text_equal(value_text(*item, "name"), name))
                continue;
            Entry entry = {file, *item, value_at(*item, kind)};
            if (found->file)
                return refuse(reader, &entry, "name", "a second %s is named \"%s\"", kind, name);
            if (entry.body && entry.body->kind != VALUE_MAP)
                return refuse(reader, &entry, "", "the %s \"%s\" must be a map", kind, name);
            *found = entry;
        }
        if (found->file)
            break;
    }
    return 0;
}

static int refuse_context(const Reader *reader, const char *where, const char *name) {
    AUTO_CLEAR(lines_clear) Lines names = {};
    FOREACH (file, &reader->files)
        FOREACH (item, value_list(file->document.root, "contexts"))
            if (value_text(*item, "name") && names.count < MOST_CONTEXTS_NAMED)
                lines_add_once(&names, "%s", value_text(*item, "name"));
    AUTO_FREE char *choice = lines_join(&names, ", ");
    if (!names.count)
        return fail(reader->error, EINVAL, "%s: defines no context", where);
    if (!name)
        return fail(reader->error, EINVAL, "%s: no current-context is set; it has %s", where,
                    choice);
    return fail(reader->error, EINVAL, "%s: there is no context \"%s\"; it has %s", where, name,
                choice);
}

static int find_context(const Reader *reader, const char *name, Entry *context) {
    AUTO_FREE char *where = xstrdup(reader->files.items[0].document.name);
    FOREACH (file, &reader->files)
        if (!name && (name = value_text(file->document.root, "current-context")))
            text_set(&where, "%s:%zu", file->document.name,
                     value_at(file->document.root, "current-context")->line);
    int result = name ? find_entry(reader, "context", name, context) : 0;
    if (result < 0 || context->file)
        return result;
    refuse_context(reader, where, name);
    return -EINVAL;
}

static bool decode_base64(const char *text, Buffer *bytes) {
    size_t length = strlen(text);
    AUTO_FREE unsigned char *decoded = xmalloc(length + 1);
    EVP_ENCODE_CTX *decoder = must(EVP_ENCODE_CTX_new());
    EVP_DecodeInit(decoder);
    int size = 0, last = 0;
    /* OpenSSL takes a dash for the end of the data. */
    bool valid =
        !strchr(text, '-') &&
        EVP_DecodeUpdate(decoder, decoded, &size, (const unsigned char *)text, (int)length) >= 0 &&
        EVP_DecodeFinal(decoder, decoded + size, &last) >= 0;
    EVP_ENCODE_CTX_free(decoder);
    if (valid)
        buffer_add(bytes, decoded, (size_t)size + (size_t)last);
    return valid;
}

static Material read_file_of(const Reader *reader, const Entry *entry, const char *key) {
    const char *path = value_text(entry->body, key);
    AUTO_FREE char *resolved = path ? file_beside(entry->file->path, path) : nullptr;
    return material_read(reader->view, resolved);
}

/* From the file `key`, or from its twin `key`-data. */
static int read_material(const Reader *reader, const Entry *entry, const char *key,
                         Material *material) {
    AUTO_FREE char *twin = text_format("%s-data", key);
    const char *data = value_text(entry->body, twin);
    if (!data) {
        *material = read_file_of(reader, entry, key);
        return 0;
    }
    if (value_text(entry->body, key))
        return refuse(reader, entry, twin, "%s and %s are both set; keep one", key, twin);
    if (!decode_base64(data, &material->bytes))
        return refuse(reader, entry, twin, "%s is not base64", twin);
    material->source = text_format("%s in %s", twin, entry->file->document.name);
    return 0;
}

static int read_server(const Reader *reader, const Entry *cluster, Kubeconfig *config) {
    const char *server = value_text(cluster->body, "server");
    Error reason;
    if (!server)
        return refuse(reader, cluster, "server", "the cluster has no server");
    if (url_parse(server, SCHEME_HTTP, &config->server, &reason) < 0)
        return refuse(reader, cluster, "server", "server is not a URL: %s", reason.message);
    if (!scheme_is_http(config->server.scheme))
        return refuse(reader, cluster, "server", "server is not an http or https URL");
    char *prefix = config->server.path;
    prefix[strcspn(prefix, "?")] = '\0';
    while (text_ends_with(prefix, "/"))
        prefix[strlen(prefix) - 1] = '\0';
    config->origin = xstrdup(cluster->file->document.name);
    config->server_name = xstrdup(value_text(cluster->body, "tls-server-name"));

    const char *proxy = value_text(cluster->body, "proxy-url");
    if (!proxy)
        return 0;
    AUTO_FREE char *source =
        text_format("proxy-url in %s:%zu", config->origin, line_of(cluster, "proxy-url"));
    return proxy_configure(proxy, source, &config->proxy, reader->error);
}

static int read_trust(const Reader *reader, const Entry *cluster, Materials *materials) {
    int result = read_material(reader, cluster, "certificate-authority", &materials->ca);
    materials->insecure = value_true(cluster->body, "insecure-skip-tls-verify");
    if (result == 0 && materials->insecure && materials->ca.source)
        return refuse(reader, cluster, "insecure-skip-tls-verify",
                      "a certificate authority and insecure-skip-tls-verify are both set; "
                      "keep one");
    return result;
}

/* A readable tokenFile beats token. */
static Material read_token(const Reader *reader, const Entry *user) {
    Material token = read_file_of(reader, user, "tokenFile");
    const char *text = value_text(user->body, "token");
    if (!text || token.bytes.size)
        return token;
    material_clear(&token);
    token.source = text_format("%s:%zu", user->file->document.name, line_of(user, "token"));
    buffer_format(&token.bytes, "%s", text);
    return token;
}

static int read_identity(const Reader *reader, const Entry *user, Materials *materials) {
    int result = read_material(reader, user, "client-certificate", &materials->certificate);
    if (result < 0 || (result = read_material(reader, user, "client-key", &materials->key)) < 0)
        return result;
    if (materials->certificate.source && !materials->key.source)
        return refuse(reader, user, "client-key", "the client certificate has no client-key");
    materials->token = read_token(reader, user);
    return 0;
}

/* KUBERNETES_EXEC_INFO, which tells a plugin what is wanted of it. */
static char *plugin_request(const Value *exec, const Entry *cluster, const Materials *materials) {
    json_t *spec = must(json_pack("{s:b}", "interactive", false));
    if (value_true(exec, "provideClusterInfo")) {
        const Buffer *ca = &materials->ca.bytes;
        AUTO_FREE unsigned char *encoded = xmalloc(ca->size * 2 + 8);
        EVP_EncodeBlock(encoded, (const unsigned char *)ca->data, (int)ca->size);
        json_object_set_new(spec, "cluster",
                            json_pack("{s:s*, s:s*, s:s, s:b}", "server",
                                      value_text(cluster->body, "server"), "tls-server-name",
                                      value_text(cluster->body, "tls-server-name"),
                                      "certificate-authority-data", encoded,
                                      "insecure-skip-tls-verify", materials->insecure));
    }
    json_t *request = must(json_pack("{s:s, s:s*, s:o}", "kind", "ExecCredential", "apiVersion",
                                     value_text(exec, "apiVersion"), "spec", spec));
    AUTO_FREE char *text = must(json_dumps(request, JSON_COMPACT));
    json_decref(request);
    return text_format("KUBERNETES_EXEC_INFO=%s", text);
}

static ExecPlugin read_plugin(const Entry *user, const Entry *cluster, const Materials *materials) {
    const Value *exec = value_at(user->body, "exec");
    const char *command = value_text(exec, "command");
    ExecPlugin plugin = {};
    ARRAY_PUSH(&plugin.command,
               strchr(command, '/') ? file_beside(user->file->path, command) : xstrdup(command));
    FOREACH (argument, value_list(exec, "args"))
        lines_add(&plugin.command, "%s", (*argument)->text ? (*argument)->text : "");
    FOREACH (variable, value_list(exec, "env"))
        if (value_text(*variable, "name") && value_text(*variable, "value"))
            lines_add(&plugin.environment, "%s=%s", value_text(*variable, "name"),
                      value_text(*variable, "value"));
    ARRAY_PUSH(&plugin.environment, plugin_request(exec, cluster, materials));
    return plugin;
}

/* For a user with no static credential. */
static void read_other_login(const Reader *reader, const Entry *user, const Entry *cluster,
                             Materials *materials, Kubeconfig *config) {
    const char *command = value_text(user->body, "exec.command");
    const char *file = user->file->document.name;
    Material *token = &materials->token;
    token->expected = true;
    /* The wording also keeps a credential that a plugin may fill apart from a component's. */
    if (command)
        token->problem =
            text_format("%s: its exec plugin %s %s", file, command,
                        reader->view->own ? "was not run" : "is not for whyconn to run");
    else if (value_at(user->body, "auth-provider") || value_text(user->body, "username"))
        token->problem = text_format("%s: whyconn uses no auth-provider or password", file);
    if (command && reader->view->own)
        config->plugin = read_plugin(user, cluster, materials);
}

static int read_context(const Reader *reader, const Entry *context, Keyring *keyring,
                        Kubeconfig *config) {
    Entry cluster = {}, user = {};
    const char *name = value_text(context->body, "cluster");
    int result = find_entry(reader, "cluster", name, &cluster);
    if (result < 0)
        return result;
    if (!cluster.file)
        return refuse(reader, context, "cluster", "there is no cluster \"%s\"", name ? name : "");

    AUTO_CLEAR(materials_clear) Materials materials = {};
    if ((result = read_server(reader, &cluster, config)) < 0 ||
        (result = read_trust(reader, &cluster, &materials)) < 0 ||
        (result = find_entry(reader, "user", value_text(context->body, "user"), &user)) < 0 ||
        (user.file && (result = read_identity(reader, &user, &materials)) < 0))
        return result;
    if (!scheme_is_tls(config->server.scheme))
        return 0;
    if (user.file && !materials.certificate.source && !materials.token.source)
        read_other_login(reader, &user, &cluster, &materials, config);
    config->credential = keyring_get(keyring, &materials);
    return 0;
}

int kubeconfig_load(const View *view, const Lines *files, const char *context, Keyring *keyring,
                    Kubeconfig *config, Error *error) {
    AUTO_CLEAR(reader_clear) Reader reader = {.view = view, .error = error};
    Kubeconfig loaded = {};
    Entry selected = {};
    int result = read_files(&reader, files);
    if (result == 0 && (result = find_context(&reader, context, &selected)) == 0)
        result = read_context(&reader, &selected, keyring, &loaded);
    if (result < 0)
        kubeconfig_clear(&loaded);
    else
        *config = loaded;
    return result;
}

bool kubeconfig_present(const View *view, const char *path) {
    AUTO_CLEAR(document_clear) Document document = {};
    int result = view_read_document(view, path, &document, nullptr);
    return result < 0 ? result != -ENOENT && result != -ENOTDIR
                      : check_shape(&document, nullptr) != -ENOEXEC;
}

int kubeconfig_load_own(const char *file, const char *context, Keyring *keyring, Kubeconfig *config,
                        Error *error) {
    const char *list = getenv("KUBECONFIG"), *home = getenv("HOME");
    AUTO_CLEAR(lines_clear) Lines files = {};
    if (file)
        lines_add(&files, "%s", file);
    else if (list && *list)
        files = lines_split(list, ":");
    else if (home)
        lines_add(&files, "%s/.kube/config", home);
    return kubeconfig_load(&(View){.own = true}, &files, context, keyring, config, error);
}

int kubeconfig_load_in_cluster(const View *view, Keyring *keyring, Kubeconfig *config,
                               Error *error) {
    const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");
    if (!host || !*host || !port || !*port || view_find(view, SERVICE_ACCOUNT "/token") == -ENOENT)
        return fail(error, ENOENT, "not in a pod with a service account");
    AUTO_FREE char *endpoint = text_format(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
    Url server;
    int result = url_parse(endpoint, SCHEME_HTTPS, &server, error);
    if (result < 0)
        return fail(error, -result, "KUBERNETES_SERVICE_HOST and _PORT: %s", error->message);
    Materials materials = {.ca = material_read(view, SERVICE_ACCOUNT "/ca.crt"),
                           .token = material_read(view, SERVICE_ACCOUNT "/token")};
    *config = (Kubeconfig){.origin = xstrdup(SERVICE_ACCOUNT),
                           .server = server,
                           .credential = keyring_get(keyring, &materials),
                           .in_cluster = true};
    return 0;
}

Url kubeconfig_url(const Kubeconfig *config, const char *request) {
    const Url *server = &config->server;
    AUTO_FREE char *path = text_format("%s%s", server->path, request);
    return url_make(server->scheme, server->host, server->port, path);
}

void kubeconfig_clear(Kubeconfig *config) {
    free(config->origin);
    free(config->server_name);
    url_clear(&config->server);
    proxy_clear(&config->proxy);
    exec_plugin_clear(&config->plugin);
    *config = (Kubeconfig){};
}
