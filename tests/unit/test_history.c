/* The watch's history, on simulated rounds. */
#include "matrix/watch/history.h"

#include "tests/unit/unit.h"

typedef struct Simulation {
    History history;
    Path *path;
    unsigned experiments;
    Cause shown;
} Simulation;

static int set_up(void **state) {
    Simulation *simulation = *state = NEW(Simulation);
    simulation->history = (History){.interval = SECOND, .most_outages = 4};
    simulation->path =
        path_new(KIND_CUSTOM, SERVICE_OTHER, url_make(SCHEME_TCP, "a.test", 443, ""), "a test");
    return 0;
}

static int tear_down(void **state) {
    Simulation *simulation = *state;
    history_clear(&simulation->history);
    path_free(simulation->path);
    free(simulation);
    return 0;
}

/* What a round concludes with experiments and without. Neither, for a path that is well. */
typedef struct Outcome {
    Cause investigated, plain;
    Ending ending;
    usec_t time;
    uint16_t port;
    bool connected;
} Outcome;

static const Outcome well = {.time = MILLISECOND};
static const Outcome filtered = {CAUSE_PORT_FILTERED, CAUSE_UNKNOWN, ENDING_TIMEOUT};
static const Outcome refused = {CAUSE_NOT_LISTENING, CAUSE_NOT_LISTENING, ENDING_RESET};

static void play(Simulation *simulation, Outcome outcome) {
    History *history = &simulation->history;
    Reading reading = {
        .sample = {.round = history->rounds + 1,
                   .form = {outcome.connected ? STAGE_TLS : STAGE_TCP, outcome.ending},
                   .failed = !outcome.time,
                   .asked = outcome.plain,
                   .connections = 1,
                   .time = outcome.time}};
    Sample *sample = &reading.sample;
    sample->start = sample->wall = (usec_t)sample->round * history->interval;
    address_parse("192.0.2.1", outcome.port, &sample->peer);
    reading.track = history_track(history, simulation->path, &sample->peer, sample->round);
    sample->investigated =
        sample->asked && inquest_admits(&reading.track->inquest, sample->round, sample->form.stage);
    simulation->experiments += sample->investigated;

    Verdict verdict = {.status = STATUS_OK};
    if (outcome.plain)
        verdict_set(&verdict, sample->investigated ? outcome.investigated : outcome.plain, LIKELY,
                    "Simulated");
    AUTO_CLEAR(report_clear) Report report = {};
    report_add(&report, simulation->path, nullptr, verdict);
    history_record(history, &(Readings){&reading, 1}, false, &report);
    simulation->shown = report.rows.items[0].verdict.cause;
}

static void play_often(Simulation *simulation, Outcome outcome, unsigned times) {
    while (times--)
        play(simulation, outcome);
}

/* SYNs are dropped from `down` until `up`, and sent again after 1 s and 3 s. */
static Outcome connect_at(usec_t start, usec_t down, usec_t up) {
    if (start < down || start >= up)
        return well;
    usec_t wait = start + SECOND >= up ? SECOND : 3 * SECOND;
    if (start + wait < up)
        return filtered;
    return (Outcome){CAUSE_PACKET_LOSS, CAUSE_PACKET_LOSS, ENDING_DONE, wait + MILLISECOND};
}

static void length_is_right_to_one_interval(void **state) {
    const usec_t intervals[] = {100 * MILLISECOND, 700 * MILLISECOND, SECOND, 5 * SECOND};
    Simulation *simulation = *state;
    History *history = &simulation->history;
    FOREACH_STATIC (interval, intervals)
        for (usec_t down = 6 * SECOND; down < 11 * SECOND; down += 137 * MILLISECOND) {
            history_clear(history);
            *history = (History){.interval = *interval, .most_outages = 4};
            simulation->experiments = 0;
            for (usec_t start = *interval; start < 40 * SECOND; start += *interval)
                play(simulation, connect_at(start, down, down + 12 * SECOND));
            assert_int_equal(history->ended.count, 1);
            assert_int_equal(simulation->experiments, 1);
            const Outage *outage = history->ended.items;
            assert_in_range(outage->length, 12 * SECOND - *interval,
                            12 * SECOND + *interval + MILLISECOND);
            assert_int_equal(outage->row.verdict.cause, CAUSE_PORT_FILTERED);
        }
}

static void the_cause_stays_until_the_failure_changes(void **state) {
    Simulation *simulation = *state;
    play_often(simulation, filtered, 100);
    assert_int_equal(simulation->shown, CAUSE_PORT_FILTERED);
    assert_int_equal(simulation->experiments, 1);
    play(simulation, refused);
    assert_int_equal(simulation->shown, CAUSE_NOT_LISTENING);
    play(simulation, well);
    play(simulation, (Outcome){CAUSE_HOST_SILENT, CAUSE_UNKNOWN, ENDING_TIMEOUT});
    assert_int_equal(simulation->shown, CAUSE_HOST_SILENT);
    play(simulation, (Outcome){CAUSE_PORT_FILTERED, CAUSE_PORT_FILTERED, ENDING_TIMEOUT});
    assert_int_equal(simulation->shown, CAUSE_PORT_FILTERED);
}

static void a_fault_that_began_in_mid_handshake_is_named_in_the_next_round(void **state) {
    Simulation *simulation = *state;
    play(simulation, (Outcome){CAUSE_UNKNOWN, CAUSE_UNKNOWN, ENDING_TIMEOUT, .connected = true});
    play(simulation, filtered);
    assert_int_equal(simulation->shown, CAUSE_PORT_FILTERED);
}

static void a_cause_that_needs_no_experiment_is_not_held(void **state) {
    Simulation *simulation = *state;
    play(simulation, (Outcome){CAUSE_KUBELET_DOWN, CAUSE_KUBELET_DOWN, ENDING_RESET});
    play(simulation, refused);
    assert_int_equal(simulation->shown, CAUSE_NOT_LISTENING);
}

static void a_restless_failure_gets_ever_fewer_experiments(void **state) {
    Simulation *simulation = *state;
    for (unsigned i = 0; i < 640; i++)
        play(simulation, i % 2 ? filtered : refused);
    assert_in_range(simulation->experiments, 2, 16);
}

static void a_distant_server_gets_no_experiments_in_every_round(void **state) {
    Simulation *simulation = *state;
    play_often(simulation, (Outcome){CAUSE_SERVER_SLOW, CAUSE_SERVER_SLOW, 0, 2 * SECOND}, 50);
    assert_int_equal(simulation->experiments, 1);
    play_often(simulation, filtered, 2);
    assert_int_equal(simulation->shown, CAUSE_PORT_FILTERED);
}

static void it_does_not_grow(void **state) {
    Simulation *simulation = *state;
    for (uint16_t port = 1; port <= 1000; port++)
        play(simulation, (Outcome){CAUSE_NOT_LISTENING, CAUSE_NOT_LISTENING, .port = port});
    assert_in_range(simulation->history.tracks.count, 1, 33);
    assert_int_equal(simulation->history.ended.count, 4);
    assert_int_equal(simulation->history.forgotten_outages, 995);
    assert_true(simulation->history.ended.items[0].abandoned);
}

static void percentiles_are_within_one_part_in_32(void **state) {
    for (usec_t scale = 1; scale < 100 * MILLISECOND; scale = scale * 3 + 1) {
        Latency latency = {};
        for (usec_t i = 1; i <= 1000; i++)
            latency_add(&latency, i * scale);
        for (usec_t percent = 1; percent <= 100; percent += 49) {
            usec_t exact = percent * 10 * scale;
            assert_in_range(latency_percentile(&latency, (unsigned)percent), exact - exact / 32,
                            exact + exact / 32);
        }
    }
}

#define SIMULATED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        SIMULATED(length_is_right_to_one_interval),
        SIMULATED(the_cause_stays_until_the_failure_changes),
        SIMULATED(a_cause_that_needs_no_experiment_is_not_held),
        SIMULATED(a_restless_failure_gets_ever_fewer_experiments),
        SIMULATED(a_fault_that_began_in_mid_handshake_is_named_in_the_next_round),
        SIMULATED(a_distant_server_gets_no_experiments_in_every_round),
        SIMULATED(it_does_not_grow),
        cmocka_unit_test(percentiles_are_within_one_part_in_32),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
