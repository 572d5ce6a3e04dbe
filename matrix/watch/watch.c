#include "matrix/watch/watch.h"

#include "matrix/report/render.h"
#include "matrix/watch/edition.h"
#include "prober/diagnose/experiments.h"

#include <inttypes.h>
#include <openssl/rand.h>
#include <sys/queue.h>

enum {
    /* Beyond either, a round is left out, so that too short an interval cannot pile them up. */
    MOST_LAPS = 256,
    MOST_OPEN_CONNECTIONS = 2048,
};

/* A round that has begun and is not yet reported. */
typedef struct Lap {
    Watch *watch;
    uint64_t number;
    usec_t start, wall;
    Edition *edition;
    bool discovers, partial;
    Sweep *sweeps[2]; /* of the plan, and of the inherited paths */
    unsigned running;
    Map asked, admitted; /* the addresses that wanted experiments, and those that got them */
    Report report;
    Readings readings;
    STAILQ_ENTRY(Lap) next;
} Lap;

struct Watch {
    struct event_base *base;
    WatchOptions options;
    Edition *edition;
    bool replan, over;
    char *plan_trouble;
    struct event *tick;
    usec_t start, due;
    uint64_t begun, left_out;
    STAILQ_HEAD(, Lap) laps;
    History history;
    Report report;
};

static bool investigates(void *user, const Path *path, const Attempt *trouble) {
    Lap *lap = user;
    const Address *peer = &trouble->peer;
    Track *track = history_track(&lap->watch->history, path, peer, lap->number);
    *map_slot(&lap->asked, peer, sizeof *peer) = lap;
    if (!inquest_admits(&track->inquest, lap->number, trouble->stage))
        return false;
    *map_slot(&lap->admitted, peer, sizeof *peer) = lap;
    return true;
}

/* A capture gets each path's first connection, then those by which it fell and rose. */
static bool judged(void *user, const Probe *probe, const Row *row) {
    Lap *lap = user;
    const Evidence *evidence = probe->evidence;
    Track *track = history_track(&lap->watch->history, probe->path, &evidence->peer, lap->number);
    Sample sample = sample_take(evidence, row);
    sample.round = lap->number;
    sample.start = lap->start;
    sample.wall = lap->wall;
    sample.asked = map_get(&lap->asked, &evidence->peer, sizeof(Address));
    sample.investigated = map_get(&lap->admitted, &evidence->peer, sizeof(Address)) &&
                          !(evidence->experiments && evidence->experiments->over_budget);
    ARRAY_PUSH(&lap->readings, ((Reading){track, (size_t)(row - lap->report.rows.items), sample}));

    bool kept = lap->number == 1 || sample.investigated || sample.failed != track->kept_failing;
    track->kept_failing = sample.failed;
    return kept;
}

static void lap_finish(Lap *lap) {
    Error error;
    FOREACH_STATIC (sweep, lap->sweeps)
        if (*sweep && sweep_finish(TAKE(*sweep), &lap->report, &error) < 0)
            lines_add_once(&lap->report.notices, "%s", error.message);
    lap->running = 0;
    lap->report.interrupted = false;
    if (lap->discovers)
        edition_settle(lap->edition, &lap->report);
}

static void lap_free(Lap *lap) {
    map_clear(&lap->asked);
    map_clear(&lap->admitted);
    report_clear(&lap->report);
    ARRAY_CLEAR(&lap->readings);
    edition_unref(lap->edition);
    free(lap);
}

/* Whether the files that the plan was made from may have been replaced. */
static bool doubts_credentials(const Lap *lap) {
    FOREACH (reading, &lap->readings) {
        Cause cause = lap->report.rows.items[reading->row].verdict.cause;
        if (cause != reading->track->row.verdict.cause &&
            (cause == CAUSE_CLIENT_CERT_EXPIRED || cause == CAUSE_CLIENT_CERT_REJECTED ||
             cause == CAUSE_CREDENTIAL_REJECTED || cause == CAUSE_CERT_CA_REPLACED ||
             cause == CAUSE_CERT_UNTRUSTED))
            return true;
    }
    return false;
}

static void add_history(const Watch *watch, Report *report) {
    Outages outages = history_outages(&watch->history);
    json_t *list = json_array();
    FOREACH (outage, &outages)
        json_array_append_new(list, outage_json(*outage, &watch->history.deadline));
    ARRAY_CLEAR(&outages);
    if (!report->details)
        report->details = json_object();
    json_object_set_new(report->details, "interval_ms", milliseconds_json(watch->options.interval));
    json_object_set_new(report->details, "outages", list);

    if (watch->plan_trouble)
        lines_add(&report->notices, "the paths and credentials could not be read again: %s",
                  watch->plan_trouble);
    if (watch->left_out)
        lines_add(&report->notices,
                  "%" PRIu64 " round%s left out while too many connections were open",
                  watch->left_out, watch->left_out == 1 ? " was" : "s were");
}

static void report_finished(Watch *watch) {
    const WatchOptions *options = &watch->options;
    for (Lap *lap; (lap = STAILQ_FIRST(&watch->laps)) && !lap->running;) {
        STAILQ_REMOVE_HEAD(&watch->laps, next);
        bool learns = lap->edition == watch->edition && !lap->partial &&
                      edition_can_learn(lap->edition, &lap->report);
        watch->replan = watch->replan || learns || doubts_credentials(lap);
        history_record(&watch->history, &lap->readings, lap->partial, &lap->report);
        report_clear(&watch->report);
        watch->report = lap->report;
        lap->report = (Report){};
        lap_free(lap);
        add_history(watch, &watch->report);
        if (options->reported)
            options->reported(options->user, &watch->report);
    }
}

static void check_end(const Watch *watch) {
    if (watch->over && STAILQ_EMPTY(&watch->laps) && watch->options.ended)
        watch->options.ended(watch->options.user);
}

static void on_swept(void *user) {
    Lap *lap = user;
    Watch *watch = lap->watch;
    if (--lap->running)
        return;
    lap_finish(lap);
    report_finished(watch);
    check_end(watch);
}

static void begin_lap(Watch *watch) {
    Edition *edition = watch->edition;
    Lap *lap = NEW(Lap);
    *lap = (Lap){.watch = watch,
                 .number = ++watch->begun,
                 .start = clock_monotonic(),
                 .wall = clock_wall(),
                 .edition = edition_ref(edition),
                 .discovers = edition->discovery && !edition->discovering,
                 .partial = edition->discovering,
                 .running = 1 + edition->inherits};
    STAILQ_INSERT_TAIL(&watch->laps, lap, next);
    edition->discovering = edition->discovery;

    SweepOptions options = watch->options.sweep;
    options.ended = on_swept;
    options.investigates = investigates;
    options.judged = judged;
    options.user = lap;
    lap->sweeps[0] = sweep_start(watch->base, &edition->plan,
                                 lap->discovers ? edition->discovery : nullptr, &options);
    if (edition->inherits)
        lap->sweeps[1] = sweep_start(watch->base, &edition->inherited, nullptr, &options);
}

static bool is_overloaded(const Watch *watch) {
    size_t laps = 0, open = 0;
    for (const Lap *lap = STAILQ_FIRST(&watch->laps); lap; lap = STAILQ_NEXT(lap, next)) {
        laps++;
        FOREACH_STATIC (sweep, lap->sweeps) {
            size_t ended = 0, all = 0;
            if (*sweep)
                sweep_progress(*sweep, &ended, &all);
            open += (all - ended) * watch->options.sweep.attempts;
        }
    }
    return laps >= MOST_LAPS || open >= MOST_OPEN_CONNECTIONS;
}

static int renew_edition(Watch *watch, Error *error) {
    Edition *fresh;
    int result =
        edition_make(watch->options.make_plan, watch->options.user, watch->edition, &fresh, error);
    if (result < 0)
        return result;
    edition_unref(watch->edition);
    watch->edition = fresh;
    free(watch->history.deadline.source);
    watch->history.deadline = renew_deadline_of(&fresh->plan.node);
    return 0;
}

static void refresh_plan(Watch *watch) {
    usec_t refresh = watch->options.refresh;
    bool old = refresh && clock_monotonic() - watch->edition->made >= refresh;
    if (watch->edition->discovering || !(old || watch->replan))
        return;
    Error error;
    /* A file may be caught half written, so the next round tries again. */
    watch->replan = renew_edition(watch, &error) < 0;
    free(watch->plan_trouble);
    watch->plan_trouble = watch->replan ? xstrdup(error.message) : nullptr;
}

static usec_t next_wait(const WatchOptions *options) {
    uint16_t chance = UINT16_MAX / 2;
    if (!options->jitter || RAND_bytes((unsigned char *)&chance, sizeof chance) != 1)
        return options->interval;
    return options->interval * 9 / 10 + options->interval / 5 * chance / UINT16_MAX;
}

/* Rounds keep to their times, but those that a stopped process has missed are not made up for. */
static void schedule(Watch *watch) {
    const WatchOptions *options = &watch->options;
    usec_t now = clock_monotonic(), wait = next_wait(options);
    watch->due = watch->due + wait > now ? watch->due + wait : now + wait;
    if (options->duration && watch->due > watch->start + options->duration)
        watch->due = watch->start + options->duration;
    struct timeval delay = duration_timeval(watch->due - now);
    event_base_update_cache_time(watch->base);
    event_add(watch->tick, &delay);
}

static void on_tick(evutil_socket_t fd, short what, void *user) {
    Watch *watch = user;
    watch->over = watch->options.duration && watch->due >= watch->start + watch->options.duration;
    if (watch->over) {
        check_end(watch);
        return;
    }
    if (is_overloaded(watch)) {
        watch->left_out++;
    } else {
        refresh_plan(watch);
        begin_lap(watch);
    }
    schedule(watch);
}

int watch_start(struct event_base *base, const WatchOptions *options, Watch **watch, Error *error) {
    AUTO(watch_free) Watch *made = NEW(Watch);
    *made = (Watch){.base = base,
                    .options = *options,
                    .tick = evtimer_new(base, on_tick, made),
                    .history = {.interval = options->interval,
                                .most_outages = options->most_outages,
                                .changed = options->changed,
                                .user = options->user}};
    STAILQ_INIT(&made->laps);
    made->options.sweep.history = health_history_new();
    int result = renew_edition(made, error);
    if (result < 0)
        return result;
    made->start = made->due = clock_monotonic();
    begin_lap(made);
    schedule(made);
    *watch = TAKE(made);
    return 0;
}

void watch_stop(Watch *watch) {
    event_del(watch->tick);
    for (Lap *lap = STAILQ_FIRST(&watch->laps); lap; lap = STAILQ_NEXT(lap, next))
        if (lap->running) {
            lap->partial = true;
            lap_finish(lap);
        }
    report_finished(watch);
}

void watch_free(Watch *watch) {
    if (!watch)
        return;
    watch->options.reported = nullptr;
    watch->history.changed = nullptr;
    watch_stop(watch);
    event_free(watch->tick);
    edition_unref(watch->edition);
    history_clear(&watch->history);
    health_history_free(watch->options.sweep.history);
    report_clear(&watch->report);
    free(watch->plan_trouble);
    free(watch);
}

void watch_replan(Watch *watch) {
    watch->replan = true;
}

const Report *watch_report(const Watch *watch) {
    return watch->history.rounds ? &watch->report : nullptr;
}

const History *watch_history(const Watch *watch) {
    return &watch->history;
}
