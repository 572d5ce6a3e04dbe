#include "prober/dial/trust.h"

#include "prober/certificate.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <unistd.h>

DEFINE_AUTO(X509_STORE_CTX, X509_STORE_CTX_free)

const char *trust_system_bundle(void) {
    static const char *const bundles[] = {
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem",
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "/etc/ssl/cert.pem",
    };
    const char *chosen = getenv("SSL_CERT_FILE");
    if (chosen && *chosen)
        return chosen;
    FOREACH_STATIC (bundle, bundles)
        if (access(*bundle, R_OK) == 0)
            return *bundle;
    return nullptr;
}

/* Decoding a whole bundle takes longer than a sweep, so it waits until a path needs it. */
static X509_STORE *system_roots(void) {
    static X509_STORE *store;
    if (store)
        return store;
    store = must(X509_STORE_new());
    const char *bundle = trust_system_bundle(), *directories = getenv("SSL_CERT_DIR");
    if (bundle)
        X509_STORE_load_file(store, bundle);
    X509_STORE_load_path(store, directories && *directories ? directories : "/etc/ssl/certs");
    return store;
}

/* Dates are judged apart, so that an expired certificate's chain and name are checked too. */
static int overlook_dates(int ok, X509_STORE_CTX *context) {
    int error = X509_STORE_CTX_get_error(context);
    return ok || error == X509_V_ERR_CERT_HAS_EXPIRED || error == X509_V_ERR_CERT_NOT_YET_VALID;
}

static void note_expired_authority(const X509_STORE_CTX *context, usec_t wall, TlsFacts *tls) {
    STACK_OF(X509) *chain = X509_STORE_CTX_get0_chain(context);
    time_t now = wall / SECOND;
    for (int i = 1; i < sk_X509_num(chain) && !tls->expires; i++) {
        const X509 *authority = sk_X509_value(chain, i);
        if (X509_cmp_time(X509_get0_notAfter(authority), &now) < 0 ||
            X509_cmp_time(X509_get0_notBefore(authority), &now) > 0)
            tls->expires = certificate_describe(authority);
    }
}

/* Returns OpenSSL's verification result. */
static int verify(X509 *leaf, STACK_OF(X509) * offered, STACK_OF(X509) * authorities, usec_t wall,
                  TlsFacts *tls) {
    AUTO(X509_STORE_CTX_free) X509_STORE_CTX *context = must(X509_STORE_CTX_new());
    if (!X509_STORE_CTX_init(context, authorities ? nullptr : system_roots(), leaf, offered))
        out_of_memory();
    if (authorities)
        X509_STORE_CTX_set0_trusted_stack(context, authorities);
    X509_STORE_CTX_set_purpose(context, X509_PURPOSE_SSL_SERVER);
    /* Go trusts whatever it was given, self-signed or not, and rejects SHA-1. */
    X509_STORE_CTX_set_flags(context, X509_V_FLAG_PARTIAL_CHAIN);
    X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(context), 1);
    X509_STORE_CTX_set_verify_cb(context, overlook_dates);
    if (X509_verify_cert(context) <= 0) {
        int error = X509_STORE_CTX_get_error(context);
        return error ? error : X509_V_ERR_UNSPECIFIED;
    }
    note_expired_authority(context, wall, tls);
    return X509_V_OK;
}

static bool issued_in_name_of(STACK_OF(X509) * offered, const X509 *authority) {
    for (int i = 0; i < sk_X509_num(offered); i++)
        if (X509_NAME_cmp(X509_get_issuer_name(sk_X509_value(offered, i)),
                          X509_get_subject_name(authority)) == 0)
            return true;
    return false;
}

static bool lacks_issuer(int result) {
    return result == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT ||
           result == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY ||
           result == X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE ||
           result == X509_V_ERR_CERT_SIGNATURE_FAILURE ||
           result == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT ||
           result == X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN;
}

/* OpenSSL tries only the first CA of the right name. During a CA rotation there are two. */
static Trust try_namesakes(X509 *leaf, STACK_OF(X509) * offered, STACK_OF(X509) * authorities,
                           usec_t wall, TlsFacts *tls) {
    Trust trust = TRUST_UNRELATED;
    for (int i = 0; i < sk_X509_num(authorities) && trust != TRUST_VERIFIED; i++) {
        X509 *authority = sk_X509_value(authorities, i);
        if (!issued_in_name_of(offered, authority))
            continue;
        STACK_OF(X509) *alone = must(sk_X509_new_null());
        sk_X509_push(alone, authority);
        trust = verify(leaf, offered, alone, wall, tls) ? TRUST_OTHER_KEY : TRUST_VERIFIED;
        sk_X509_free(alone);
    }
    return trust;
}

static bool has_name(X509 *leaf, const char *name) {
    Address literal;
    if (address_parse(name, 0, &literal) == 0)
        return X509_check_ip(leaf, literal.bytes, address_size(&literal), 0) == 1;
    unsigned flags = X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS;
    return X509_check_host(leaf, name, strlen(name) - text_ends_with(name, "."), flags, nullptr) ==
           1;
}

void trust_examine(X509 *leaf, STACK_OF(X509) * offered, const Credential *credential,
                   const char *name, usec_t wall, TlsFacts *tls) {
    tls->server = certificate_describe(leaf);
    if (credential && (credential->insecure || credential->ca_unreadable))
        return;
    STACK_OF(X509) *authorities = credential ? credential->authorities : nullptr;
    ERR_set_mark();
    int result = verify(leaf, offered, authorities, wall, tls);
    if (result == X509_V_OK)
        tls->trust = TRUST_VERIFIED;
    else if (lacks_issuer(result))
        tls->trust = try_namesakes(leaf, offered, authorities, wall, tls);
    else
        tls->trust = TRUST_INVALID;
    tls->trust_detail = X509_verify_cert_error_string(result);
    tls->name_mismatch = !has_name(leaf, name);
    ERR_pop_to_mark();
}
