#include "prober/host/firewall/outer.h"

#include "prober/host/firewall/journey.h"
#include "prober/host/firewall/stops.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#define OWN_NETWORK "/proc/self/ns/net"
#define OUTER_NETWORK "/proc/1/ns/net"

bool outer_exists(void) {
    struct stat own, outer;
    return stat(OWN_NETWORK, &own) == 0 && stat(OUTER_NETWORK, &outer) == 0 &&
           own.st_ino != outer.st_ino;
}

/* A pod on the node's own link, as with macvlan, passes the node's rules by. So does a bridge. */
static bool routed_by_node(Routing *routing, const Attempt *attempt) {
    Route back = route_lookup(routing, &attempt->local);
    return back.type == ROUTE_UNICAST && !back.gateway.family &&
           back.device.index != routing_uplink(routing, attempt->local.family).index &&
           back.device.index != route_lookup(routing, &attempt->peer).device.index;
}

static void follow(Outer *outer, const Attempt *attempt, OuterFacts *facts) {
    Ruleset **ruleset = &outer->rulesets[attempt->peer.family == AF_INET6];
    if (!*ruleset)
        *ruleset = ruleset_read(attempt->peer.family);
    Queues queues = {};
    bool readable = queues_read(&queues) == 0 && !(*ruleset)->error;
    AUTO_CLEAR(journey_clear) Journey journey = {.walk = {*ruleset, &queues},
                                                 .routing = &outer->routing};
    journey_forward(&journey, &attempt->local, &attempt->peer);
    facts->read = readable && !journey.walk.gap;
    IcmpMeaning meaning = icmp_meaning(&attempt->icmp);
    facts->rejected =
        attempt->ending == ENDING_ICMP &&
        (meaning == ICMP_MEANS_PROHIBITED || meaning == ICMP_MEANS_PORT_UNREACHABLE) &&
        routing_has_address(&outer->routing, &attempt->icmp.sender);
    bool blocked = !journey.syn_passes && routed_by_node(&outer->routing, attempt);
    AUTO_CLEAR(aftermath_clear) Aftermath aftermath = {};
    FOREACH (hit, &journey.walk.hits) {
        bool may_reject = hit->action->kind == ACTION_REJECT || hit->action->kind == ACTION_OPAQUE;
        if (facts->read && (facts->rejected ? may_reject : blocked))
            ARRAY_PUSH(&facts->stops, stop_from_hit(&journey.walk, hit, 0, &aftermath));
    }
    free(queues.items);
}

void outer_inspect(Outer *outer, const Attempt *attempt, OuterFacts *facts) {
    AUTO_CLOSE int own = open(OWN_NETWORK, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int node = open(OUTER_NETWORK, O_RDONLY | O_CLOEXEC);
    /* The first call shows that there is a way back. */
    if (setns(own, CLONE_NEWNET) < 0 || setns(node, CLONE_NEWNET) < 0)
        return;
    follow(outer, attempt, facts);
    /* Later probes must not pass the node's view off as the pod's. */
    if (setns(own, CLONE_NEWNET) < 0)
        abort();
}

void outer_clear(Outer *outer) {
    FOREACH_STATIC (ruleset, outer->rulesets)
        ruleset_free(*ruleset);
    routing_clear(&outer->routing);
}
