/* Before 3.2, OpenSSL walks through every algorithm that it knows to decode each certificate's
 * key, which is a third of a handshake's cost. A provider that lists only the few that TLS in Go
 * can use, and leaves the work to the default provider, makes that walk short. */
#include "prober/dial/algorithms.h"

#include "prober/base/text.h"

#include <openssl/core_dispatch.h>
#include <openssl/crypto.h>
#include <openssl/provider.h>

/* By their first names. Operations that are not here are passed on whole. */
static const char *const wanted[OSSL_OP__HIGHEST + 1] = {
    [OSSL_OP_DIGEST] = "SHA1 SHA2-224 SHA2-256 SHA2-384 SHA2-512 MD5",
    [OSSL_OP_CIPHER] = "AES-128-GCM AES-256-GCM ChaCha20-Poly1305 AES-128-CBC AES-256-CBC",
    [OSSL_OP_MAC] = "HMAC",
    [OSSL_OP_KDF] = "TLS13-KDF TLS1-PRF",
    [OSSL_OP_RAND] = "CTR-DRBG SEED-SRC",
    [OSSL_OP_KEYMGMT] = "RSA RSA-PSS EC ED25519 X25519 HMAC",
    [OSSL_OP_KEYEXCH] = "ECDH X25519",
    [OSSL_OP_SIGNATURE] = "RSA ECDSA ED25519 HMAC",
    [OSSL_OP_DECODER] = "RSA RSA-PSS EC ED25519",
};

static OSSL_PROVIDER *full;

static bool is_wanted(const OSSL_ALGORITHM *algorithm, const Lines *names) {
    AUTO_FREE char *name =
        xstrndup(algorithm->algorithm_names, strcspn(algorithm->algorithm_names, ":"));
    /* Private keys are few, and OpenSSL reads them without a decoder too. */
    const char *structure = strstr(algorithm->property_definition, "input=");
    return lines_contain(names, name) && (!structure || strstr(structure, "SubjectPublicKeyInfo"));
}

static const OSSL_ALGORITHM *query(void *context, int operation, int *no_cache) {
    static ARRAY(OSSL_ALGORITHM) lists[OSSL_OP__HIGHEST + 1];
    const OSSL_ALGORITHM *all = OSSL_PROVIDER_query_operation(full, operation, no_cache);
    if (!all || operation > OSSL_OP__HIGHEST || !wanted[operation])
        return all;
    if (!lists[operation].count) {
        AUTO_CLEAR(lines_clear) Lines names = lines_split(wanted[operation], " ");
        for (; all->algorithm_names; all++)
            if (is_wanted(all, &names))
                ARRAY_PUSH(&lists[operation], *all);
        ARRAY_ADD(&lists[operation]);
    }
    return lists[operation].items;
}

static int get_capabilities(void *context, const char *name, OSSL_CALLBACK *callback, void *user) {
    return OSSL_PROVIDER_get_capabilities(full, name, callback, user);
}

static int start_provider(const OSSL_CORE_HANDLE *handle, const OSSL_DISPATCH *core,
                          const OSSL_DISPATCH **functions, void **context) {
    static const OSSL_DISPATCH own[] = {
        {OSSL_FUNC_PROVIDER_QUERY_OPERATION, (void (*)(void))query},
        {OSSL_FUNC_PROVIDER_GET_CAPABILITIES, (void (*)(void))get_capabilities},
        {},
    };
    *functions = own;
    *context = OSSL_PROVIDER_get0_provider_ctx(full);
    return 1;
}

void algorithms_install(void) {
    /* Go programs do not read openssl.cnf, so it must not change what whyconn sends or trusts. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr);
    if (OpenSSL_version_num() >= 0x30200000)
        return;
    full = must(OSSL_PROVIDER_load(must(OSSL_LIB_CTX_new()), "default"));
    OSSL_PROVIDER_add_builtin(nullptr, "go", start_provider);
    must(OSSL_PROVIDER_load(nullptr, "go"));
}
