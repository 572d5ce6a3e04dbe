/* Before the follow-up connects, a walk with an unknown source port reads every chain that they can
 * visit, and so its counters. Afterwards the walk is repeated with the ports that failed. */
#include "prober/host/firewall/firewall.h"

#include "prober/host/firewall/journey.h"
#include "prober/host/firewall/outer.h"
#include "prober/host/firewall/stops.h"

enum {
    MOST_PORTS = 8, /* walked for one probe */
};

/* For all the failed probes that were not suspects. */
constexpr usec_t SPARE_TIME = 300 * MILLISECOND;

/* What is known of one address family. */
typedef struct Stack {
    Ruleset *ruleset; /* null until it is needed */
    AgentSet agents;
    Confinement confinement;
    Losses first, final; /* when the first suspect began, and when the round ended */
    Aftermath aftermath;
} Stack;

typedef struct Sample {
    Address local;
    int64_t octets; /* sent during its connect(); negative if unknown */
} Sample;

/* One suspect. */
typedef struct Watch {
    const Evidence *evidence;
    usec_t began;
    Losses losses;
    ARRAY(Sample) samples;
} Watch;

typedef struct Firewall {
    Inspector inspector;
    Stack stacks[2];
    Routing routing;
    Outer outer;
    ARRAY(Watch) watches;
    int64_t octets; /* before the connect() at hand */

    bool surveyed;
    Queues queues;
    int queues_error;
    AgentSet running;
    bool queue_readers_possible, guest;

    bool wants_trace;
    Trace *trace;
    Error trace_error;
} Firewall;

static void survey_host(Firewall *firewall) {
    firewall->surveyed = true;
    firewall->queues_error = -queues_read(&firewall->queues);
    firewall->queue_readers_possible =
        firewall->queues_error ? queue_readers_possible() : firewall->queues.count > 0;
    firewall->guest = outer_exists();
    Processes processes = {};
    processes_list(&processes);
    FOREACH (process, &processes)
        firewall->running |= agent_bit(agent_by_process(process->name));
    free(processes.items);
}

static AgentSet agents_with_chains(const Ruleset *ruleset) {
    AgentSet agents = 0;
    FOREACH (table, &ruleset->tables) {
        agents |= agent_bit(agent_by_prefix((*table)->name));
        FOREACH (chain, &(*table)->chains)
            agents |= agent_bit(agent_by_prefix((*chain)->name));
    }
    return agents;
}

static Stack *stack_of(Firewall *firewall, int family) {
    Stack *stack = &firewall->stacks[family == AF_INET6];
    if (!firewall->surveyed)
        survey_host(firewall);
    if (!stack->ruleset) {
        stack->ruleset = ruleset_read(family);
        stack->agents = agents_with_chains(stack->ruleset);
        stack->confinement = confinement_read(family);
    }
    return stack;
}

static Journey journey_for(Firewall *firewall, const Evidence *evidence) {
    return (Journey){
        .walk = {stack_of(firewall, evidence->peer.family)->ruleset, &firewall->queues},
        .routing = &firewall->routing};
}

static Watch *watch_of(const Firewall *firewall, const Probe *probe) {
    FOREACH (watch, &firewall->watches)
        if (watch->evidence == probe->evidence)
            return watch;
    return nullptr;
}

static usec_t begin(Inspector *inspector, const Probe *probe) {
    Firewall *firewall = (Firewall *)inspector;
    const Address *peer = &probe->evidence->peer;
    if (!peer->family)
        return 0;
    AUTO_CLEAR(journey_clear) Journey journey = journey_for(firewall, probe->evidence);
    journey.with_data = true;
    journey_follow(&journey, &(Address){}, peer);
    if (firewall->wants_trace && !firewall->watches.count)
        firewall->trace = trace_start(&firewall->trace_error);
    if (firewall->trace)
        trace_expect(firewall->trace, peer);
    Losses losses = losses_read(peer->family);
    Stack *stack = stack_of(firewall, peer->family);
    if (!stack->first.known)
        stack->first = losses;
    *ARRAY_ADD(&firewall->watches) = (Watch){probe->evidence, clock_monotonic(), losses};
    return 0;
}

static void before_connect(Inspector *inspector, const Probe *probe) {
    ((Firewall *)inspector)->octets = octets_sent(probe->evidence->peer.family);
}

static void after_connect(Inspector *inspector, const Probe *probe, const Address *local) {
    Firewall *firewall = (Firewall *)inspector;
    int64_t octets = octets_sent(probe->evidence->peer.family);
    Watch *watch = watch_of(firewall, probe);
    if (!watch || !local->port)
        return;
    *ARRAY_ADD(&watch->samples) =
        (Sample){*local, firewall->octets < 0 ? -1 : octets - firewall->octets};
    if (firewall->trace)
        trace_add(firewall->trace, local, &probe->evidence->peer);
}

/* Its SYN was sent, as far as TCP knows, and no connection came of it. */
static bool syn_failed(const Attempt *attempt) {
    return attempt->stage == STAGE_TCP && attempt_failed(attempt) && !attempt->immediate;
}

/* The path's own attempts come first. Where no SYN failed, it is those that broke later. */
static Addresses sources_to_follow(const Evidence *evidence, bool *connected) {
    Addresses sources = {};
    FOREACH (attempt, &evidence->attempts)
        if (syn_failed(attempt) && sources.count < MOST_PORTS / 2)
            ARRAY_PUSH(&sources, attempt->local);
    *connected = !sources.count;
    FOREACH (attempt, *connected ? &evidence->attempts : &evidence->retries)
        if ((*connected ? attempt_connected(attempt) : syn_failed(attempt)) &&
            sources.count < MOST_PORTS)
            ARRAY_PUSH(&sources, attempt->local);
    return sources;
}

static void add_trace(Firewall *firewall, const Evidence *evidence, Walk *walk,
                      FirewallFacts *facts) {
    if (!firewall->trace) {
        lines_add(&facts->unchecked, "%s", firewall->trace_error.message);
        return;
    }
    TraceFacts *trace = &facts->trace;
    trace->complete = trace_collect(firewall->trace) && facts->connects;
    FOREACH (retry, &evidence->retries) {
        if (!syn_failed(retry))
            continue;
        const TracedConnection *traced =
            trace_find(firewall->trace, &retry->local, &evidence->peer);
        trace->complete &= traced && traced->seen;
        if (!traced)
            continue;
        trace->departed |= traced->departed;
        trace->answered |= traced->answered;
        FOREACH (drop, &traced->drops)
            walk_add_traced(walk, drop);
    }
    if (facts->connects && !trace->complete)
        lines_add(&facts->unchecked, "nftrace missed some packets");
}

static void add_signals(const Watch *watch, const Stack *stack, FirewallFacts *facts) {
    Samples samples = {};
    FOREACH (retry, &watch->evidence->retries)
        FOREACH (sample, &watch->samples)
            if (syn_failed(retry) && sample->local.port == retry->local.port)
                ARRAY_PUSH(&samples, sample->octets);
    facts->connects = (unsigned)samples.count;
    facts->departure = departure_of(&samples, watch->evidence->peer.family);
    facts->losses = losses_since(&watch->losses, &stack->final);
    facts->ipsec_refuses = ipsec_refuses();
    free(samples.items);
}

static void add_gap(const Firewall *firewall, const Walk *walk, FirewallFacts *facts) {
    int error = walk->ruleset->error ? walk->ruleset->error : firewall->queues_error;
    facts->needs_root = error == EPERM || error == EACCES;
    if (facts->needs_root)
        facts->gap = xstrdup("reading its rules needs root");
    else if (error)
        facts->gap = text_format("its rules could not be read: %s", strerror(error));
    else
        facts->gap = xstrdup(walk->gap);
}

static void add_rules(Firewall *firewall, const Evidence *evidence, const Watch *watch,
                      FirewallFacts *facts) {
    AUTO_CLEAR(journey_clear) Journey journey = journey_for(firewall, evidence);
    Addresses sources = sources_to_follow(evidence, &journey.with_data);
    FOREACH (source, &sources)
        journey_follow(&journey, source, &evidence->peer);
    if (watch && firewall->wants_trace)
        add_trace(firewall, evidence, &journey.walk, facts);
    add_gap(firewall, &journey.walk, facts);
    Aftermath *aftermath = &stack_of(firewall, evidence->peer.family)->aftermath;
    FOREACH (hit, &journey.walk.hits)
        if (journey.with_data == (hit->leg == LEG_DATA))
            ARRAY_PUSH(&facts->stops,
                       stop_from_hit(&journey.walk, hit,
                                     watch && facts->connects ? watch->began : 0, aftermath));
    facts->syn_blocked = sources.count && !facts->gap && !journey.syn_passes;
    facts->reply_blocked = journey.syn_passes && !facts->gap && !journey.reply_passes;
    facts->data_blocked =
        journey.with_data && journey.reply_passes && !facts->gap && !journey.data_passes;
    facts->local = journey.local;
    facts->translated = journey.walk.translated;
    facts->translators = journey.walk.translators;
    FOREACH (destination, &journey.destinations)
        ARRAY_PUSH(&facts->destinations, *destination);
    free(sources.items);
}

/* An ICMP error tells most, and is rate-limited, so that other attempts may just time out. */
static void add_outer(Firewall *firewall, const Evidence *evidence, FirewallFacts *facts) {
    const Attempt *chosen = nullptr;
    FOREACH (attempt, &evidence->attempts)
        if (syn_failed(attempt) && (!chosen || attempt->ending == ENDING_ICMP))
            chosen = attempt;
    if (firewall->guest && chosen && chosen->ending != ENDING_RESET && !facts->local &&
        !facts->translated && !facts->syn_blocked)
        outer_inspect(&firewall->outer, chosen, &facts->outer);
}

static void add_circumstances(Firewall *firewall, const Evidence *evidence, const Stack *stack,
                              FirewallFacts *facts) {
    facts->present = firewall->running | stack->agents;
    facts->guest = firewall->guest;
    facts->in_pod = getenv("KUBERNETES_SERVICE_HOST");
    facts->queue_readers_possible = firewall->queue_readers_possible;
    facts->confinement = confinement_copy(&stack->confinement);
    FOREACH (attempt, &evidence->attempts) {
        facts->icmp_from_here |= attempt->ending == ENDING_ICMP &&
                                 routing_has_address(&firewall->routing, &attempt->icmp.sender);
        if (!attempt->immediate)
            continue;
        facts->ipsec_refuses = ipsec_refuses();
        facts->route_prohibits =
            route_lookup(&firewall->routing, &evidence->peer).type == ROUTE_PROHIBIT;
    }
}

static void inspect(Firewall *firewall, Evidence *evidence, const Watch *watch, usec_t deadline) {
    Stack *stack = stack_of(firewall, evidence->peer.family);
    FirewallFacts *facts = evidence->firewall = NEW(FirewallFacts);
    if (watch)
        add_signals(watch, stack, facts);
    else
        facts->losses = losses_since(&stack->first, &stack->final);
    if (watch || clock_monotonic() < deadline) {
        add_rules(firewall, evidence, watch, facts);
        add_outer(firewall, evidence, facts);
    } else {
        facts->gap = xstrdup(
            "too many paths failed to follow each through its rules, so probe this one alone");
    }
    add_circumstances(firewall, evidence, stack, facts);
}

/* An answer from the server, however bad, is not a firewall's doing. */
static bool calls_for_inspection(const Evidence *evidence) {
    FOREACH (attempt, &evidence->attempts)
        if (attempt_failed(attempt) && attempt->ending != ENDING_DONE &&
            attempt->ending != ENDING_ALERT && attempt->ending != ENDING_DENIED)
            return evidence->peer.family && !evidence->firewall;
    return false;
}

static void finish(Inspector *inspector, const Probes *probes) {
    Firewall *firewall = (Firewall *)inspector;
    FOREACH_STATIC (stack, firewall->stacks)
        if (stack->ruleset)
            stack->final = losses_read(stack->ruleset->family);
    FOREACH (probe, probes)
        if (probe->suspect && calls_for_inspection(probe->evidence))
            inspect(firewall, probe->evidence, watch_of(firewall, probe), 0);
    trace_free(TAKE(firewall->trace));
    usec_t deadline = clock_monotonic() + SPARE_TIME;
    FOREACH (probe, probes)
        if (calls_for_inspection(probe->evidence))
            inspect(firewall, probe->evidence, nullptr, deadline);
}

static void release(Inspector *inspector) {
    Firewall *firewall = (Firewall *)inspector;
    FOREACH_STATIC (stack, firewall->stacks) {
        ruleset_free(stack->ruleset);
        confinement_clear(&stack->confinement);
        aftermath_clear(&stack->aftermath);
    }
    FOREACH (watch, &firewall->watches)
        free(watch->samples.items);
    free(firewall->watches.items);
    free(firewall->queues.items);
    routing_clear(&firewall->routing);
    outer_clear(&firewall->outer);
    trace_free(firewall->trace);
    free(firewall);
}

Inspector *firewall_inspector_new(const Node *node, bool trace) {
    Firewall *firewall = NEW(Firewall);
    firewall->inspector = (Inspector){begin, before_connect, after_connect, finish, release};
    firewall->wants_trace = trace;
    return &firewall->inspector;
}

int firewall_trace_check(Error *error) {
    TraceTable table = {};
    int result = trace_table_create(&table, error);
    trace_table_destroy(&table);
    return result;
}
