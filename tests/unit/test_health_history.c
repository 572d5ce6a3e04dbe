/* What a watch makes of an etcd member's counters as time passes. */
#include "tests/unit/unit.h"

#include "matrix/health/history.h"

constexpr usec_t START = 100 * HOUR;

typedef struct Totals {
    unsigned quick, slow; /* fsyncs of under 1 ms, and of 32 to 64 ms */
    unsigned leaders, term, started;
} Totals;

static EtcdMember review(HealthHistory *history, usec_t elapsed, Totals totals) {
    AUTO_CLEAR(buffer_clear) Buffer text = {};
    for (unsigned i = 0; i < DISK_BUCKETS; i++)
        buffer_format(&text, "etcd_disk_wal_fsync_duration_seconds_bucket{le=\"%g\"} %u\n",
                      i == DISK_BUCKETS - 1 ? strtod("inf", nullptr) : 0.001 * (1U << i),
                      totals.quick + (i >= 6 ? totals.slow : 0));
    buffer_format(&text,
                  "etcd_server_id{server_id=\"a\"} 1\netcd_server_leader_changes_seen_total %u\n"
                  "process_start_time_seconds %u\n",
                  totals.leaders, 1000 + totals.started);
    EtcdSample sample = {.taken = START + elapsed, .term = totals.term};
    MetricsReader reader = {etcd_sample_take, &sample};
    for (size_t i = 0; i < text.size; i++)
        metrics_reader_feed(&reader, text.data + i, 1);
    EtcdMember member = {.id = sample.id};
    health_review(history, &member, &sample, sample.taken);
    return member;
}

static void test_one_sweep_has_the_totals(void **state) {
    Period period = review(nullptr, 0, (Totals){.quick = 980, .slow = 20}).recent;
    assert_true(period.since_start);
    assert_int_equal(period.fsync.slow, 20);
    assert_in_range(period.fsync.p99, 47990, 48010);
}

static void test_a_watch_has_the_change_and_forgets_it(void **state) {
    AUTO(health_history_free) HealthHistory *history = health_history_new();
    assert_false(review(history, 0, (Totals){.slow = 500}).recent.known);
    Totals totals = {.slow = 530};
    assert_int_equal(review(history, SECOND, totals).recent.fsync.slow, 30);
    for (unsigned seconds = 2; seconds <= 700; seconds++) {
        EtcdMember member = review(history, seconds * SECOND, totals);
        if (seconds <= 60 || seconds > 120)
            assert_int_equal(member.recent.fsync.slow, seconds <= 60 ? 30 : 0);
        if (seconds <= 600 || seconds > 660)
            assert_int_equal(member.lasting.fsync.slow, seconds <= 600 ? 30 : 0);
    }
}

static void test_a_restart_begins_the_counts_again(void **state) {
    AUTO(health_history_free) HealthHistory *history = health_history_new();
    review(history, 0, (Totals){.slow = 500, .leaders = 9, .term = 12});
    Period period =
        review(history, SECOND, (Totals){.slow = 3, .leaders = 1, .term = 12, .started = 60})
            .recent;
    assert_int_equal(period.restarts, 1);
    assert_int_equal(period.fsync.slow, 3);
    assert_int_equal(period.elections, 0);
}

static void test_a_term_that_rises_alone_is_no_election(void **state) {
    AUTO(health_history_free) HealthHistory *history = health_history_new();
    review(history, 0, (Totals){.leaders = 1, .term = 2});
    assert_int_equal(review(history, SECOND, (Totals){.leaders = 1, .term = 9}).recent.elections,
                     0);
    assert_int_equal(review(history, MINUTE, (Totals){.leaders = 2, .term = 10}).recent.elections,
                     1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_one_sweep_has_the_totals),
        cmocka_unit_test(test_a_watch_has_the_change_and_forgets_it),
        cmocka_unit_test(test_a_restart_begins_the_counts_again),
        cmocka_unit_test(test_a_term_that_rises_alone_is_no_election),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
