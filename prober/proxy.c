#include "prober/proxy.h"

#include <unistd.h>

Lines environment_own(void) {
    Lines environment = {};
    for (char **entry = environ; *entry; entry++)
        lines_add(&environment, "%s", *entry);
    return environment;
}

const char *environment_get(const Lines *environment, const char *name) {
    const char *value = nullptr;
    FOREACH (entry, environment) {
        const char *rest = text_after(*entry, name);
        if (rest && *rest == '=')
            value = rest + 1;
    }
    return value && *value ? value : nullptr;
}

/* Go prefers the upper-case variable. */
static const char *variable_in_use(const Lines *environment, const char *upper, const char *lower) {
    return environment_get(environment, upper) || !environment_get(environment, lower) ? upper
                                                                                       : lower;
}

static bool range_exempts(char *entry, const Address *literal) {
    char *slash = strchr(entry, '/');
    *slash = '\0';
    Address prefix;
    uint64_t bits;
    return literal && address_parse(entry, 0, &prefix) == 0 &&
           text_to_unsigned(slash + 1, 128, &bits) == 0 &&
           address_in_prefix(literal, &prefix, (unsigned)bits);
}

/* One NO_PROXY entry, which this takes apart in place. `literal` is null for a named target. */
static bool entry_exempts(char *entry, const Url *target, const Address *literal) {
    if (text_equal(entry, "*"))
        return true;
    if (strchr(entry, '/'))
        return range_exempts(entry, literal);

    char *colon = strrchr(entry, ':');
    bool bracketed = *entry == '[' && colon && colon[-1] == ']';
    if (bracketed || (colon && colon == strchr(entry, ':'))) {
        uint64_t port = target->port;
        if (colon[1] &&
            (text_to_unsigned(colon + 1, UINT16_MAX, &port) < 0 || port != target->port))
            return false;
        colon[-bracketed] = '\0';
        entry += bracketed;
    }
    Address address;
    if (address_parse(entry, 0, &address) == 0)
        return literal && address_same_host(literal, &address);
    if (literal || !*entry)
        return false;
    if (text_after(entry, "*."))
        entry++;
    if (!text_ends_with(target->host, entry))
        return false;
    size_t before = strlen(target->host) - strlen(entry);
    return *entry == '.' || before == 0 || target->host[before - 1] == '.';
}

static bool is_exempt(const Url *target, const char *bypass) {
    Address address;
    const Address *literal = url_literal(target, &address) ? &address : nullptr;
    if (host_is_loopback(target->host))
        return true;
    AUTO_CLEAR(lines_clear) Lines entries = lines_split(bypass ? bypass : "", ",");
    FOREACH (entry, &entries) {
        text_lower(*entry);
        if (entry_exempts(*entry, target, literal))
            return true;
    }
    return false;
}

static void remark_on_ignored(const Lines *environment, const char *whose, Lines *remarks) {
    static const char *const ignored[] = {"KUBERNETES_HTTP_PROXY", "KUBERNETES_HTTPS_PROXY",
                                          "KUBERNETES_NO_PROXY"};
    FOREACH_STATIC (name, ignored)
        if (environment_get(environment, *name))
            lines_add_once(remarks, "%s is set in %s, but Kubernetes never reads it; use %s", *name,
                           whose, *name + strlen("KUBERNETES_"));
}

int proxy_configure(const char *url, const char *source, Proxy *proxy, Error *error) {
    Url parsed;
    Error reason;
    if (url_parse(url, SCHEME_HTTP, &parsed, &reason) < 0)
        return fail(error, EINVAL, "%s is not a proxy URL: %s", source, reason.message);
    if (!scheme_is_http(parsed.scheme) && parsed.scheme != SCHEME_SOCKS5) {
        url_clear(&parsed);
        return fail(error, EINVAL, "%s is not an http, https or socks5 URL", source);
    }
    *proxy = (Proxy){.url = parsed, .source = xstrdup(source)};
    return 0;
}

Proxy proxy_select(const Url *target, const Lines *environment, const char *whose, Lines *remarks) {
    remark_on_ignored(environment, whose, remarks);
    const char *name = target->scheme == SCHEME_HTTP
                           ? variable_in_use(environment, "HTTP_PROXY", "http_proxy")
                           : variable_in_use(environment, "HTTPS_PROXY", "https_proxy");
    const char *url = environment_get(environment, name);
    Proxy proxy = {};
    if (!url)
        return proxy;
    const char *bypass_name = variable_in_use(environment, "NO_PROXY", "no_proxy");
    const char *bypass = environment_get(environment, bypass_name);
    if (is_exempt(target, bypass))
        return proxy;

    AUTO_FREE char *source = text_format("%s in %s", name, whose);
    Error error;
    if (proxy_configure(url, source, &proxy, &error) < 0) {
        lines_add_once(remarks, "%s; whyconn connects directly", error.message);
        return proxy;
    }
    proxy.bypass_name = xstrdup(bypass_name);
    proxy.bypass_value = xstrdup(bypass);
    return proxy;
}

Proxy proxy_copy(const Proxy *proxy) {
    return (Proxy){.url = url_copy(&proxy->url),
                   .source = xstrdup(proxy->source),
                   .bypass_name = xstrdup(proxy->bypass_name),
                   .bypass_value = xstrdup(proxy->bypass_value)};
}

void proxy_clear(Proxy *proxy) {
    url_clear(&proxy->url);
    free(proxy->source);
    free(proxy->bypass_name);
    free(proxy->bypass_value);
    *proxy = (Proxy){};
}
