#include "matrix/discover/keyring.h"

#include "prober/base/file.h"

Material material_read(const View *view, const char *path) {
    if (!path)
        return (Material){};
    Material material = {.source = view_name(view, path)};
    Error error;
    int result = view_read(view, path, FILE_LIMIT, &material.bytes, &error);
    if (result < 0)
        material.problem = xstrdup(error.message);
    material.expected = result == -EACCES;
    return material;
}

void material_clear(Material *material) {
    free(material->source);
    free(material->problem);
    buffer_clear(&material->bytes);
    *material = (Material){};
}

void materials_clear(Materials *materials) {
    material_clear(&materials->ca);
    material_clear(&materials->certificate);
    material_clear(&materials->key);
    material_clear(&materials->token);
}

static void note_gap(Keyring *keyring, char **gap, const char *problem, bool expected) {
    text_set(gap, "%s", problem);
    if (!expected)
        lines_add_once(keyring->notices, "%s", problem);
}

static bool is_usable(Keyring *keyring, const Material *material, char **gap) {
    if (material->problem)
        note_gap(keyring, gap, material->problem, material->expected);
    return material->source && !material->problem;
}

static Credential *assemble(Keyring *keyring, const Materials *from) {
    Credential *credential = credential_new();
    credential->insecure = from->insecure;
    Error error;
    char **gap = &credential->ca_unreadable;
    if (is_usable(keyring, &from->ca, gap) &&
        credential_set_ca(credential, &from->ca.bytes, from->ca.source, &error) < 0)
        note_gap(keyring, gap, error.message, false);

    gap = &credential->identity_unreadable;
    if (is_usable(keyring, &from->certificate, gap) && is_usable(keyring, &from->key, gap) &&
        credential_set_identity(credential, &from->certificate.bytes, &from->key.bytes,
                                from->certificate.source, &error) < 0)
        note_gap(keyring, gap, error.message, false);
    if (is_usable(keyring, &from->token, gap) &&
        credential_set_token(credential, file_text(&from->token.bytes), from->token.source,
                             &error) < 0)
        note_gap(keyring, gap, error.message, false);
    return credential;
}

/* The bytes count too, since two containers may see different files under one name. */
static Buffer fingerprint(const Materials *materials) {
    const Material *const parts[] = {&materials->ca, &materials->certificate, &materials->key,
                                     &materials->token};
    Buffer print = {};
    buffer_format(&print, "%d", materials->insecure);
    FOREACH_STATIC (part, parts) {
        buffer_format(&print, "\n%s\n%s\n%zu\n", (*part)->source ? (*part)->source : "",
                      (*part)->problem ? (*part)->problem : "", (*part)->bytes.size);
        buffer_add(&print, (*part)->bytes.data, (*part)->bytes.size);
    }
    return print;
}

Credential *keyring_get(Keyring *keyring, Materials *materials) {
    AUTO_CLEAR(buffer_clear) Buffer print = fingerprint(materials);
    void **slot = map_slot(&keyring->known, print.data, print.size);
    if (!*slot)
        *slot = ARRAY_PUSH(&keyring->credentials, assemble(keyring, materials));
    materials_clear(materials);
    return *slot;
}

Credential *keyring_without_token(Keyring *keyring, Credential *credential) {
    if (!credential || !credential->token)
        return credential;
    uintptr_t key = (uintptr_t)credential;
    void **slot = map_slot(&keyring->known, &key, sizeof key);
    if (!*slot)
        *slot = ARRAY_PUSH(&keyring->credentials, credential_without_token(credential));
    return *slot;
}

void keyring_clear(Keyring *keyring) {
    FOREACH (credential, &keyring->credentials)
        credential_unref(*credential);
    ARRAY_CLEAR(&keyring->credentials);
    map_clear(&keyring->known);
}
