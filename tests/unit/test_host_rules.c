/* Host rules on written-down evidence, for what a lab cannot do without a machine-wide setting. */
#include "prober/diagnose/judge.h"
#include "prober/host/meter.h"

#include "tests/unit/unit.h"

enum {
    CONNECTS = 6,
    LIMIT = 262144,
};

/* Connects of 0.2 ms, 80 ms apart, beside other traffic that moves the counter steadily. */
static Rise measure(unsigned own_rise, unsigned others_per_second) {
    Meter meter = {};
    Windows windows = {};
    uint64_t own = 0;
    for (usec_t now = 0; windows.count < CONNECTS; now += 80 * MILLISECOND) {
        meter_note(&meter, own + (uint64_t)(now * others_per_second / SECOND), now, nullptr);
        own += own_rise;
        now += 200;
        meter_note(&meter, own + (uint64_t)(now * others_per_second / SECOND), now, &windows);
    }
    return meter_rise(&meter, &windows);
}

static void other_traffic_is_no_evidence_at_any_pace(void **state) {
    for (unsigned pace = 0; pace < 1000000; pace += pace / 16 + 1) {
        Rise rise = measure(0, pace);
        assert_false(rise_is_ours(&rise));
    }
    Rise rise = measure(1, 300);
    assert_true(rise_is_ours(&rise));
}

static Verdict judge_timeout(ConntrackFacts conntrack) {
    AUTO(path_free) Path *path = path_new(KIND_CUSTOM, SERVICE_OTHER,
                                          url_make(SCHEME_TCP, "198.51.100.2", 6443, ""), "test");
    AUTO_CLEAR(evidence_clear) Evidence evidence = {.host = NEW(HostFacts)};
    assert_true(url_literal(&path->url, &evidence.peer));
    *evidence.host = (HostFacts){.destination = evidence.peer, .conntrack = conntrack};
    *ARRAY_ADD(&evidence.attempts) = (Attempt){.peer = evidence.peer,
                                               .stage = STAGE_TCP,
                                               .ending = ENDING_TIMEOUT,
                                               .times[STAGE_TCP] = 3500 * MILLISECOND};
    return judge(path, &evidence, nullptr);
}

static void a_full_table_is_blamed_only_for_its_own_drops(void **state) {
    static const struct {
        uint64_t count;
        unsigned own_rise, others_per_second;
        Tracking tracking;
        bool blamed;
        Confidence confidence;
    } cases[] = {
        {LIMIT, 1, 0, TRACKING_NO_ENTRY, true, PROVEN},
        {LIMIT - 3, 1, 200, TRACKING_UNKNOWN, true, PROVEN},
        {LIMIT, 1, 50000, TRACKING_NO_ENTRY, true, LIKELY},
        {LIMIT, 0, 50000, TRACKING_UNTRANSLATED, false},
        {LIMIT, 0, 50000, TRACKING_UNKNOWN, false},
        {LIMIT, 0, 0, TRACKING_NO_ENTRY, false},
        {LIMIT / 2, 1, 0, TRACKING_NO_ENTRY, false},
    };
    FOREACH_STATIC (example, cases) {
        AUTO_CLEAR(verdict_clear) Verdict verdict = judge_timeout(
            (ConntrackFacts){.tracking = example->tracking,
                             .count = example->count,
                             .limit = LIMIT,
                             .drops = measure(example->own_rise, example->others_per_second)});
        assert_int_equal(verdict.status, STATUS_FAILED);
        assert_int_equal(verdict.cause == CAUSE_CONNTRACK_FULL, example->blamed);
        if (!example->blamed)
            continue;
        assert_int_equal(verdict.confidence, example->confidence);
        assert_contains(verdict.next.items[0], "nf_conntrack_max=524288");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_traffic_is_no_evidence_at_any_pace),
        cmocka_unit_test(a_full_table_is_blamed_only_for_its_own_drops),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
