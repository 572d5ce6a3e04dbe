#include "prober/experiment/inquiry.h"

#include "prober/experiment/trials.h"

/* How long follow-ups get when the probe itself failed at once. */
constexpr usec_t LEAST_WAIT = 300 * MILLISECOND;
constexpr usec_t DETOUR_PATIENCE = 2 * SECOND;

enum {
    RETRIES = 6
};

struct Inquiry {
    InquiryOrder order;
    Errands retries;
    Errands detours; /* the same service by another way */
    Trials trials;
    const Survey *survey;
    struct event *review;
    usec_t opened, inspected; /* when the inspectors will have had their time */
    bool bypass_started, resolving, wound_up, closed;
};

Experiments *experiments_of(Evidence *evidence) {
    if (!evidence->experiments)
        evidence->experiments = NEW(Experiments);
    return evidence->experiments;
}

void experiments_free(Experiments *experiments) {
    ARRAY_CLEAR(&experiments->signs.ports);
    free(experiments);
}

static Evidence *evidence_of(const Inquiry *inquiry) {
    return inquiry->order.probe->evidence;
}

void inquiry_nudge(void *inquiry) {
    if (!((Inquiry *)inquiry)->closed)
        event_active(((Inquiry *)inquiry)->review, EV_TIMEOUT, 0);
}

static void on_retry(void *user, const Errand *errand) {
    inquiry_nudge(user);
}

static void start_retries(Inquiry *inquiry) {
    const InquiryOrder *order = &inquiry->order;
    for (unsigned i = 0; i < RETRIES; i++) {
        FOREACH (inspector, order->inspectors)
            if ((*inspector)->before_connect)
                (*inspector)->before_connect(*inspector, order->probe);
        const Errand *retry = errands_start(
            &inquiry->retries,
            &(DialOrder){.peer = order->dial.peer, .patience = order->dial.patience}, 0);
        FOREACH (inspector, order->inspectors)
            if ((*inspector)->after_connect)
                (*inspector)->after_connect(*inspector, order->probe, &retry->attempt.local);
    }
}

static void on_detour(void *user, const Errand *errand) {
    Tally *tally = &experiments_of(evidence_of(user))->trials[errand->purpose];
    tally->passed += attempt_works(&errand->attempt);
    tally->failed += attempt_failed(&errand->attempt);
    inquiry_nudge(user);
}

static void start_detour(Inquiry *inquiry, TrialKind kind, const Address *peer, usec_t patience) {
    DialOrder order = {.path = kind == TRIAL_DIRECT ? inquiry->order.dial.path : nullptr,
                       .peer = *peer,
                       .patience = {patience, patience, patience},
                       .direct = true};
    errands_start(&inquiry->detours, &order, kind);
}

static void on_target_resolved(void *user, const Addresses *addresses, const DnsFacts *facts) {
    Inquiry *inquiry = user;
    inquiry->resolving = false;
    if (inquiry->closed)
        return;
    if (addresses->count) {
        Address peer = address_with_port(&addresses->items[0], inquiry->order.dial.path->url.port);
        usec_t allowed = inquiry->order.dial.patience.silence;
        start_detour(inquiry, TRIAL_DIRECT, &peer,
                     allowed < DETOUR_PATIENCE ? allowed : DETOUR_PATIENCE);
    } else if (facts->outcome != DNS_TROUBLE) {
        experiments_of(evidence_of(inquiry))->trials[TRIAL_DIRECT].failed++;
    }
    inquiry_nudge(inquiry);
}

static void bypass_proxy(Inquiry *inquiry) {
    inquiry->bypass_started = inquiry->resolving = true;
    resolver_find(inquiry->order.resolver, inquiry->order.dial.path->url.host, on_target_resolved,
                  inquiry);
}

static void try_from_inside(Inquiry *inquiry) {
    const Address *private = inquiry->order.private_address;
    Experiments *experiments = experiments_of(evidence_of(inquiry));
    experiments->own_external = true;
    experiments->private_address = *private;
    Address loopback;
    address_parse(private->family == AF_INET6 ? "::1" : "127.0.0.1",
                  private->port ? private->port : inquiry->order.dial.peer.port, &loopback);
    start_detour(inquiry, TRIAL_LOOPBACK, &loopback, LEAST_WAIT);
    if (private->family)
        start_detour(inquiry, TRIAL_PRIVATE, private, LEAST_WAIT);
}

bool inquiry_wants_survey(const Attempt *trouble) {
    return trouble->stage == STAGE_TCP ? !trouble->immediate : trouble->ending == ENDING_RESET;
}

/* Whether the path may be to blame: nothing came, or not a word of explanation. */
static bool is_unexplained(const Attempt *trouble) {
    bool stalled = trouble->ending == ENDING_UNFINISHED || trouble->ending == ENDING_TIMEOUT;
    bool cut_off = trouble->ending == ENDING_EOF || trouble->ending == ENDING_RESET ||
                   trouble->ending == ENDING_ERRNO;
    return (trouble->stage == STAGE_TLS && (stalled || cut_off)) ||
           (trouble->stage == STAGE_HEALTH && stalled);
}

void inquiry_pursue(Inquiry *inquiry, const Attempt *trouble, const Survey *survey) {
    const InquiryOrder *order = &inquiry->order;
    if (survey)
        inquiry->survey = survey;
    bool in_transport = trouble->stage == STAGE_TCP || is_unexplained(trouble);
    if (in_transport && trouble->stage < STAGE_HEALTH && !inquiry->retries.all.count)
        start_retries(inquiry);
    if (proxy_used(&order->dial.path->proxy) && !inquiry->bypass_started)
        bypass_proxy(inquiry);
    if (is_unexplained(trouble) && !inquiry->trials.results && !order->dial.path->challenge)
        trials_start(&inquiry->trials, order->dialer, &order->dial, trouble,
                     experiments_of(evidence_of(inquiry)));
}

static const Attempt *first_failure(const Inquiry *inquiry) {
    FOREACH (attempt, &evidence_of(inquiry)->attempts)
        if (attempt_failed(attempt))
            return attempt;
    return nullptr;
}

void inquiry_wind_up(Inquiry *inquiry) {
    inquiry->wound_up = true;
    const Attempt *failure = first_failure(inquiry);
    /* Trials are about an exchange that does not complete. */
    if (!failure || failure->ending == ENDING_DONE) {
        errands_stop(&inquiry->trials.errands, ENDING_UNFINISHED);
        if (evidence_of(inquiry)->experiments)
            memset(evidence_of(inquiry)->experiments->trials, 0, sizeof(Tally) * TRIAL_DIRECT);
    }
    if (failure && failure->stage == STAGE_TCP && inquiry->order.private_address)
        try_from_inside(inquiry);
    inquiry_nudge(inquiry);
}

/* When it can close, if nothing more happens. Only what ends by itself may hold it open. */
static usec_t closing_time(const Inquiry *inquiry, const Attempt *failure) {
    if (inquiry->trials.errands.running || inquiry->detours.running)
        return INT64_MAX;
    usec_t time = inquiry->inspected, patience = 0;
    if (inquiry->retries.running || (inquiry->survey && !survey_complete(inquiry->survey)))
        patience =
            LEAST_WAIT + (failure->ending == ENDING_TIMEOUT ? 0 : 3 * failure->times[STAGE_TCP]);
    /* An error that was seconds in coming, as for an absent neighbour, is no round trip. */
    if (patience > inquiry->order.dial.patience.silence)
        patience = inquiry->order.dial.patience.silence;
    if (inquiry->resolving)
        patience = DETOUR_PATIENCE;
    return inquiry->opened + patience > time ? inquiry->opened + patience : time;
}

static void review(evutil_socket_t fd, short what, void *user) {
    Inquiry *inquiry = user;
    if (!inquiry->wound_up) {
        if (trials_conclusive(&inquiry->trials))
            inquiry->order.tell(inquiry->order.user, INQUIRY_CONCLUSIVE);
        return;
    }
    const Attempt *failure = first_failure(inquiry);
    usec_t now = dialer_now(inquiry->order.dialer);
    usec_t closes = failure ? closing_time(inquiry, failure) : now;
    if (closes <= now) {
        inquiry_close(inquiry, failure ? ENDING_TIMEOUT : ENDING_UNFINISHED);
        inquiry->order.tell(inquiry->order.user, INQUIRY_CLOSED);
    } else if (closes != INT64_MAX) {
        struct timeval delay = duration_timeval(closes - now);
        event_add(inquiry->review, &delay);
    }
}

Inquiry *inquiry_open(const InquiryOrder *order) {
    Inquiry *inquiry = NEW(Inquiry);
    *inquiry = (Inquiry){.order = *order,
                         .retries = {order->dialer, on_retry, inquiry},
                         .detours = {order->dialer, on_detour, inquiry},
                         .trials = {.changed = inquiry_nudge, .user = inquiry}};
    inquiry->review = evtimer_new(order->dialer->base, review, inquiry);

    usec_t began = clock_monotonic(), longest = 0;
    FOREACH (inspector, order->inspectors) {
        usec_t needed = (*inspector)->begin ? (*inspector)->begin(*inspector, order->probe) : 0;
        longest = needed > longest ? needed : longest;
    }
    order->dialer->paused += clock_monotonic() - began;
    event_base_update_cache_time(order->dialer->base);
    inquiry->opened = dialer_now(order->dialer);
    inquiry->inspected = inquiry->opened + longest;
    return inquiry;
}

void inquiry_close(Inquiry *inquiry, Ending ending) {
    if (inquiry->closed)
        return;
    inquiry->closed = true;
    event_del(inquiry->review);
    errands_stop(&inquiry->retries, ending);
    FOREACH (retry, &inquiry->retries.all) {
        ARRAY_PUSH(&evidence_of(inquiry)->retries, (*retry)->attempt);
        (*retry)->attempt = (Attempt){};
    }
    errands_clear(&inquiry->retries);
    errands_clear(&inquiry->detours);
    errands_clear(&inquiry->trials.errands);
}

void inquiry_free(Inquiry *inquiry) {
    if (!inquiry)
        return;
    inquiry_close(inquiry, ENDING_UNFINISHED);
    event_free(inquiry->review);
    free(inquiry);
}
