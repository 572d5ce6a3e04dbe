#include "prober/url.h"

#include "prober/base/text.h"

#include <ctype.h>
#include <event2/http.h>
#include <strings.h>

enum {
    URL_LIMIT = 8192,
    HOST_LIMIT = 254,
};

static const struct {
    const char *name;
    Scheme scheme;
    uint16_t port;
} schemes[] = {
    {"tcp", SCHEME_TCP, 0},       {"tls", SCHEME_TLS, 0},          {"http", SCHEME_HTTP, 80},
    {"https", SCHEME_HTTPS, 443}, {"socks5", SCHEME_SOCKS5, 1080}, {"socks5h", SCHEME_SOCKS5, 1080},
};

static int parse_scheme(char **rest, Url *url, Error *error) {
    size_t size = strcspn(*rest, ":/@");
    if (!text_after(*rest + size, "://"))
        return 0;
    (*rest)[size] = '\0';
    FOREACH_STATIC (known, schemes)
        if (strcasecmp(*rest, known->name) == 0) {
            url->scheme = known->scheme;
            *rest += size + strlen("://");
            return 0;
        }
    return fail(error, EINVAL, "unknown scheme \"%s\"", *rest);
}

static int parse_endpoint(char *host, Url *url, Error *error) {
    char *port;
    Address literal;
    if (*host == '[') {
        port = strchr(++host, ']');
        if (!port || (port[1] && port[1] != ':'))
            return fail(error, EINVAL, "an IPv6 address is written [ADDRESS]:PORT");
        *port++ = '\0';
        port = *port ? port + 1 : nullptr;
        char *zone = strstr(host, "%25");
        if (zone && zone[3])
            memmove(zone + 1, zone + 3, strlen(zone + 3) + 1);
        if (address_parse(host, 0, &literal) < 0)
            return fail(error, EINVAL, "\"%s\" is not an IPv6 address", host);
        for (char *digit = host; *digit && *digit != '%'; digit++)
            *digit = (char)tolower((unsigned char)*digit);
    } else {
        if ((port = strchr(host, ':')))
            *port++ = '\0';
        if (port && strchr(port, ':'))
            return fail(error, EINVAL, "an IPv6 address is written [ADDRESS]:PORT");
        text_lower(host);
        if (!*host || strlen(host) > HOST_LIMIT ||
            host[strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789-._")] || strstr(host, ".."))
            return fail(error, EINVAL, "the host is not a name or an address");
        if (!host[strspn(host, "0123456789.")] && address_parse(host, 0, &literal) < 0)
            return fail(error, EINVAL, "the host is not a valid IPv4 address");
    }
    uint64_t number = schemes[url->scheme].port;
    if (port && (text_to_unsigned(port, UINT16_MAX, &number) < 0 || !number))
        return fail(error, EINVAL, "the port is not a number from 1 to 65535");
    if (!number)
        return fail(error, EINVAL, "no port is given");
    url->host = xstrdup(host);
    url->port = (uint16_t)number;
    return 0;
}

/* Spaces and control characters must not reach a request line. */
static char *encode_path(const char *path) {
    Buffer encoded = {};
    buffer_add(&encoded, "/", *path == '?');
    for (; *path && *path != '#'; path++) {
        unsigned char byte = (unsigned char)*path;
        if (byte <= ' ' || byte >= 0x7f)
            buffer_format(&encoded, "%%%02X", byte);
        else
            buffer_add(&encoded, path, 1);
    }
    return encoded.data;
}

int url_parse(const char *text, Scheme assumed, Url *url, Error *error) {
    if (strlen(text) > URL_LIMIT)
        return fail(error, EINVAL, "longer than the limit of %d bytes", URL_LIMIT);
    AUTO_FREE char *copy = xstrdup(text);
    char *rest = text_trim(copy);
    AUTO_CLEAR(url_clear) Url parsed = {.scheme = assumed};
    int result = parse_scheme(&rest, &parsed, error);
    if (result < 0)
        return result;

    char *path = rest + strcspn(rest, "/?#");
    parsed.path = encode_path(path);
    *path = '\0';
    char *at = strrchr(rest, '@');
    if (at) {
        *at = '\0';
        parsed.user = must(evhttp_uridecode(strsep(&rest, ":"), 0, nullptr));
        parsed.password = must(evhttp_uridecode(rest ? rest : "", 0, nullptr));
        rest = at + 1;
    }
    if ((result = parse_endpoint(rest, &parsed, error)) < 0)
        return result;
    *url = parsed;
    parsed = (Url){};
    return 0;
}

Url url_make(Scheme scheme, const char *host, uint16_t port, const char *path) {
    return (Url){.scheme = scheme, .host = xstrdup(host), .port = port, .path = xstrdup(path)};
}

Url url_copy(const Url *url) {
    Url copy = url_make(url->scheme, url->host, url->port, url->path);
    copy.user = xstrdup(url->user);
    copy.password = xstrdup(url->password);
    return copy;
}

void url_clear(Url *url) {
    free(url->host);
    free(url->path);
    free(url->user);
    free(url->password);
    *url = (Url){};
}

char *url_endpoint(const Url *url) {
    return text_format(strchr(url->host, ':') ? "[%s]:%u" : "%s:%u", url->host, url->port);
}

char *url_text(const Url *url) {
    AUTO_FREE char *endpoint = url_endpoint(url);
    return text_format("%s://%s%s", schemes[url->scheme].name, endpoint, url->path);
}

bool url_literal(const Url *url, Address *address) {
    return address_parse(url->host, url->port, address) == 0;
}

int endpoint_parse(const char *text, Address *address) {
    AUTO_CLEAR(url_clear) Url url = {};
    bool parsed = text && !strpbrk(text, "/@") && url_parse(text, SCHEME_TCP, &url, nullptr) == 0;
    return parsed && url_literal(&url, address) ? 0 : -EINVAL;
}

bool host_is_loopback(const char *host) {
    Address address;
    return text_equal(host, "localhost") ||
           (address_parse(host, 0, &address) == 0 && address_is_loopback(&address));
}
