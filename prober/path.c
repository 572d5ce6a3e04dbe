#include "prober/path.h"

static const char *const kind_names[KIND_COUNT] = {
    [KIND_NODE_APISERVER] = "node-apiserver",
    [KIND_SERVICE_APISERVER] = "service-apiserver",
    [KIND_SELF_EXTERNAL] = "self-external",
    [KIND_APISERVER_ETCD] = "apiserver-etcd",
    [KIND_ETCD_PEER] = "etcd-peer",
    [KIND_APISERVER_KUBELET] = "apiserver-kubelet",
    [KIND_NODE_NODE] = "node-node",
    [KIND_POD_POD] = "pod-pod",
    [KIND_POD_DNS] = "pod-dns",
    [KIND_CUSTOM] = "custom",
    [KIND_OBSERVED] = "observed",
};

Path *path_new(PathKind kind, Service service, Url url, const char *origin) {
    Path *path = NEW(Path);
    *path = (Path){.kind = kind, .service = service, .url = url, .origin = xstrdup(origin)};
    return path;
}

#define TEXTS_OF(path)                                                                             \
    {&(path)->origin,   &(path)->component, &(path)->server_name, &(path)->challenge,              \
     &(path)->response, &(path)->skipped,   &(path)->balancer}

Path *path_copy(const Path *path) {
    Path *copy = NEW(Path);
    *copy = *path;
    char **texts[] = TEXTS_OF(copy);
    FOREACH_STATIC (text, texts)
        **text = xstrdup(**text);
    copy->url = url_copy(&path->url);
    copy->credential = credential_ref(path->credential);
    copy->proxy = proxy_copy(&path->proxy);
    copy->unchecked = lines_copy(&path->unchecked);
    return copy;
}

void path_free(Path *path) {
    if (!path)
        return;
    url_clear(&path->url);
    credential_unref(path->credential);
    proxy_clear(&path->proxy);
    lines_clear(&path->unchecked);
    char **texts[] = TEXTS_OF(path);
    FOREACH_STATIC (text, texts)
        free(**text);
    free(path);
}

const char *kind_name(PathKind kind) {
    return kind_names[kind];
}

int kind_parse(const char *name, PathKind *kind) {
    for (PathKind known = 0; known < KIND_COUNT; known++)
        if (text_equal(name, kind_names[known])) {
            *kind = known;
            return 0;
        }
    return -EINVAL;
}

const char *service_title(Service service) {
    static const char *const titles[] = {
        [SERVICE_OTHER] = "the server",    [SERVICE_APISERVER] = "the apiserver",
        [SERVICE_ETCD] = "etcd",           [SERVICE_ETCD_PEER] = "etcd",
        [SERVICE_KUBELET] = "the kubelet",
    };
    return titles[service];
}
