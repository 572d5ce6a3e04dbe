/* Properties of the flow tracker, on real handshakes with seeded damage. */
#include "tests/unit/traffic.h"

#include "matrix/observe/period.h"
#include "tests/unit/unit.h"

enum {
    ROUNDS = 150,
};

typedef struct Scenario {
    Cause cause;
    End closer;
    Handshake handshake;           /* none without a version */
    const char *question, *answer; /* in plain text, before it */
} Scenario;

#define PROXY_LINE "PROXY TCP4 192.0.2.9 192.0.2.2 40000 6443\r\n"
#define CONNECT "CONNECT server.test:443 HTTP/1.1\r\nProxy-Authorization: Basic c2VjcmV0\r\n\r\n"
#define TUNNEL CONNECT, "HTTP/1.1 200 OK\r\n\r\n"
#define REQUEST "GET / HTTP/1.1\r\n\r\n"

static const Scenario scenarios[] = {
    {CAUSE_NONE, END_CLIENT, {TLS1_3_VERSION}},
    {CAUSE_NONE, END_SERVER, {TLS1_3_VERSION}},
    {CAUSE_NONE, END_CLIENT, {TLS1_2_VERSION}},
    {CAUSE_NONE, END_SERVER, {TLS1_2_VERSION}, PROXY_LINE},
    {CAUSE_NONE, END_SERVER, {TLS1_3_VERSION}, TUNNEL},
    {CAUSE_NONE, END_SERVER, {TLS1_3_VERSION, .server_demands = true, .client_has_identity = true}},
    {CAUSE_NONE, END_CLIENT, {TLS1_2_VERSION, .server_demands = true, .client_has_identity = true}},
    {CAUSE_NONE, END_SERVER, {}, REQUEST, "HTTP/1.1 404 Not Found\r\n\r\n"},
    {CAUSE_HTTP_ERROR, END_SERVER, {}, REQUEST, "HTTP/1.1 503 Busy\r\n\r\n"},
    {CAUSE_PROXY_DENIED, END_SERVER, {}, CONNECT, "HTTP/1.1 403 Forbidden\r\n\r\n"},
    {CAUSE_CLIENT_ABORTED, END_CLIENT, {TLS1_3_VERSION, .client_verifies = true}},
    {CAUSE_CLIENT_ABORTED, END_CLIENT, {TLS1_2_VERSION, .client_verifies = true}, TUNNEL},
    {CAUSE_CLIENT_CERT_REJECTED, END_SERVER, {TLS1_3_VERSION, .server_demands = true}},
    {CAUSE_CLIENT_CERT_REJECTED, END_SERVER, {TLS1_2_VERSION, .server_demands = true}},
    {CAUSE_TLS_ALERT, END_SERVER, {TLS1_3_VERSION, .server_lacks_identity = true}},
};

static Conversation conversation_of(const Scenario *scenario) {
    Conversation conversation = {};
    if (scenario->question)
        say(&conversation, END_CLIENT, scenario->question, strlen(scenario->question));
    if (scenario->answer)
        say(&conversation, END_SERVER, scenario->answer, strlen(scenario->answer));
    if (scenario->handshake.version)
        shake_hands(&conversation, &scenario->handshake);
    return conversation;
}

/* Swaps neighbours of one direction, and doubles some, as several queues and interfaces do. */
static Segments jumble(Segments in, unsigned *seed) {
    Segments out = {};
    for (size_t i = 0; i < in.count; i++) {
        Segment *this = &in.items[i], *next = i + 1 < in.count ? this + 1 : this;
        if (this->size && next->size && !random_below(seed, 4)) {
            Segment first = *this;
            *this = *next;
            *next = first;
        }
        for (size_t copies = 1 + !random_below(seed, 4); copies--;)
            ARRAY_PUSH(&out, *this);
    }
    ARRAY_CLEAR(&in);
    return out;
}

static void any_segmentation_gives_the_same_verdict(void **state) {
    FOREACH_STATIC (scenario, scenarios) {
        AUTO_CLEAR(conversation_clear) Conversation conversation = conversation_of(scenario);
        for (unsigned round = 0, seed = 0; round < ROUNDS; seed = ++round) {
            Segments segments =
                segments_of(&conversation, scenario->closer, round ? &seed : nullptr);
            segments = round % 2 ? jumble(segments, &seed) : segments;
            AUTO_CLEAR(report_clear) Report report = analyze_segments(&segments, SIZE_MAX, 60);
            ARRAY_CLEAR(&segments);
            assert_int_equal(report.rows.count, 1);
            const Row *row = report.rows.items;
            if (row->verdict.cause != scenario->cause || row->verdict.status == STATUS_UNKNOWN ||
                row->connections != 1 || row->retransmits)
                fail_msg("scenario %td, round %u: %s", scenario - scenarios, round,
                         row->verdict.summary ? row->verdict.summary : "no cause");
        }
    }
}

/* Starts late, ends early, holds one direction, or misses packets here and there. */
static Segments thin_out(Segments in, unsigned *seed) {
    Segments out = {};
    size_t way = random_below(seed, 5), place = random_below(seed, in.count);
    size_t one_in = 2 + random_below(seed, 8);
    for (size_t i = 0; i < in.count; i++) {
        bool missed[] = {i<place, i> place, in.items[i].from == place % 2, i == place,
                         !random_below(seed, one_in)};
        if (!missed[way])
            ARRAY_PUSH(&out, in.items[i]);
    }
    ARRAY_CLEAR(&in);
    return out;
}

static void a_poor_capture_invents_no_cause(void **state) {
    FOREACH_STATIC (scenario, scenarios) {
        AUTO_CLEAR(conversation_clear) Conversation conversation = conversation_of(scenario);
        for (unsigned round = 0, seed = 0; round < 4 * ROUNDS; seed = ++round) {
            Segments segments = thin_out(
                segments_of(&conversation, scenario->closer, round % 2 ? &seed : nullptr), &seed);
            size_t snap = round % 3 ? SIZE_MAX : 30 + random_below(&seed, 200);
            /* Silence in a capture that goes on is a stall, so its end must be there for that. */
            bool closes = false;
            FOREACH (segment, &segments)
                closes |= segment->flags & TH_FIN;
            AUTO_CLEAR(report_clear) Report report = analyze_segments(&segments, snap, 60 * closes);
            ARRAY_CLEAR(&segments);
            FOREACH (row, &report.rows) {
                Cause cause = row->verdict.cause;
                bool wider =
                    scenario->cause == CAUSE_CLIENT_CERT_REJECTED && cause == CAUSE_TLS_ALERT;
                if (cause && cause != scenario->cause && !wider)
                    fail_msg("scenario %td, round %u: %s", scenario - scenarios, round,
                             row->verdict.summary);
            }
        }
    }
}

/* All that is not a PROXY header or TLS is private, and so is what follows the handshake. */
static void only_handshakes_may_be_written(void **state) {
    FOREACH_STATIC (scenario, scenarios) {
        AUTO_CLEAR(conversation_clear) Conversation conversation = conversation_of(scenario);
        const Buffer *last = &conversation.items[conversation.count - 1].bytes;
        for (unsigned round = 0, seed = 0; round < ROUNDS / 5; seed = ++round) {
            Segments segments =
                segments_of(&conversation, scenario->closer, round ? &seed : nullptr);
            AUTO(tracker_free) Tracker *tracker = tracker_new(nullptr, nullptr);
            AUTO_CLEAR(buffer_clear) Buffer kept = {};
            FOREACH (segment, &segments) {
                size_t size = feed(tracker, segment, 1, SIZE_MAX);
                buffer_add(&kept, size ? segment->payload : "", size);
            }
            ARRAY_CLEAR(&segments);
            assert_null(memmem(kept.data, kept.size, "HTTP", 4));
            assert_null(memmem(kept.data, kept.size, "c2VjcmV0", 8));
            assert_int_equal(!memmem(kept.data, kept.size, "server.test", 11),
                             !scenario->handshake.version);
            if (!scenario->cause)
                assert_null(memmem(kept.data, kept.size, last->data + last->size - 12, 12));
        }
    }
}

static void a_flood_of_syns_evicts_only_itself(void **state) {
    AUTO_CLEAR(conversation_clear) Conversation conversation = conversation_of(&scenarios[10]);
    Segments real = segments_of(&conversation, END_CLIENT, nullptr);
    AUTO_CLEAR(grouping_clear) Grouping grouping = {};
    grouping_open(&grouping);
    for (size_t i = 0; i < real.count; i++) {
        feed(grouping.tracker, &real.items[i], 1, SIZE_MAX);
        for (uint32_t client = 2; i == 3 && client < 2 * MOST_FLOWS + 1; client++)
            feed(grouping.tracker, &real.items[0], client, SIZE_MAX);
    }
    ARRAY_CLEAR(&real);
    assert_int_equal(tracker_counts(grouping.tracker)->evicted, MOST_FLOWS);
    AUTO_CLEAR(report_clear) Report report = report_of(&grouping);
    uint64_t connections = 0;
    FOREACH (row, &report.rows)
        connections += row->connections;
    assert_int_equal(connections, 2 * MOST_FLOWS);
    assert_in_range(report.rows.count, 2, 40);
    assert_int_equal(report.rows.items[0].verdict.cause, CAUSE_CLIENT_ABORTED);
}

static void timers_have_a_period_and_people_have_none(void **state) {
    unsigned mistaken = 0;
    for (unsigned round = 0, seed = 0; round < 1000; seed = ++round) {
        usec_t steady[PERIOD_SAMPLE], random[PERIOD_SAMPLE];
        size_t checkers = 1 + round % 3, count = 12 + random_below(&seed, PERIOD_SAMPLE - 12);
        for (size_t i = 0; i < count; i++) {
            size_t phase = i % checkers * 700, jitter = random_below(&seed, 50);
            steady[i] = (usec_t)(i / checkers * 10000 + phase + jitter) * MILLISECOND;
            random[i] = (usec_t)random_below(&seed, 100000) * MILLISECOND;
        }
        assert_in_range(steady_period(steady, count), 9900 * MILLISECOND, 10100 * MILLISECOND);
        mistaken += steady_period(random, count) != 0;
    }
    assert_in_range(mistaken, 0, 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_segmentation_gives_the_same_verdict),
        cmocka_unit_test(a_poor_capture_invents_no_cause),
        cmocka_unit_test(only_handshakes_may_be_written),
        cmocka_unit_test(a_flood_of_syns_evicts_only_itself),
        cmocka_unit_test(timers_have_a_period_and_people_have_none),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
