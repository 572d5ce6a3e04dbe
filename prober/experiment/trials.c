#include "prober/experiment/trials.h"

constexpr usec_t FIRST_PATIENCE = 2 * SECOND;
constexpr usec_t LEAST_PATIENCE = 300 * MILLISECOND;
constexpr usec_t SEARCH_TIME = 3 * SECOND;

enum {
    SMALL_MSS = 400,
    /* The kernel's MSS leaves out TCP's timestamp option; the one that a socket sets does not. */
    TIMESTAMP_SIZE = 12,
};

static void set_patience(Trials *trials, usec_t patience) {
    trials->order.patience = (Patience){patience, patience, patience};
}

static void start(Trials *trials, TrialKind kind, unsigned mss, unsigned times) {
    DialOrder order = trials->order;
    order.mss = kind == TRIAL_SMALL_MSS ? SMALL_MSS : mss;
    order.small_hello = kind == TRIAL_SMALL_HELLO;
    order.no_sni = kind == TRIAL_NO_SNI;
    while (times--)
        errands_start(&trials->errands, &order, kind);
}

static void search_on(Trials *trials) {
    const Experiments *results = trials->results;
    if (results->passing_mss + 1 < results->failing_mss &&
        dialer_now(trials->errands.dialer) < trials->search_ends)
        start(trials, TRIAL_MSS_SEARCH, (results->passing_mss + results->failing_mss) / 2, 1);
}

static void confirm(Trials *trials, TrialKind kind, const Attempt *passed) {
    usec_t needed = 0;
    for (Stage stage = STAGE_TCP; stage <= trials->stage; stage++)
        needed += passed->times[stage];
    if (!trials->controls_started)
        set_patience(trials, LEAST_PATIENCE + 3 * needed);
    /* In a row, not in turns: a round-robin balancer must not line up with them. */
    start(trials, kind, 0, TRIAL_CONFIRMATIONS);
    if (!trials->controls_started)
        start(trials, TRIAL_REPEAT, 0, TRIAL_CONFIRMATIONS);
    trials->controls_started = true;
    if (kind == TRIAL_SMALL_MSS) {
        trials->results->passing_mss = SMALL_MSS;
        search_on(trials);
    }
}

static void on_errand(void *user, const Errand *errand) {
    Trials *trials = user;
    Experiments *results = trials->results;
    const Attempt *attempt = &errand->attempt;
    Tally *tally = &results->trials[errand->purpose];
    bool passed = attempt->stage > trials->stage || attempt->ending == ENDING_DONE;
    /* One that did not get as far as the trouble says nothing about it. */
    bool failed = !passed && attempt->stage == trials->stage && attempt_failed(attempt);
    tally->passed += passed;
    tally->failed += failed;

    if (errand->purpose == TRIAL_MSS_SEARCH) {
        if (passed || failed)
            *(passed ? &results->passing_mss : &results->failing_mss) = errand->mss;
        search_on(trials);
    } else if (errand->purpose != TRIAL_REPEAT && passed && tally->passed == 1) {
        confirm(trials, errand->purpose, attempt);
    }
    trials->changed(trials->user);
}

void trials_start(Trials *trials, Dialer *dialer, const DialOrder *order, const Attempt *trouble,
                  Experiments *results) {
    trials->errands = (Errands){dialer, on_errand, trials};
    trials->order = *order;
    trials->stage = trouble->stage;
    trials->results = results;
    trials->search_ends = dialer_now(dialer) + SEARCH_TIME;
    results->failing_mss = trouble->tcp.mss + TIMESTAMP_SIZE;
    usec_t allowed = order->patience.silence;
    set_patience(trials, allowed < FIRST_PATIENCE ? allowed : FIRST_PATIENCE);

    if (trouble->ending == ENDING_UNFINISHED || trouble->ending == ENDING_TIMEOUT)
        start(trials, TRIAL_SMALL_MSS, 0, 1);
    /* A server that is slow to answer gets no more load than it must. */
    if (trouble->stage != STAGE_TLS)
        return;
    start(trials, TRIAL_REPEAT, 0, 1);
    start(trials, TRIAL_SMALL_HELLO, 0, 1);
    Address literal;
    if (address_parse(path_verified_name(order->path), 0, &literal) < 0)
        start(trials, TRIAL_NO_SNI, 0, 1);
}

bool trials_conclusive(const Trials *trials) {
    const Experiments *results = trials->results;
    return results && !trials->errands.running &&
           (experiments_confirm(results, TRIAL_SMALL_MSS) ||
            experiments_confirm(results, TRIAL_SMALL_HELLO) ||
            experiments_confirm(results, TRIAL_NO_SNI));
}
