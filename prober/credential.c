#include "prober/credential.h"

#include "prober/base/file.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

DEFINE_AUTO(BIO, BIO_free)

Credential *credential_new(void) {
    return credential_ref(NEW(Credential));
}

Credential *credential_ref(Credential *credential) {
    if (credential)
        credential->references++;
    return credential;
}

void credential_unref(Credential *credential) {
    if (!credential || --credential->references)
        return;
    buffer_clear(&credential->ca_pem);
    buffer_clear(&credential->certificate_pem);
    buffer_clear(&credential->key_pem);
    sk_X509_pop_free(credential->authorities, X509_free);
    sk_X509_pop_free(credential->chain, X509_free);
    EVP_PKEY_free(credential->key);
    SSL_CTX_free(credential->context);
    free(credential->ca_source);
    free(credential->certificate_source);
    free(credential->token);
    free(credential->ca_unreadable);
    free(credential->identity_unreadable);
    free(credential);
}

static BIO *open_pem(const Buffer *pem) {
    return must(BIO_new_mem_buf(pem->data ? file_text(pem) : "", -1));
}

/* An empty passphrase keeps OpenSSL from prompting for one. */
static char no_passphrase[] = "";

static STACK_OF(X509) * read_certificates(const Buffer *pem) {
    AUTO(BIO_free) BIO *input = open_pem(pem);
    STACK_OF(X509) *certificates = nullptr;
    for (X509 *one; (one = PEM_read_bio_X509(input, nullptr, nullptr, no_passphrase));) {
        if (!certificates)
            certificates = must(sk_X509_new_null());
        sk_X509_push(certificates, one);
    }
    ERR_clear_error();
    return certificates;
}

static void keep(Buffer *to, const Buffer *from) {
    to->size = 0;
    buffer_format(to, "%s", file_text(from));
}

int credential_set_ca(Credential *credential, const Buffer *pem, const char *source, Error *error) {
    STACK_OF(X509) *authorities = read_certificates(pem);
    if (!authorities)
        return fail(error, EINVAL, "%s: holds no PEM certificate", source);
    sk_X509_pop_free(credential->authorities, X509_free);
    credential->authorities = authorities;
    keep(&credential->ca_pem, pem);
    text_set(&credential->ca_source, "%s", source);
    return 0;
}

int credential_set_identity(Credential *credential, const Buffer *certificate, const Buffer *key,
                            const char *source, Error *error) {
    STACK_OF(X509) *chain = read_certificates(certificate);
    AUTO(BIO_free) BIO *input = open_pem(key);
    EVP_PKEY *private_key = PEM_read_bio_PrivateKey(input, nullptr, nullptr, no_passphrase);
    const char *problem = nullptr;
    if (!chain)
        problem = "holds no PEM certificate";
    else if (!private_key)
        problem = "its key is not an unencrypted PEM private key";
    else if (!X509_check_private_key(sk_X509_value(chain, 0), private_key))
        problem = "the key does not belong to the certificate";
    ERR_clear_error();
    if (problem) {
        sk_X509_pop_free(chain, X509_free);
        EVP_PKEY_free(private_key);
        return fail(error, EINVAL, "%s: %s", source, problem);
    }
    sk_X509_pop_free(credential->chain, X509_free);
    EVP_PKEY_free(credential->key);
    credential->chain = chain;
    credential->key = private_key;
    keep(&credential->certificate_pem, certificate);
    keep(&credential->key_pem, key);
    text_set(&credential->certificate_source, "%s", source);
    return 0;
}

int credential_set_token(Credential *credential, const char *token, const char *source,
                         Error *error) {
    AUTO_FREE char *copy = xstrdup(token);
    const char *trimmed = text_trim(copy);
    if (!*trimmed)
        return fail(error, EINVAL, "%s: the token is empty", source);
    for (const char *at = trimmed; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            return fail(error, EINVAL, "%s: the token has a line break or control character",
                        source);
    text_set(&credential->token, "%s", trimmed);
    return 0;
}

Credential *credential_without_token(const Credential *credential) {
    Credential *copy = credential_new();
    if (credential->authorities) {
        copy->authorities = must(X509_chain_up_ref(credential->authorities));
        keep(&copy->ca_pem, &credential->ca_pem);
    }
    if (credential->chain) {
        copy->chain = must(X509_chain_up_ref(credential->chain));
        EVP_PKEY_up_ref(copy->key = credential->key);
        keep(&copy->certificate_pem, &credential->certificate_pem);
        keep(&copy->key_pem, &credential->key_pem);
    }
    copy->insecure = credential->insecure;
    copy->ca_source = xstrdup(credential->ca_source);
    copy->certificate_source = xstrdup(credential->certificate_source);
    copy->ca_unreadable = xstrdup(credential->ca_unreadable);
    copy->identity_unreadable = xstrdup(credential->identity_unreadable);
    return copy;
}
