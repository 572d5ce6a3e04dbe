#include "matrix/sweep.h"

#include "prober/diagnose/judge.h"
#include "prober/host/firewall/firewall.h"
#include "prober/host/host.h"
#include "prober/round.h"

struct Sweep {
    SweepOptions options;
    Plan *plan;
    Discovery *discovery;
    Round *round;
    Health *health;
    size_t offered; /* how many of the plan's paths the round has seen */
    struct event *check;
    bool ended;
    usec_t start, wall;
};

static bool is_reported(unsigned kinds, PathKind kind) {
    return !kinds || kinds & 1U << kind;
}

/* Some kinds are learnt from the API, so the way to it is probed even where it is not reported. */
static bool is_probed(unsigned kinds, const Path *path) {
    const unsigned from_api =
        1U << KIND_SERVICE_APISERVER | 1U << KIND_SELF_EXTERNAL | 1U << KIND_APISERVER_KUBELET;
    return !path->skipped && (is_reported(kinds, path->kind) ||
                              (path->kind == KIND_NODE_APISERVER && kinds & from_api));
}

static void offer_paths(Sweep *sweep) {
    while (sweep->offered < sweep->plan->paths.count) {
        const Path *path = sweep->plan->paths.items[sweep->offered++];
        if (is_probed(sweep->options.kinds, path))
            round_add(sweep->round, path);
    }
}

static bool is_busy(const Sweep *sweep) {
    return round_busy(sweep->round) || health_busy(sweep->health) ||
           (sweep->discovery && discovery_busy(sweep->discovery));
}

/* Runs as an event of its own, since `ended` may free whatever asked for the check. */
static void on_check(evutil_socket_t fd, short what, void *user) {
    Sweep *sweep = user;
    offer_paths(sweep);
    if (!sweep->ended)
        health_pursue(sweep->health, !is_busy(sweep));
    if (sweep->ended || is_busy(sweep))
        return;
    sweep->ended = true;
    sweep->options.ended(sweep->options.user);
}

static void ask_for_check(void *user) {
    Sweep *sweep = user;
    event_active(sweep->check, EV_TIMEOUT, 0);
}

static void on_answered(void *user, const Path *path, const Attempt *attempt) {
    Sweep *sweep = user;
    if (sweep->discovery)
        discovery_answered(sweep->discovery, path, &attempt->peer);
    if (is_reported(sweep->options.kinds, path->kind))
        health_answered(sweep->health, path, attempt);
}

static bool investigates(void *user, const Path *path, const Attempt *trouble) {
    const SweepOptions *options = &((Sweep *)user)->options;
    return is_reported(options->kinds, path->kind) &&
           (!options->investigates || options->investigates(options->user, path, trouble));
}

static Inspectors inspectors_for(const Node *node, const SweepOptions *options) {
    Inspectors inspectors = {};
    ARRAY_PUSH(&inspectors, host_inspector_new(node));
    ARRAY_PUSH(&inspectors, firewall_inspector_new(node, options->trace));
    if (options->witness)
        ARRAY_PUSH(&inspectors, witness_inspector_new(options->witness));
    return inspectors;
}

Sweep *sweep_start(struct event_base *base, Plan *plan, Discovery *discovery,
                   const SweepOptions *options) {
    Sweep *sweep = NEW(Sweep);
    *sweep = (Sweep){.options = *options,
                     .plan = plan,
                     .discovery = discovery,
                     .check = evtimer_new(base, on_check, sweep),
                     .start = clock_monotonic(),
                     .wall = clock_wall()};
    sweep->health = health_new(base, plan, options->history, ask_for_check, sweep);
    sweep->round =
        round_new(base, &(RoundOptions){.attempts = options->attempts,
                                        .timeout = options->timeout,
                                        .names = options->names,
                                        .inspectors = inspectors_for(&plan->node, options),
                                        .idle = ask_for_check,
                                        .answered = on_answered,
                                        .investigates = investigates,
                                        .user = sweep});
    if (discovery)
        discovery_start(discovery, base, ask_for_check, sweep);
    offer_paths(sweep);
    return sweep;
}

void sweep_progress(const Sweep *sweep, size_t *ended, size_t *all) {
    round_progress(sweep->round, ended, all);
}

static void describe(const Plan *plan, Report *report) {
    if (!report->node)
        report->node = xstrdup(plan->node.name);
    if (!report->role)
        report->role = xstrdup(plan->role);
    lines_merge(&report->notices, &plan->notices);
}

static void add_skipped(Report *report, const Path *path, const char *reason) {
    report_add(report, path, nullptr,
               (Verdict){.status = STATUS_SKIPPED, .summary = xstrdup(reason)});
}

static bool works(const Probe *probe) {
    FOREACH (attempt, &probe->evidence->attempts)
        if (attempt_works(attempt))
            return true;
    return false;
}

/* Go's dialer goes on to a name's next address. A server on 127.0.0.1 alone is what "localhost"
 * usually means, and a component does not depend on both address families. */
static void allow_for_fallback(const Probe *probe, const Probes *siblings, Verdict *verdict) {
    const Address *peer = &probe->evidence->peer, *fallback = nullptr;
    FOREACH (sibling, siblings)
        if (sibling->evidence->peer.family != peer->family && works(sibling))
            fallback = &sibling->evidence->peer;
    if (!fallback || verdict->status != STATUS_FAILED || verdict->stage != STAGE_TCP)
        return;
    if (address_is_loopback(peer) && address_is_loopback(fallback)) {
        verdict_clear(verdict);
        *verdict = (Verdict){.status = STATUS_SKIPPED};
        text_set(&verdict->summary, "unused: %s answers", address_host_text(fallback).text);
    } else if (probe->path->kind != KIND_CUSTOM) {
        verdict->status = STATUS_DEGRADED;
        lines_add(&verdict->evidence, "clients fall back to %s, which works",
                  address_text(fallback).text);
    }
}

/* What kept whyconn from making this probe, or null. */
static const char *own_trouble(const Evidence *evidence) {
    if (evidence->dns.outcome == DNS_TROUBLE)
        return evidence->dns.complaints.count ? evidence->dns.complaints.items[0] : "no look-up";
    FOREACH (attempt, &evidence->attempts)
        if (attempt->ending == ENDING_TROUBLE)
            return attempt->detail;
    return nullptr;
}

static int add_verdicts(const Sweep *sweep, const Path *path, Report *report, Error *error) {
    const Probes *probes = round_probes(sweep->round, path);
    int result = 0;
    FOREACH (probe, probes) {
        Verdict verdict = judge(path, probe->evidence, &sweep->plan->node);
        allow_for_fallback(probe, probes, &verdict);
        Row *row = report_add(report, path, probe->evidence, verdict);
        row->details = health_details(probe->evidence);
        bool kept =
            !sweep->options.judged || sweep->options.judged(sweep->options.user, probe, row);
        if (sweep->options.witness && kept)
            witness_judged(sweep->options.witness, probe->evidence, &row->verdict, &row->ladder);
        const char *trouble = own_trouble(probe->evidence);
        if (trouble && verdict.status == STATUS_UNKNOWN)
            result = fail(error, EIO, "could not probe %s: %s", row->target, trouble);
    }
    return result;
}

static void attach_health(const Sweep *sweep) {
    Probes probes = {};
    FOREACH (path, &sweep->plan->paths)
        if ((*path)->service && is_probed(sweep->options.kinds, *path))
            FOREACH (probe, round_probes(sweep->round, *path))
                ARRAY_PUSH(&probes, *probe);
    health_finish(sweep->health, &probes);
    ARRAY_CLEAR(&probes);
}

int sweep_finish(Sweep *sweep, Report *report, Error *error) {
    offer_paths(sweep);
    report->interrupted = is_busy(sweep);
    if (sweep->discovery)
        discovery_finish(sweep->discovery);
    round_finish(sweep->round);
    attach_health(sweep);

    int result = 0;
    describe(sweep->plan, report);
    /* By kind, so that the order does not depend on which answer came first. */
    for (PathKind kind = 0; kind < KIND_COUNT; kind++)
        FOREACH (path, &sweep->plan->paths) {
            if ((*path)->kind != kind || !is_reported(sweep->options.kinds, kind))
                continue;
            if ((*path)->skipped)
                add_skipped(report, *path, (*path)->skipped);
            else if (add_verdicts(sweep, *path, report, error) < 0)
                result = -EIO;
        }
    report->time = sweep->wall;
    report->duration = clock_monotonic() - sweep->start;
    report_conclude(report);

    round_free(sweep->round);
    health_free(sweep->health);
    event_free(sweep->check);
    free(sweep);
    return result;
}

void sweep_list(const Plan *plan, unsigned kinds, Report *report) {
    describe(plan, report);
    report->time = clock_wall();
    FOREACH (path, &plan->paths)
        if (is_reported(kinds, (*path)->kind))
            add_skipped(report, *path, (*path)->skipped ? (*path)->skipped : "dry run");
}
