#include "capture/scope.h"

enum {
    MOST_ITEMS = 64,
};

/* etcd and its peers, the apiserver, the kubelet, the controller-manager and the scheduler. */
static const uint16_t control_plane_ports[] = {2379, 2380, 6443, 10250, 10257, 10259};

int scope_parse(Scope *scope, const Lines *ports, const Lines *hosts, const char *expression,
                Error *error) {
    if (ports->count > MOST_ITEMS || hosts->count > MOST_ITEMS)
        return fail(error, E2BIG, "--port and --host take at most %d values; use a filter",
                    MOST_ITEMS);
    FOREACH (text, ports) {
        uint64_t port;
        if (text_to_unsigned(*text, UINT16_MAX, &port) < 0 || !port)
            return fail(error, EINVAL, "--port: \"%s\" is not a port from 1 to 65535", *text);
        ARRAY_PUSH(&scope->ports, (uint16_t)port);
    }
    FOREACH (text, hosts) {
        Address *host = ARRAY_ADD(&scope->hosts);
        if (address_parse(*text, 0, host) < 0)
            return fail(error, EINVAL,
                        "--host: \"%s\" is not an IP address\n"
                        "For a network, give a filter such as \"net 192.0.2.0/24\".",
                        *text);
        host->scope = 0;
    }
    scope->expression = expression && *expression ? xstrdup(expression) : nullptr;
    if (!ports->count && !hosts->count && !scope->expression)
        FOREACH_STATIC (port, control_plane_ports)
            ARRAY_PUSH(&scope->ports, *port);
    return 0;
}

static void add_alternatives(Lines *terms, Lines alternatives) {
    AUTO_FREE char *joined = lines_join(&alternatives, " or ");
    if (alternatives.count)
        lines_add(terms, "%s", joined);
    lines_clear(&alternatives);
}

/* The conditions that must all hold, each in the words of a capture filter. */
static Lines terms_of(const Scope *scope) {
    Lines terms = {}, ports = {}, hosts = {};
    FOREACH (port, &scope->ports)
        lines_add(&ports, "%s%u", ports.count ? "" : "tcp port ", *port);
    FOREACH (host, &scope->hosts)
        lines_add(&hosts, "%s%s", hosts.count ? "" : "host ", address_host_text(host).text);
    add_alternatives(&terms, ports);
    add_alternatives(&terms, hosts);
    if (scope->expression)
        lines_add(&terms, "%s", scope->expression);
    return terms;
}

char *scope_filter(const Scope *scope) {
    AUTO_CLEAR(lines_clear) Lines terms = terms_of(scope);
    AUTO_FREE char *all = lines_join(&terms, ") and (");
    /* The user's part comes last, since "vlan" shifts the offsets of all that follows it. */
    return text_format("icmp or icmp6 or ((%s))", all);
}

char *scope_text(const Scope *scope) {
    AUTO_CLEAR(lines_clear) Lines terms = terms_of(scope);
    return lines_join(&terms, ", and ");
}

static bool has_port(const Scope *scope, const Packet *packet) {
    FOREACH (port, &scope->ports)
        if (*port == packet->source.port || *port == packet->destination.port)
            return true;
    return !scope->ports.count;
}

static bool has_host(const Scope *scope, const Packet *packet) {
    FOREACH (host, &scope->hosts)
        if (address_same_host(host, &packet->source) ||
            address_same_host(host, &packet->destination))
            return true;
    return !scope->hosts.count;
}

bool scope_admits(const Scope *scope, const Packet *icmp) {
    return has_host(scope, icmp) &&
           (icmp->kind == PACKET_ECHO_REPLY || (!scope->expression && has_port(scope, icmp)));
}

void scope_clear(Scope *scope) {
    ARRAY_CLEAR(&scope->ports);
    ARRAY_CLEAR(&scope->hosts);
    free(TAKE(scope->expression));
}
