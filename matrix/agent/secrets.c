#include "matrix/agent/secrets.h"

#include "prober/base/file.h"

#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

enum {
    SECRET_LIMIT = 1 << 20
};

typedef struct File {
    char *name;
    Buffer bytes;
} File;

typedef struct Files {
    File token, certificate, key, ca;
} Files;

static void files_clear(Files *files) {
    File *const each[] = {&files->token, &files->certificate, &files->key, &files->ca};
    FOREACH_STATIC (file, each) {
        free((*file)->name);
        buffer_clear(&(*file)->bytes);
    }
}

static int read_files(const char *directory, Files *files, Buffer *all, Error *error) {
    const struct {
        const char *name;
        File *file;
    } parts[] = {{"token", &files->token},
                 {"tls.crt", &files->certificate},
                 {"tls.key", &files->key},
                 {"ca.crt", &files->ca}};
    FOREACH_STATIC (part, parts) {
        File *file = part->file;
        file->name = text_format("%s/%s", directory, part->name);
        int result = file_read_under(nullptr, file->name, SECRET_LIMIT, &file->bytes, error);
        if (result < 0)
            return result;
        buffer_add(all, file->bytes.data, file->bytes.size + 1);
    }
    return 0;
}

static int make_context(Secrets *secrets, const char *source, Error *error) {
    const Credential *own = secrets->own;
    X509 *leaf = sk_X509_value(own->chain, 0);
    if (X509_check_host(leaf, AGENT_NAME, 0, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, nullptr) != 1)
        return fail(error, EINVAL, "%s: its subject alternative names lack " AGENT_NAME, source);
    SSL_CTX *context = secrets->context = must(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set1_groups_list(context, "X25519:P-256:P-384");
    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
    /* Nothing of a client is kept after its one request. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    bool usable =
        SSL_CTX_use_certificate(context, leaf) && SSL_CTX_use_PrivateKey(context, own->key);
    for (int i = 1; usable && i < sk_X509_num(own->chain); i++)
        usable = SSL_CTX_add1_chain_cert(context, sk_X509_value(own->chain, i));
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return usable ? 0 : fail(error, EINVAL, "%s: %s", source, reason ? reason : "not usable");
}

static int assemble(const Files *files, Secrets *secrets, Error *error) {
    secrets->own = credential_new();
    secrets->peers = credential_new();
    const File *token = &files->token, *certificate = &files->certificate;
    if (memchr(token->bytes.data, '\0', token->bytes.size))
        return fail(error, EINVAL, "%s: not UTF-8 text", token->name);
    int result = credential_set_token(secrets->own, file_text(&token->bytes), token->name, error);
    if (result == 0)
        result = credential_set_identity(secrets->own, &certificate->bytes, &files->key.bytes,
                                         certificate->name, error);
    if (result == 0)
        result = credential_set_ca(secrets->peers, &files->ca.bytes, files->ca.name, error);
    return result < 0 ? result : make_context(secrets, certificate->name, error);
}

int secrets_read(const char *directory, Secrets *secrets, Error *error) {
    AUTO_CLEAR(files_clear) Files files = {};
    AUTO_CLEAR(secrets_clear) Secrets fresh = {};
    int result = read_files(directory, &files, &fresh.seen, error);
    if (result < 0)
        return result;
    if (fresh.seen.size == secrets->seen.size &&
        !memcmp(fresh.seen.data, secrets->seen.data, fresh.seen.size))
        return 0;
    if ((result = assemble(&files, &fresh, error)) < 0)
        return result;
    Secrets old = *secrets;
    *secrets = fresh;
    fresh = old;
    return 1;
}

void secrets_clear(Secrets *secrets) {
    credential_unref(secrets->own);
    credential_unref(secrets->peers);
    SSL_CTX_free(secrets->context);
    buffer_clear(&secrets->seen);
    *secrets = (Secrets){};
}

bool secrets_admit(const Secrets *secrets, const char *token) {
    unsigned char given[SHA256_DIGEST_LENGTH], wanted[SHA256_DIGEST_LENGTH];
    const char *own = secrets->own->token;
    return token && SHA256((const unsigned char *)token, strlen(token), given) &&
           SHA256((const unsigned char *)own, strlen(own), wanted) &&
           CRYPTO_memcmp(given, wanted, sizeof given) == 0;
}
