/* What a client trusts and presents: CA, certificate, key and token. Paths share one Credential,
 * and with it one TLS context, by reference count. */
#pragma once

#include "prober/base/error.h"
#include "prober/base/text.h"

#include <openssl/x509.h>

DEFINE_AUTO(X509, X509_free)

typedef struct Credential {
    unsigned references;

    Buffer ca_pem; /* empty: the system's roots */
    STACK_OF(X509) * authorities;
    char *ca_source; /* the file, or the entry in a file, that it came from */
    bool insecure;   /* the server's certificate is not checked, and so it gets no token */

    Buffer certificate_pem, key_pem;
    STACK_OF(X509) * chain; /* leaf first; null without a client certificate */
    EVP_PKEY *key;
    char *certificate_source;

    char *token;

    /* Why something that the real client has is missing here, such as a key that only root may
     * read. A failure that the gap could explain is then unchecked, not a fault. */
    char *ca_unreadable, *identity_unreadable;

    SSL_CTX *context; /* made by the first dial */
} Credential;

Credential *credential_new(void);
Credential *credential_ref(Credential *credential);
void credential_unref(Credential *credential);
DEFINE_AUTO(Credential, credential_unref)

/* These copy and check their input; errors name `source`. On error nothing changes. */
int credential_set_ca(Credential *credential, const Buffer *pem, const char *source, Error *error);
/* `certificate` and `key` may be the same PEM. */
int credential_set_identity(Credential *credential, const Buffer *certificate, const Buffer *key,
                            const char *source, Error *error);
int credential_set_token(Credential *credential, const char *token, const char *source,
                         Error *error);

/* A new credential for a server that the token was not configured for. */
Credential *credential_without_token(const Credential *credential);
