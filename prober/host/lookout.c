#include "prober/host/lookout.h"

#include "prober/host/counters.h"
#include "prober/host/meter.h"
#include "prober/host/solicit.h"

#include <dirent.h>
#include <errno.h>

constexpr usec_t ANSWER_TIME = 100 * MILLISECOND;

typedef enum Gauge {
    GAUGE_CONNTRACK,
    GAUGE_REVERSE_PATH,
    GAUGE_COUNT,
} Gauge;

typedef struct Suspect {
    HostFacts *facts;
    Windows windows[GAUGE_COUNT];
    int detour; /* a socket, or -1 */
    Device uplink;
} Suspect;

struct Lookout {
    ARRAY(Suspect) suspects;
    Meter meters[GAUGE_COUNT];
    bool watched[GAUGE_COUNT];
    Conntrack conntrack;
    Solicitor *solicitor;
    bool links_read;
    Lines strict_links;
};

Lookout *lookout_new(void) {
    Lookout *lookout = NEW(Lookout);
    lookout->solicitor = solicitor_new();
    return lookout;
}

void lookout_free(Lookout *lookout) {
    if (!lookout)
        return;
    FOREACH (suspect, &lookout->suspects)
        close_indirect(&suspect->detour);
    ARRAY_CLEAR(&lookout->suspects);
    conntrack_clear(&lookout->conntrack);
    solicitor_free(lookout->solicitor);
    lines_clear(&lookout->strict_links);
    free(lookout);
}

static void take_readings(Lookout *lookout, Suspect *connected) {
    for (Gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        if (!lookout->watched[gauge])
            continue;
        uint64_t value;
        /* The time spent reading counts towards the connect, which errs on the side of chance. */
        usec_t start = clock_monotonic();
        int result = gauge == GAUGE_CONNTRACK ? conntrack_drops(&lookout->conntrack, &value)
                                              : counter_read("TcpExtIPReversePathFilter", &value);
        if (result < 0)
            lookout->watched[gauge] = false;
        else if (connected)
            meter_note(&lookout->meters[gauge], value, clock_monotonic(),
                       &connected->windows[gauge]);
        else
            meter_note(&lookout->meters[gauge], value, start, nullptr);
    }
}

static uint64_t rp_filter(const char *link) {
    AUTO_FREE char *name = text_format("ipv4/conf/%s/rp_filter", link);
    return setting_read(name);
}

/* The kernel takes the larger of a link's own value and that of "all"; 1 is strict, 2 loose. */
static void find_strict_links(Lines *links) {
    static const char *const others[] = {".", "..", "all", "default", "lo"};
    uint64_t all = rp_filter("all");
    DIR *directory = all > 1 ? nullptr : opendir("/proc/sys/net/ipv4/conf");
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        bool link = true;
        FOREACH_STATIC (other, others)
            link &= !text_equal(entry->d_name, *other);
        if (link && (rp_filter(entry->d_name) | all) == 1)
            lines_add(links, "%s", entry->d_name);
    }
    closedir(directory);
}

static void lookout_reverse_path(Lookout *lookout, HostFacts *facts) {
    if (!lookout->links_read)
        find_strict_links(&lookout->strict_links);
    lookout->links_read = true;
    FOREACH (link, &lookout->strict_links)
        if (!text_equal(*link, facts->route.device.name))
            lines_add(&facts->reverse_path.strict, "%s", *link);
    lookout->watched[GAUGE_REVERSE_PATH] |= facts->reverse_path.strict.count > 0;
}

static void lookout_conntrack(Lookout *lookout, HostFacts *facts) {
    conntrack_load(&lookout->conntrack);
    facts->conntrack.count = lookout->conntrack.count;
    facts->conntrack.limit = lookout->conntrack.limit;
    lookout->watched[GAUGE_CONNTRACK] |=
        conntrack_at_limit(lookout->conntrack.count, lookout->conntrack.limit);
}

/* If the target answers a connection that is forced past the bridge, the bridge hides it. */
static void start_detour(Suspect *suspect) {
    const Address *target = &suspect->facts->destination;
    AUTO_CLEAR(routing_clear) Routing routing = {};
    Device uplink = routing_uplink(&routing, target->family);
    if (!uplink.index || uplink.index == suspect->facts->route.device.index)
        return;
    SocketAddress to;
    socklen_t size = address_to_socket(target, &to);
    int fd = socket(target->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    if (setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, uplink.name, sizeof uplink.name) < 0 ||
        (connect(fd, &to.any, size) < 0 && errno != EINPROGRESS)) {
        close_indirect(&fd);
        return;
    }
    suspect->detour = fd;
    suspect->uplink = uplink;
}

static bool detour_accepted(const Suspect *suspect) {
    SocketAddress peer;
    return suspect->detour >= 0 &&
           getpeername(suspect->detour, &peer.any, &(socklen_t){sizeof peer}) == 0;
}

static bool peer_answered(const Evidence *evidence) {
    FOREACH (attempt, &evidence->attempts)
        if (attempt_connected(attempt) || attempt->ending == ENDING_RESET)
            return true;
    return false;
}

/* A server that proved its identity is the right host, whoever else has its address. */
static bool peer_verified(const Evidence *evidence) {
    FOREACH (attempt, &evidence->attempts)
        if (attempt->tls.trust != TRUST_VERIFIED || attempt->tls.name_mismatch)
            return false;
    return evidence->attempts.count > 0;
}

static usec_t lookout_link(Lookout *lookout, Suspect *suspect, const Evidence *evidence) {
    HostFacts *facts = suspect->facts;
    const Route *route = &facts->route;
    bool on_link = !route->gateway.family, answered = peer_answered(evidence);
    if (!answered && facts->destination.family == AF_INET)
        lookout_reverse_path(lookout, facts);
    if (!answered && on_link && device_role(&route->device) != DEVICE_ORDINARY)
        start_detour(suspect);
    if (answered && (!on_link || peer_verified(evidence)))
        return 0;
    Address next_hop = route_next_hop(route, &facts->destination);
    int result = solicitor_ask(lookout->solicitor, route, &next_hop);
    if (result == -EPERM && on_link)
        lines_add(&facts->unchecked, "whether two hosts have the address %s (needs root)",
                  address_host_text(&next_hop).text);
    return result < 0 ? 0 : ANSWER_TIME;
}

usec_t lookout_begin(Lookout *lookout, const Evidence *evidence, HostFacts *facts) {
    Suspect *suspect = ARRAY_ADD(&lookout->suspects);
    *suspect = (Suspect){.facts = facts, .detour = -1};
    usec_t wait = 0;
    lookout_conntrack(lookout, facts);
    if (facts->route.type == ROUTE_UNICAST) {
        wait = lookout_link(lookout, suspect, evidence);
    } else if (facts->route.type == ROUTE_LOCAL) {
        AUTO_CLEAR(listener_table_clear) ListenerTable now = {};
        facts->listeners.earlier = inventory_serving_listener(&now, facts);
    }
    take_readings(lookout, nullptr);
    return wait;
}

void lookout_before_connect(Lookout *lookout) {
    take_readings(lookout, nullptr);
}

void lookout_after_connect(Lookout *lookout, const HostFacts *facts) {
    FOREACH (suspect, &lookout->suspects)
        if (suspect->facts == facts)
            take_readings(lookout, suspect);
}

static Rise rise_of(const Lookout *lookout, const Suspect *suspect, Gauge gauge) {
    return meter_rise(&lookout->meters[gauge], &suspect->windows[gauge]);
}

void lookout_end(Lookout *lookout) {
    take_readings(lookout, nullptr);
    FOREACH (suspect, &lookout->suspects) {
        HostFacts *facts = suspect->facts;
        Address next_hop = route_next_hop(&facts->route, &facts->destination);
        if (facts->route.type == ROUTE_UNICAST)
            facts->claims = solicitor_claims(lookout->solicitor, &facts->route, &next_hop);
        facts->conntrack.drops = rise_of(lookout, suspect, GAUGE_CONNTRACK);
        if (facts->reverse_path.strict.count)
            facts->reverse_path.drops = rise_of(lookout, suspect, GAUGE_REVERSE_PATH);
        if (detour_accepted(suspect))
            facts->detour = suspect->uplink;
        close_indirect(&suspect->detour);
    }
}
