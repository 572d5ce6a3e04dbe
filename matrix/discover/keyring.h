/* Credentials from files, each made once: paths with the same files share one Credential. */
#pragma once

#include "matrix/discover/view.h"
#include "prober/base/map.h"
#include "prober/credential.h"

/* One part of a credential. It owns its strings, and is zeroed if none is configured. */
typedef struct Material {
    char *source;
    Buffer bytes;
    char *problem; /* why there are no bytes */
    bool expected; /* the problem is no news: not being root, or a plugin that is not run */
} Material;

typedef struct Materials {
    Material ca, certificate, key, token;
    bool insecure;
} Materials;

/* `path` may be null. */
Material material_read(const View *view, const char *path);
void material_clear(Material *material);
void materials_clear(Materials *materials);

typedef struct Keyring {
    Lines *notices; /* borrowed: told of each file that is missing or malformed */
    Map known;
    ARRAY(Credential *) credentials;
} Keyring;

/* Clears `materials`. The result lives as long as the keyring, unless the caller adds a reference.
 * What cannot be used becomes its ca_unreadable or identity_unreadable. */
Credential *keyring_get(Keyring *keyring, Materials *materials);
/* For a server that the token was not configured for. */
Credential *keyring_without_token(Keyring *keyring, Credential *credential);
void keyring_clear(Keyring *keyring);
