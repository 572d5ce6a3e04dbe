/* The URLs of targets and proxies. A Url owns its strings. */
#pragma once

#include "prober/base/address.h"
#include "prober/base/error.h"

typedef enum Scheme {
    SCHEME_TCP,
    SCHEME_TLS,
    SCHEME_HTTP,
    SCHEME_HTTPS,
    SCHEME_SOCKS5, /* proxies only */
} Scheme;

typedef struct Url {
    Scheme scheme;
    char *host; /* lower case, without brackets; null in an empty Url */
    uint16_t port;
    char *path;            /* with its query, percent-encoded; "" if there is none */
    char *user, *password; /* decoded, or null. Secret: url_text leaves them out. */
} Url;

/* `assumed` is the scheme of text that has none. The error never quotes a password. */
int url_parse(const char *text, Scheme assumed, Url *url, Error *error);
Url url_make(Scheme scheme, const char *host, uint16_t port, const char *path);
Url url_copy(const Url *url);
void url_clear(Url *url);

/* "https://etcd-2:2379/health" */
char *url_text(const Url *url);
/* "etcd-2:2379", "[2001:db8::1]:443" */
char *url_endpoint(const Url *url);
/* Whether the host is a literal address, which is then stored with the port. */
bool url_literal(const Url *url, Address *address);
/* "localhost", or a literal address on loopback. */
bool host_is_loopback(const char *host);
/* The inverse of address_text, for an address with a port. Returns 0, or -EINVAL as for null. */
int endpoint_parse(const char *text, Address *address);

static inline bool scheme_is_tls(Scheme scheme) {
    return scheme == SCHEME_TLS || scheme == SCHEME_HTTPS;
}

static inline bool scheme_is_http(Scheme scheme) {
    return scheme == SCHEME_HTTP || scheme == SCHEME_HTTPS;
}
