/* Putting paths into the plan. */
#include "matrix/discover/state.h"

Path *discovery_add(Discovery *discovery, Path *path) {
    AUTO_FREE char *url = path->url.host ? url_text(&path->url) : nullptr;
    AUTO_FREE char *key = text_format(
        "%d %s %s", path->kind, path->component ? path->component : "", url ? url : path->skipped);
    void **slot = map_text_slot(&discovery->paths, key);
    if (*slot)
        path_free(path);
    else
        *slot = ARRAY_PUSH(&discovery->plan->paths, path);
    return *slot;
}

Path *path_dialled_by(const Program *program, Path *path, Credential *credential, Lines *notices) {
    const Component *component = &program->component;
    path->component = xstrdup(component->name);
    path->credential = scheme_is_tls(path->url.scheme) ? credential_ref(credential) : nullptr;
    path->proxy = program_proxy(program, &path->url, notices);
    if (program->environment_hidden)
        lines_add(&path->unchecked,
                  "the proxy variables of the running %s (pid %d): only root may read them",
                  component->name, component->pid);
    return path;
}

void discovery_skip(Discovery *discovery, PathKind kind, const char *origin, const char *reason,
                    ...) {
    Path *path = path_new(kind, SERVICE_OTHER, (Url){}, origin);
    va_list arguments;
    va_start(arguments, reason);
    path->skipped = text_vformat(reason, arguments);
    va_end(arguments);
    discovery_add(discovery, path);
}

Path *discovery_find(const Discovery *discovery, PathKind kind, const Url *url) {
    FOREACH (path, &discovery->plan->paths)
        if ((*path)->kind == kind && (*path)->url.port == url->port &&
            text_equal((*path)->url.host, url->host))
            return *path;
    return nullptr;
}

Credential *kubelet_credential(Discovery *discovery, const Program *apiserver) {
    Materials materials = {.ca = program_material(apiserver, "kubelet-certificate-authority"),
                           .certificate = program_material(apiserver, "kubelet-client-certificate"),
                           .key = program_material(apiserver, "kubelet-client-key")};
    /* Its certificate is self-signed unless the cluster arranges otherwise. */
    materials.insecure = !materials.ca.source;
    return keyring_get(&discovery->keyring, &materials);
}
