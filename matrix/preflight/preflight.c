/* A preflight's plan: the ports to listen on, and the ways back to them. */
#include "matrix/preflight/state.h"

#include "prober/host/process.h"
#include "prober/host/route.h"
#include "prober/host/sockets.h"

enum {
    API_PORT = 6443
};

static const uint16_t control_plane_ports[] = {API_PORT, 2379, 2380, 10250};

static char *why_taken(uint16_t port) {
    AUTO_CLEAR(listener_table_clear) ListenerTable table = {};
    AUTO_CLEAR(socket_owners_clear) SocketOwners owners = {};
    listener_table_load(&table);
    socket_owners_read(&owners, nullptr);
    Sockets listeners = listener_table_port(&table, port);
    const Process *owner =
        listeners.count ? socket_owner(&owners, listeners.items[0].inode) : nullptr;
    return text_format("port %u is in use%s%s", port, owner ? " by " : "",
                       owner ? process_text(owner).text : "");
}

/* Returns null if it listens there now, or else why not. */
static char *hold(Preflight *preflight, uint16_t port) {
    FOREACH (held, &preflight->held)
        if (*held == port)
            return nullptr;
    int result = responder_listen(preflight->responder, port);
    if (result == 0)
        ARRAY_PUSH(&preflight->held, port);
    else if (result == -EADDRINUSE)
        return why_taken(port);
    return result ? text_format("cannot listen on port %u: %s", port, strerror(-result)) : nullptr;
}

/* `port` is this node's, where the connection should end up. Takes over `url`. */
static Path *add_check(Preflight *preflight, PathKind kind, Url url, uint16_t port,
                       const char *origin) {
    Path *path = ARRAY_PUSH(&preflight->plan->paths, path_new(kind, SERVICE_OTHER, url, origin));
    if ((path->skipped = hold(preflight, port)))
        return path;
    const Challenge *challenge = responder_issue(preflight->responder);
    path->challenge = xstrdup(challenge->text);
    path->response = xstrdup(challenge->response);
    ARRAY_PUSH(&preflight->checks, ((Check){path, challenge}));
    return path;
}

/* kubeadm copies the shell's proxy variables to the components that dial the apiserver. */
static void use_shell_proxy(Preflight *preflight, Path *path) {
    AUTO_CLEAR(lines_clear) Lines environment = environment_own();
    path->proxy =
        proxy_select(&path->url, &environment, "whyconn's environment", &preflight->plan->notices);
}

/* The one that kubeadm advertises by default; no address without a default route. */
static Address own_address(int family) {
    AUTO_CLEAR(routing_clear) Routing routing = {};
    Device uplink = routing_uplink(&routing, family);
    const InterfaceAddresses *addresses = uplink.index ? routing_addresses(&routing) : nullptr;
    if (addresses)
        FOREACH (own, addresses)
            if (own->device == uplink.index && own->address.family == family &&
                (family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(own->address.bytes)))
                return own->address;
    return (Address){};
}

static void add_own_address(Preflight *preflight) {
    Address own = own_address(AF_INET);
    if (!own.family)
        own = own_address(AF_INET6);
    if (!own.family) {
        lines_add(&preflight->plan->notices,
                  "there is no default route, so kubeadm will need --apiserver-advertise-address");
        address_parse("127.0.0.1", 0, &own);
    }
    FOREACH_STATIC (port, control_plane_ports) {
        Url url = url_make(SCHEME_TCP, address_host_text(&own).text, *port, "");
        Path *path = add_check(preflight, KIND_SELF_EXTERNAL, url, *port, "the default route");
        path->private_address = address_with_port(&own, *port);
        if (*port == API_PORT)
            use_shell_proxy(preflight, path);
    }
}

static int parse_endpoint(const char *text, const char *option, Url *url, Error *error) {
    Address bare;
    if (address_parse(text, API_PORT, &bare) == 0) {
        *url = url_make(SCHEME_TCP, address_host_text(&bare).text, API_PORT, "");
        return 0;
    }
    bool has_port = strchr(text, ':') && !text_ends_with(text, "]");
    AUTO_FREE char *whole = has_port ? xstrdup(text) : text_format("%s:%d", text, API_PORT);
    if (url_parse(whole, SCHEME_TCP, url, error) < 0)
        return fail(error, EINVAL, "%s: %s", option, error->message);
    url->scheme = SCHEME_TCP;
    *url->path = '\0';
    return 0;
}

static int add_external(Preflight *preflight, const char *text, const char *origin, Error *error) {
    Url url;
    int result = parse_endpoint(text, origin, &url, error);
    if (result < 0)
        return result;
    Path *path = add_check(preflight, KIND_SELF_EXTERNAL, url, url.port, origin);
    Address external;
    if (!url_literal(&path->url, &external))
        return fail(error, EINVAL, "%s: \"%s\" is not an IP address; a name goes with --balancer",
                    origin, text);
    Address own = own_address(external.family);
    path->private_address = address_with_port(&own, url.port);
    use_shell_proxy(preflight, path);
    return 0;
}

static int add_balancer(Preflight *preflight, const char *text, Error *error) {
    Url url;
    int result = parse_endpoint(text, "--balancer", &url, error);
    if (result >= 0)
        use_shell_proxy(preflight,
                        add_check(preflight, KIND_NODE_APISERVER, url, API_PORT, "--balancer"));
    return result;
}

static void ignore_progress(void *user) {
}

static int add_from_cloud(Preflight *preflight, Error *error) {
    const DiscoverOptions *given = preflight->options->discover;
    DiscoverOptions options = {.cloud = given->cloud, .metadata_url = given->metadata_url};
    AUTO_CLEAR(plan_clear) Plan found = {};
    AUTO(discovery_free) Discovery *discovery = nullptr;
    int result = discovery_open(&options, &found, &discovery, error);
    if (result < 0)
        return result;
    discovery_start(discovery, preflight->base, ignore_progress, nullptr);
    while (discovery_busy(discovery))
        event_base_loop(preflight->base, EVLOOP_ONCE);
    FOREACH (path, &found.paths) {
        const char *origin = (*path)->origin;
        if (!text_after(origin, "--cloud"))
            continue;
        if ((*path)->skipped)
            return fail(error, ENOENT, "%s: %s", origin, (*path)->skipped);
        return add_external(preflight, (*path)->url.host, origin, error);
    }
    return 0;
}

static bool balancers_admit(const Preflight *preflight) {
    FOREACH (check, &preflight->checks)
        if (is_balancer(check->path) && !check->challenge->from.family)
            return false;
    return true;
}

static bool no_experiments(void *user, const Path *path, const Attempt *trouble) {
    return false;
}

static void wait_for_balancers(Preflight *preflight, SweepOptions options) {
    options = (SweepOptions){.attempts = 1,
                             .timeout = SECOND,
                             .names = options.names,
                             .kinds = 1U << KIND_NODE_APISERVER,
                             .ended = ignore_progress,
                             .investigates = no_experiments};
    usec_t deadline = clock_monotonic() + preflight->options->wait;
    while (!balancers_admit(preflight) && clock_monotonic() < deadline) {
        Sweep *sweep = sweep_start(preflight->base, preflight->plan, nullptr, &options);
        event_base_loopexit(preflight->base, &(struct timeval){.tv_sec = 1});
        event_base_dispatch(preflight->base);
        AUTO_CLEAR(report_clear) Report ignored = {};
        sweep_finish(sweep, &ignored, nullptr);
    }
}

static int add_checks(Preflight *preflight, Error *error) {
    const PreflightOptions *options = preflight->options;
    int result = 0;
    add_own_address(preflight);
    FOREACH (text, &options->discover->external_ips)
        if ((result = add_external(preflight, *text, "--external-ip", error)) < 0)
            return result;
    FOREACH (text, &options->balancers)
        if ((result = add_balancer(preflight, *text, error)) < 0)
            return result;
    if (options->discover->cloud || options->discover->metadata_url)
        result = add_from_cloud(preflight, error);
    if (result >= 0 && !preflight->checks.count)
        return fail(error, EADDRINUSE,
                    "--preflight has no port to listen on (%s); on a node that is already set up, "
                    "run whyconn without it",
                    preflight->plan->paths.items[0]->skipped);
    return result;
}

int preflight_open(struct event_base *base, const PreflightOptions *options,
                   const SweepOptions *sweep_options, Plan *plan, Preflight **preflight,
                   Error *error) {
    AUTO(preflight_free) Preflight *made = NEW(Preflight);
    *made = (Preflight){base, options, plan, responder_new(base)};
    plan->node.name = node_own_name();
    plan->role = xstrdup("preflight");
    int result = add_checks(made, error);
    if (result < 0)
        return result;
    wait_for_balancers(made, *sweep_options);
    *preflight = TAKE(made);
    return 0;
}

void preflight_free(Preflight *preflight) {
    if (!preflight)
        return;
    responder_free(preflight->responder);
    ARRAY_CLEAR(&preflight->held);
    ARRAY_CLEAR(&preflight->checks);
    free(preflight);
}
