#include "matrix/discover/settings.h"

#include "prober/base/file.h"

#include <openssl/err.h>
#include <openssl/pem.h>

/* The flag that names a component's configuration file. */
static const struct ConfigFile {
    const char *component, *flag;
    bool overrides; /* the file beats the command line */
} config_files[] = {
    {KUBELET, "config"},
    {SCHEDULER, "config", true},
    {ETCD, "config-file", true},
    {APISERVER, "openshift-config"},
    {CONTROLLER_MANAGER, "openshift-config"},
};

/* A key in such a file. Without a flag it is a map of flags, whose names get the prefix. */
static const struct Setting {
    const char *component, *key, *flag, *prefix;
    bool file; /* it names a file, relative to the configuration file */
} settings[] = {
    {KUBELET, "staticPodPath", "pod-manifest-path", .file = true},
    {KUBELET, "tlsCertFile", "tls-cert-file", .file = true},
    {KUBELET, "address", "address"},
    {KUBELET, "port", "port"},
    {KUBELET, "healthzBindAddress", "healthz-bind-address"},
    {KUBELET, "healthzPort", "healthz-port"},
    {SCHEDULER, "clientConnection.kubeconfig", "kubeconfig"},
    {SCHEDULER, "leaderElection.renewDeadline", "leader-elect-renew-deadline"},
    {ETCD, "", .prefix = ""},
    {ETCD, "client-transport-security", .prefix = ""},
    {ETCD, "peer-transport-security", .prefix = "peer-"},
    {APISERVER, "storageConfig.urls", "etcd-servers"},
    {APISERVER, "storageConfig.ca", "etcd-cafile"},
    {APISERVER, "storageConfig.certFile", "etcd-certfile"},
    {APISERVER, "storageConfig.keyFile", "etcd-keyfile"},
    {APISERVER, "apiServerArguments", .prefix = ""},
    {CONTROLLER_MANAGER, "extendedArguments", .prefix = ""},
};

/* The first row of a component is its main port. */
static const struct Listener {
    const char *component, *address_flag, *address, *port_flag;
    uint16_t port;
} listeners[] = {
    {APISERVER, "bind-address", "0.0.0.0", "secure-port", 6443},
    {SCHEDULER, "bind-address", "0.0.0.0", "secure-port", 10259},
    {CONTROLLER_MANAGER, "bind-address", "0.0.0.0", "secure-port", 10257},
    {KUBELET, "address", "0.0.0.0", "port", 10250},
    {KUBELET, "healthz-bind-address", "127.0.0.1", "healthz-port", 10248},
};

static const struct EtcdListener {
    const char *flag, *usual;
} etcd_listeners[] = {
    {"listen-client-urls", "http://localhost:2379"},
    {"listen-peer-urls", "http://localhost:2380"},
    {"listen-client-http-urls", ""},
    {"listen-metrics-urls", ""},
};

/* A list becomes its items, separated by commas. */
static void add_flag(Lines *flags, const char *prefix, const char *name, const Value *value) {
    AUTO_CLEAR(lines_clear) Lines items = {};
    if (value->text)
        lines_add(&items, "%s", value->text);
    FOREACH (item, value_list(value, ""))
        if ((*item)->text)
            lines_add(&items, "%s", (*item)->text);
    AUTO_FREE char *joined = lines_join(&items, ",");
    if (name && items.count)
        lines_add(flags, "--%s%s=%s", prefix, name, joined);
}

static void add_setting(Lines *flags, const struct Setting *setting, const char *file,
                        const Value *value) {
    if (setting->file && value_text(value, "")) {
        AUTO_FREE char *path = file_beside(file, value->text);
        lines_add(flags, "--%s=%s", setting->flag, path);
    } else if (setting->flag) {
        add_flag(flags, "", setting->flag, value);
    } else if (value->kind == VALUE_MAP) {
        for (size_t i = 0; i + 1 < value->items.count; i += 2)
            add_flag(flags, setting->prefix, value->items.items[i]->text,
                     value->items.items[i + 1]);
    }
}

/* Takes over `flags`. Of two flags with one name, the later counts. */
static void merge_flags(Program *program, Lines flags, bool override) {
    Lines *arguments = &program->component.arguments;
    Lines earlier = override ? *arguments : flags, later = override ? flags : *arguments;
    FOREACH (flag, &later)
        ARRAY_PUSH(&earlier, *flag);
    ARRAY_CLEAR(&later);
    *arguments = earlier;
}

static void read_config_file(Program *program, const struct ConfigFile *kind, Lines *notices) {
    const char *file = program_flag(program, kind->flag);
    if (!file)
        return;
    AUTO_CLEAR(document_clear) Document document = {};
    Error error;
    if (view_read_document(&program->view, file, &document, &error) < 0) {
        lines_add_once(notices, "%s", error.message);
        return;
    }
    Lines flags = {};
    FOREACH_STATIC (setting, settings) {
        const Value *value = value_at(document.root, setting->key);
        if (value && program_is(program, setting->component))
            add_setting(&flags, setting, file, value);
    }
    merge_flags(program, flags, kind->overrides);
    if (program_is(program, ETCD) || program_is(program, APISERVER))
        text_set(&program->component.origin, "%s", document.name);
}

/* ETCD_INITIAL_CLUSTER is --initial-cluster. */
static void read_etcd_variables(Program *etcd) {
    Lines flags = {};
    FOREACH (entry, &etcd->environment) {
        const char *setting = text_after(*entry, "ETCD_");
        if (!setting || !strchr(setting, '='))
            continue;
        char *name = xstrndup(setting, strcspn(setting, "="));
        text_lower(name);
        for (char *at = name; (at = strchr(at, '_'));)
            *at = '-';
        lines_add(&flags, "--%s%s", name, strchr(setting, '='));
        free(name);
    }
    merge_flags(etcd, flags, false);
}

void settings_complete(Program *program, Lines *notices) {
    if (program_is(program, ETCD))
        read_etcd_variables(program);
    FOREACH_STATIC (kind, config_files)
        if (program_is(program, kind->component))
            read_config_file(program, kind, notices);
}

static Address listener_address(const Program *program, const struct Listener *listener) {
    const char *port_text = program_flag(program, listener->port_flag);
    const char *host = program_flag(program, listener->address_flag);
    uint64_t port = listener->port;
    Address address = {};
    if (port_text)
        text_to_unsigned(port_text, UINT16_MAX, &port);
    if (!host || address_parse(host, (uint16_t)port, &address) < 0)
        address_parse(listener->address, (uint16_t)port, &address);
    return address;
}

Address settings_main_listener(const Program *program) {
    FOREACH_STATIC (listener, listeners)
        if (program_is(program, listener->component))
            return listener_address(program, listener);
    return (Address){};
}

static void add_etcd_listeners(const Program *etcd, Addresses *listens) {
    FOREACH_STATIC (listener, etcd_listeners) {
        const char *list = program_flag(etcd, listener->flag);
        AUTO_CLEAR(lines_clear) Lines urls = lines_split(list ? list : listener->usual, ",");
        FOREACH (text, &urls) {
            AUTO_CLEAR(url_clear) Url url = {};
            Address address;
            if (url_parse(*text, SCHEME_HTTP, &url, nullptr) == 0 &&
                address_parse(text_equal(url.host, "localhost") ? "127.0.0.1" : url.host, url.port,
                              &address) == 0)
                ARRAY_PUSH(listens, address);
        }
    }
}

/* Where the kubelet keeps a serving certificate that no flag names. */
static char *kubelet_certificate(const Program *kubelet) {
    const char *directory = program_flag(kubelet, "cert-dir");
    directory = directory ? directory : "/var/lib/kubelet/pki";
    char *file = text_format("%s/kubelet-server-current.pem", directory);
    if (view_find(&kubelet->view, file) < 0)
        text_set(&file, "%s/kubelet.crt", directory);
    return file;
}

/* The digest is that of the DER, so nothing has to be decoded. */
static void describe_certificate(const Program *program, Component *component) {
    AUTO_FREE char *file =
        xstrdup(program_flag(program, program_is(program, ETCD) ? "cert-file" : "tls-cert-file"));
    if (!file && program_is(program, KUBELET))
        file = kubelet_certificate(program);
    AUTO_CLEAR(buffer_clear) Buffer pem = {};
    if (!file || view_read(&program->view, file, FILE_LIMIT, &pem, nullptr) < 0)
        return;
    BIO *input = must(BIO_new_mem_buf(file_text(&pem), -1));
    unsigned char *der;
    long size;
    if (PEM_bytes_read_bio(&der, &size, nullptr, PEM_STRING_X509, input, nullptr, (char[]){""})) {
        EVP_Digest(der, (size_t)size, component->serving_certificate_digest, nullptr, EVP_sha256(),
                   nullptr);
        component->serving_certificate_file = view_name(&program->view, file);
        OPENSSL_free(der);
    }
    ERR_clear_error();
    BIO_free(input);
}

Component settings_describe(const Program *program) {
    const Component *from = &program->component;
    Component component = {.name = xstrdup(from->name),
                           .origin = xstrdup(from->origin),
                           .static_pod = from->static_pod,
                           .pid = from->pid};
    FOREACH (argument, &from->arguments)
        lines_add(&component.arguments, "%s", *argument);
    FOREACH_STATIC (listener, listeners) {
        Address address = listener_address(program, listener);
        if (program_is(program, listener->component) && address.port)
            ARRAY_PUSH(&component.listens, address);
    }
    if (program_is(program, ETCD))
        add_etcd_listeners(program, &component.listens);
    describe_certificate(program, &component);
    return component;
}
