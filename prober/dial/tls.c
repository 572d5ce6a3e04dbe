/* The TLS stage. A handshake is finished whatever the server's certificate is worth, since one
 * that is broken off writes an error into the server's log. */
#include "prober/dial/steps.h"
#include "prober/dial/trust.h"

#include <openssl/err.h>
#include <openssl/rand.h>
#include <unistd.h>

enum {
    FILLER_SIZE = 1290,
    /* Go's limit. */
    CERTIFICATES_LIMIT = 256 << 10,
};

static Dial *dial_of(const SSL *ssl) {
    return ((Layer *)SSL_get_app_data(ssl))->dial;
}

static bool is_to_proxy(const Dial *dial) {
    return dial->attempt->stage == STAGE_PROXY;
}

/* Go's ClientHello carries a post-quantum key share and so spans two segments. Ours is brought to
 * that size by a meaningless extension inside its OCSP request. Unlike an extension of our own,
 * that stands behind the server name, which so stays in the first segment, as Go's does. */
static void fill_hello(SSL *ssl) {
    static X509_EXTENSION *filler;
    if (!filler) {
        static unsigned char zeros[FILLER_SIZE];
        ASN1_OBJECT *example = must(OBJ_txt2obj("2.999", 1));
        ASN1_OCTET_STRING *value = must(ASN1_OCTET_STRING_new());
        ASN1_OCTET_STRING_set(value, zeros, sizeof zeros);
        filler = must(X509_EXTENSION_create_by_OBJ(nullptr, example, 0, value));
        ASN1_OCTET_STRING_free(value);
        ASN1_OBJECT_free(example);
    }
    SSL_set_tlsext_status_type(ssl, TLSEXT_STATUSTYPE_ocsp);
    STACK_OF(X509_EXTENSION) *extensions = nullptr;
    SSL_set_tlsext_status_exts(ssl, must(X509v3_add_ext(&extensions, filler, -1)));
}

static int examine_server(X509_STORE_CTX *context, void *user) {
    Dial *dial = dial_of(X509_STORE_CTX_get_ex_data(context, SSL_get_ex_data_X509_STORE_CTX_idx()));
    const Path *path = dial->order.path;
    Attempt *attempt = dial->attempt;
    if (!attempt->tls.server)
        trust_examine(X509_STORE_CTX_get0_cert(context), X509_STORE_CTX_get0_untrusted(context),
                      path->credential,
                      is_to_proxy(dial) ? path->proxy.url.host : path_verified_name(path),
                      attempt->wall, &attempt->tls);
    return 1;
}

static int note_certificate_request(SSL *ssl, void *user) {
    TlsFacts *tls = &dial_of(ssl)->attempt->tls;
    tls->certificate_requested = true;
    tls->certificate_sent = SSL_get_certificate(ssl);
    return 1;
}

static void present_identity(SSL_CTX *context, const Credential *credential) {
    SSL_CTX_use_certificate(context, sk_X509_value(credential->chain, 0));
    SSL_CTX_use_PrivateKey(context, credential->key);
    for (int i = 1; i < sk_X509_num(credential->chain); i++)
        SSL_CTX_add1_chain_cert(context, sk_X509_value(credential->chain, i));
}

/* Before Linux 3.17, OpenSSL has no source of random numbers in a chroot without /dev. */
[[noreturn]] static void lack_context(void) {
    if (RAND_status())
        out_of_memory();
    fputs("whyconn: TLS needs random numbers; make /dev/urandom readable\n", stderr);
    _exit(2);
}

static SSL_CTX *context_new(const Credential *credential) {
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context)
        lack_context();
    /* What Go offers, whatever the system's OpenSSL configuration prefers. */
    SSL_CTX_set_security_level(context, 1);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set1_groups_list(context, "X25519:P-256:P-384:P-521");
    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES+SHA1");
    SSL_CTX_set_ciphersuites(
        context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
    SSL_CTX_set_options(context,
                        SSL_OP_LEGACY_SERVER_CONNECT | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    /* A resumed session would hide certificate and MTU faults. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_max_cert_list(context, CERTIFICATES_LIMIT);
    SSL_CTX_set_cert_verify_callback(context, examine_server, nullptr);
    SSL_CTX_set_cert_cb(context, note_certificate_request, nullptr);
    if (credential && credential->chain)
        present_identity(context, credential);
    return context;
}

static SSL *start_session(Dial *dial, const char *name) {
    static SSL_CTX *anonymous;
    Credential *credential = dial->order.path->credential;
    SSL_CTX **context = credential ? &credential->context : &anonymous;
    if (!*context)
        *context = context_new(credential);
    SSL *ssl = must(SSL_new(*context));
    SSL_set_connect_state(ssl);
    if (!dial->order.small_hello)
        fill_hello(ssl);
    Address literal;
    if (name && address_parse(name, 0, &literal) < 0) {
        AUTO_FREE char *bare = xstrndup(name, strlen(name) - text_ends_with(name, "."));
        SSL_set_tlsext_host_name(ssl, bare);
    }
    layers_push(dial, ssl);
    return ssl;
}

static Progress shake_hands(Dial *dial) {
    Layer *layer = dial_top(dial);
    ERR_clear_error();
    ssize_t result = layer_tls_result(layer, SSL_do_handshake(layer->ssl));
    return result > 0 ? PROGRESS_NEXT : dial_no_data(dial, result);
}

static bool proxy_speaks_tls(const Dial *dial) {
    return dial_proxy(dial) && dial_proxy(dial)->scheme == SCHEME_HTTPS;
}

static void begin_proxy_tls(Dial *dial) {
    start_session(dial, dial_proxy(dial)->host);
}

static Progress advance_proxy_tls(Dial *dial) {
    Progress progress = shake_hands(dial);
    if (progress == PROGRESS_WAIT)
        return progress;
    /* The proxy's password is a secret too. What is known of TLS is about the target alone. */
    TlsFacts *tls = &dial->attempt->tls;
    if (progress == PROGRESS_NEXT && attempt_distrusts(dial->attempt))
        progress = dial_end_with(dial, ENDING_GARBLED,
                                 "its certificate (%s, issued by %s) is not valid for it here",
                                 tls->server->subject, tls->server->issuer);
    certificate_free(tls->server);
    certificate_free(tls->expires);
    *tls = (TlsFacts){};
    return progress;
}

const Step step_proxy_tls = {STAGE_PROXY, proxy_speaks_tls, begin_proxy_tls, advance_proxy_tls};

static bool target_speaks_tls(const Dial *dial) {
    return scheme_is_tls(dial->order.path->url.scheme);
}

static void begin_tls(Dial *dial) {
    const Path *path = dial->order.path;
    SSL *ssl = start_session(dial, dial->order.no_sni ? nullptr : path_verified_name(path));
    const char *protocols = path->grpc_only ? "\002h2" : "\010http/1.1";
    if (path->grpc_only || path->url.scheme == SCHEME_HTTPS)
        SSL_set_alpn_protos(ssl, (const unsigned char *)protocols, (unsigned)strlen(protocols));
}

static Progress advance_tls(Dial *dial) {
    Progress progress = shake_hands(dial);
    if (progress == PROGRESS_NEXT) {
        dial->attempt->tls.version = SSL_get_version(dial_top(dial)->ssl);
        buffer_clear(&dial->attempt->reply);
    }
    return progress;
}

const Step step_tls = {STAGE_TLS, target_speaks_tls, begin_tls, advance_tls};

/* Under TLS 1.3 the server's word on our certificate comes after the handshake. Where no request
 * follows, we say goodbye and listen for it, which also lets the server finish writing. */

static bool nothing_follows(const Dial *dial) {
    return dial->order.path->url.scheme == SCHEME_TLS && !dial->order.path->grpc_only;
}

static bool wants_to_listen(const Dial *dial) {
    return target_speaks_tls(dial) && (nothing_follows(dial) || dial->order.read_first);
}

static void begin_listening(Dial *dial) {
    if (nothing_follows(dial) && !dial->order.read_first)
        SSL_shutdown(dial_top(dial)->ssl);
}

static Progress advance_listening(Dial *dial) {
    char bytes[1024];
    ssize_t result = layer_read(dial_top(dial), bytes, sizeof bytes);
    bool may_hide_alert =
        result < 0 && dial->attempt->tls.certificate_requested && !dial->order.read_first;
    if (result == -EAGAIN || dial_top(dial)->alert >= 0 || may_hide_alert)
        return dial_no_data(dial, result);
    return PROGRESS_NEXT;
}

static usec_t listening_time(const Dial *dial) {
    const Attempt *attempt = dial->attempt;
    return (attempt->tls.certificate_requested ? SECOND : 200 * MILLISECOND) +
           2 * attempt->tcp.round_trip;
}

const Step step_tls_listen = {STAGE_TLS, wants_to_listen, begin_listening, advance_listening,
                              listening_time};
