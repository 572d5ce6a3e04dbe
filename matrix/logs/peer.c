#include "matrix/logs/peer.h"

Span peer_of_socket(const char *text) {
    const char *start = text, *at = text;
    for (; *at && at - text < 2 * PEER_LIMIT; at++) {
        if (*at == ':' && at[1] == ' ')
            return span_between(start, at - start <= PEER_LIMIT ? at : start);
        if (*at == '-' && at[1] == '>')
            start = at + strlen("->");
        else if (*at == '-' && has_shape(at, "-\\u003e")) /* as Go's JSON writes it */
            start = at + strlen("-\\u003e");
        else if (*at == '"' || (*at == ' ' && !strchr("<[", *start)))
            break;
    }
    return (Span){text, 0};
}

Span peer_of_url(const char *text) {
    Span authority = span_until(text, "/?\"\\ ", PEER_LIMIT);
    const char *end = text + authority.size, *user_end = memrchr(text, '@', authority.size);
    if (end > text && end[-1] == ':')
        end--; /* old Go quotes no URL: "Get https://name: EOF" */
    return span_between(user_end ? user_end + 1 : text, end);
}

Span peer_of_word(const char *text) {
    const char *rest = text_after(text, "https://");
    if (!rest)
        rest = text_after(text, "http://");
    return peer_of_url(rest ? rest : text);
}

Span peer_port(Span peer) {
    const char *end = peer.start + peer.size, *colon = end;
    while (colon > peer.start && *--colon != ':')
        if (*colon == ']' && *peer.start == '[')
            break;
    return span_between(colon < end && *colon == ':' ? colon + 1 : end, end);
}

Span peer_host(Span peer) {
    size_t port_size = peer_port(peer).size;
    Span host = {peer.start, peer.size - (port_size ? port_size + 1 : 0)};
    if (host.size > 2 && *host.start == '[' && memchr(host.start, ':', host.size))
        return (Span){host.start + 1, host.size - 2};
    return host;
}

bool peer_is_local(const char *peer) {
    AUTO_FREE char *host = span_copy(peer_host(span_of(peer)));
    Address address;
    return *peer == '/' || text_equal(host, "localhost") ||
           (host && address_parse(host, 0, &address) == 0 && address_is_loopback(&address));
}

Service peer_service(const char *peer) {
    static const struct {
        const char *port;
        Service service;
    } ports[] = {
        {"6443", SERVICE_APISERVER}, {"16443", SERVICE_APISERVER}, {"2379", SERVICE_ETCD},
        {"4001", SERVICE_ETCD},      {"4002", SERVICE_ETCD},       {"2380", SERVICE_ETCD_PEER},
        {"10250", SERVICE_KUBELET},
    };
    FOREACH_STATIC (known, ports)
        if (text_equal(peer_port(span_of(peer)).start, known->port))
            return known->service;
    return SERVICE_OTHER;
}

/* Go writes names as they were configured, and Kubernetes allows only lower case in them. */
static bool is_placeholder(const char *host) {
    static const char *const words[] = {"redacted", "hidden",   "masked", "removed",
                                        "ip",       "hostname", "address"};
    if (strpbrk(host, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") || strstr(host, "xxx"))
        return true;
    /* "10.0.a.b", "a.b.c.d"; "ip-10-0-1-2" is a real name. */
    AUTO_CLEAR(lines_clear) Lines labels = lines_split(host, ".");
    size_t octets = 0;
    FOREACH (label, &labels) {
        octets += strlen(*label) == 1 || !(*label)[strspn(*label, "0123456789")];
        FOREACH_STATIC (word, words)
            if (text_equal(*label, *word))
                return true;
    }
    AUTO_CLEAR(lines_clear) Lines pieces = lines_split(host, ".-");
    return lines_contain(&pieces, "x") || lines_contain(&pieces, "xx") ||
           (labels.count == 4 && octets >= 3);
}

int peer_url(const char *peer, Scheme scheme, Url *url) {
    AUTO_FREE char *host = span_copy(peer_host(span_of(peer)));
    Address address;
    if (!host || strpbrk(peer, "/?#@") ||
        (address_parse(host, 0, &address) < 0 && is_placeholder(host)))
        return -EINVAL;
    return url_parse(peer, scheme, url, nullptr);
}
