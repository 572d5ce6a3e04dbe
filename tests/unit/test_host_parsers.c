/* The kernel's text files, answers to solicitations, and the kubelet's log. */
#include "prober/host/conntrack.h"
#include "prober/host/counters.h"
#include "prober/host/kubelet_log.h"
#include "prober/host/solicit.h"

#include "tests/unit/unit.h"

static uint64_t counter(const char *text, const char *name) {
    uint64_t value;
    assert_int_equal(counter_parse(text, name, &value), 0);
    return value;
}

static void counters_are_found_by_their_whole_name(void **state) {
    const char *columns = "Icmp: InMsgs\nIcmp: 9\nIcmpMsg: InType3\nIcmpMsg: 4\n"
                          "Tcp: MaxConn OutSegsLost OutSegs\nTcp: -1 5 18446744073709551615\n";
    assert_int_equal(counter(columns, "IcmpMsgInType3"), 4);
    assert_int_equal(counter(columns, "TcpOutSegs"), UINT64_MAX);
    assert_int_equal(counter("Ip6OutDiscardsX \t1\nIp6OutDiscards  \t2\n", "Ip6OutDiscards"), 2);
    uint64_t value;
    assert_int_equal(counter_parse(columns, "TcpOut", &value), -ENOENT);
    assert_int_equal(counter_parse("Tcp: InSegs OutSegs\nTcp: 1", "TcpOutSegs", &value), -ENOENT);
    assert_int_equal(counter_read("TcpExtIPReversePathFilter", &value), 0);
}

static void conntrack_drops_are_summed_over_processors(void **state) {
    uint64_t drops;
    assert_int_equal(conntrack_parse_drops("entries  insert_failed drop early_drop\n"
                                           "00040000  00000001 000000ff 00000007\n"
                                           "00040000  00000001 00000001 00000007\n",
                                           &drops),
                     0);
    assert_int_equal(drops, 256);
    assert_int_equal(conntrack_parse_drops("entries early_drop\n1 2\n", &drops), -ENOENT);
}

static void process_names_may_hold_anything(void **state) {
    Process process;
    assert_int_equal(process_parse("812 (a) Z (b) T 1 812", &process), 0);
    assert_string_equal(process_text(&process).text, "a) Z (b (pid 812)");
    assert_int_equal(process.state, 'T');
    assert_int_equal(process_parse("9 (kubelet) Z 1", &process), -ESRCH);
    assert_int_equal(process_parse("7 (kube-controller) S 1", &process), 0);
    assert_true(process_is(&process, "kube-controller-manager"));
    assert_false(process_is(&process, "kube"));
}

static void only_answers_are_claims(void **state) {
    uint8_t arp[] = {0,   1, 8, 0, 6, 4, 0, 2, 2, 0, 0,   0, 0, 7,
                     192, 0, 2, 7, 2, 0, 0, 0, 0, 2, 192, 0, 2, 2};
    Address address;
    Mac mac;
    assert_true(solicit_parse_answer(AF_INET, arp, sizeof arp, &address, &mac));
    assert_string_equal(address_text(&address).text, "192.0.2.7");
    assert_int_equal(mac.bytes[5], 7);
    assert_false(solicit_parse_answer(AF_INET, arp, sizeof arp - 1, &address, &mac));
    arp[sizeof arp - 1] = 7;
    assert_false(solicit_parse_answer(AF_INET, arp, sizeof arp, &address, &mac));

    uint8_t advert[40] = {136,      [4] = 0x60, [8] = 0x20, 0x01,     0x0d, 0xb8,
                          [23] = 7, 14,         1,          [32] = 2, 1,    [39] = 9};
    assert_true(solicit_parse_answer(AF_INET6, advert, sizeof advert, &address, &mac));
    assert_string_equal(address_text(&address).text, "2001:db8::7");
    assert_int_equal(mac.bytes[5], 9);
    advert[25] = 0;
    assert_false(solicit_parse_answer(AF_INET6, advert, sizeof advert, &address, &mac));
}

static void the_fatal_line_is_the_last_of_the_last_run(void **state) {
    static const struct {
        const char *log;
        bool shared;
        const char *fatal;
    } logs[] = {
        {"F0104 1 a.go:1] first\r\nF0104 2 a.go:1] second\r\ngoroutine 1\r\n", false,
         "F0104 2 a.go:1] second"},
        {"E0104 1 run.go:72] \"command failed\" err=\"swap is on\"\nFailed with result "
         "'exit-code'.",
         false, "E0104 1 run.go:72] \"command failed\" err=\"swap is on\""},
        {"F0104 1 a.go:1] old\nI0105 1 server.go:529] \"Kubelet version\"\n", false, nullptr},
        {"E0104 1 reflector.go:1] connection refused\n", false, nullptr},
        {"Jan  4 12:00:03 n kubelet[8]: panic: nil map\nJan  4 12:00:04 n etcd: panic: other\n",
         true, "panic: nil map"},
        {"Jan  4 12:00:03 n sshd[9]: user kubelet: F0104 1 a.go:1] forged\n", true, nullptr},
        {"", false, nullptr},
    };
    FOREACH_STATIC (example, logs) {
        AUTO_FREE char *fatal = kubelet_log_scan(example->log, example->shared);
        if (!text_equal(fatal, example->fatal))
            fail_msg("%s gave %s", example->log, fatal ? fatal : "nothing");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counters_are_found_by_their_whole_name),
        cmocka_unit_test(conntrack_drops_are_summed_over_processors),
        cmocka_unit_test(process_names_may_hold_anything),
        cmocka_unit_test(only_answers_are_claims),
        cmocka_unit_test(the_fatal_line_is_the_last_of_the_last_run),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
