/* Each wording that logs use, with the symptom and the peer that it must give. */
#include "matrix/logs/targets.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "matrix/logs/match.h"
#include "matrix/logs/patterns.h"

#define GET "Get \"https://api.test:6443/api/v1/nodes?limit=500\": "
#define DIAL GET "dial tcp 192.0.2.1:6443: "
#define X509 GET "tls: failed to verify certificate: x509: "
#define FROM "http: TLS handshake error from 192.0.2.9:50000: "
#define GRPC "grpc: addrConn.createTransport failed to connect to "
#define NAME "api.test:6443"
#define ADDRESS "192.0.2.1:6443"
#define CLIENT "192.0.2.9"

static const struct Case {
    const char *line, *symptom, *peer;
} cases[] = {
    {DIAL "connect: connection refused", "refused", ADDRESS},
    {DIAL "getsockopt: connection refused", "refused", ADDRESS},
    {"dial tcp6 [2001:db8::1]:443: connect: connection refused", "refused", "[2001:db8::1]:443"},
    {"dial tcp x.x.x.x:6443: connect: connection refused", "refused", "x.x.x.x:6443"},
    {"dial tcp <master ip>:6443: i/o timeout", "connect-timeout", "<master ip>:6443"},
    {"dial tcp 192.0.2.2:0->192.0.2.1:6443: i/o timeout", "connect-timeout", ADDRESS},
    {"The connection to the server " NAME " was refused - did you specify the right host or port?",
     "kubectl-refused", NAME},
    {"dial unix /run/cri.sock: connect: no such file or directory", "refused-locally",
     "/run/cri.sock"},
    {DIAL "i/o timeout (Client.Timeout exceeded while awaiting headers)", "connect-timeout",
     ADDRESS},
    {DIAL "connect: no route to host", "no-route-to-host", ADDRESS},
    {DIAL "connect: network is unreachable", "network-unreachable", ADDRESS},
    {DIAL "connect: operation not permitted", "connect-forbidden", ADDRESS},
    {DIAL "connect: cannot assign requested address", "no-local-address", ADDRESS},
    {DIAL "socket: too many open files", "no-descriptor", ADDRESS},
    {GET "proxyconnect tcp: dial tcp 192.0.2.8:3128: connect: connection refused", "proxy-failed",
     "192.0.2.8:3128"},
    {GET "proxyconnect tcp: dial tcp: lookup proxy.test: no such host", "proxy-failed",
     "proxy.test"},
    {GET "proxyconnect tcp: EOF", "proxy-failed"},
    {GET "dial tcp: lookup api.test on 192.0.2.53:53: no such host", "no-such-host", NAME},
    {GET "dial tcp: lookup api.test on 192.0.2.53:53: server misbehaving", "lookup-failed", NAME},
    {GET "dial tcp: lookup api.test on [::1]:53: read udp [::1]:9->[::1]:53: read: connection "
         "refused",
     "lookup-failed", NAME},
    {"[ERROR] plugin/errors: 2 a.test. A: read udp 192.0.2.2:9->192.0.2.53:53: i/o timeout",
     "datagram-failed", "192.0.2.53:53"},

    {X509 "certificate has expired or is not yet valid: current time T is after U",
     "certificate-expired", NAME},
    {X509 "certificate has expired or is not yet valid: current time T is before U",
     "certificate-early", NAME},
    {X509 "certificate has expired or is not yet valid", "certificate-dates", NAME},
    {X509 "certificate is valid for a.test, not api.test", "certificate-name", NAME},
    {X509 "certificate signed by unknown authority", "certificate-untrusted", NAME},
    {X509 "certificate signed by unknown authority (possibly because of \"crypto/rsa: verification "
          "error\" while trying to verify candidate authority certificate \"kubernetes\")",
     "ca-replaced", NAME},
    {X509 "certificate signed by unknown authority (possibly because of \"x509: cannot verify "
          "signature: insecure algorithm SHA1-RSA\")",
     "certificate-untrusted", NAME},
    {GET "remote error: tls: internal error", "tls-alert", NAME},
    {GET "http: server gave HTTP response to HTTPS client", "not-tls", NAME},
    {GET "net/http: TLS handshake timeout", "handshake-timeout", NAME},
    {GRPC "{https://etcd.test:2379 0 <nil>}. Err: remote error: tls: bad certificate",
     "own-certificate-rejected", "etcd.test:2379"},
    {GRPC
     "{Addr: \"192.0.2.1:2379\", ServerName: \"x\"}. Err: authentication handshake failed: EOF",
     "closed", "192.0.2.1:2379"},

    {"Get https://api.test: EOF", "closed", "api.test"},
    {"err=\"Put \\\"https://api.test:6443/x\\\": context deadline exceeded\"", "deadline", NAME},
    {GET "net/http: request canceled while waiting for connection (Client.Timeout exceeded)",
     "deadline", NAME},
    {"read tcp 192.0.2.2:9-\\u003e192.0.2.1:6443: read: connection reset by peer", "closed",
     ADDRESS},
    {"read tcp 192.0.2.2:9->192.0.2.1:6443: i/o timeout", "went-silent", ADDRESS},
    {GET "http2: client connection lost", "went-silent", NAME},
    {"failed to list *v1.Node: Unauthorized", "unauthorized"},
    {"[dial tcp 192.0.2.7:1: i/o timeout, " DIAL "connect: connection refused]", "refused",
     ADDRESS},

    {FROM "EOF", "bare-connect", CLIENT},
    {"TLS handshake error from [2001:db8::9]:50000: EOF", "bare-connect", "2001:db8::9"},
    {"TLS handshake error from xx.xx.xx.xx:xxxxx: EOF", "bare-connect", "xx.xx.xx.xx"},
    {FROM "read tcp 192.0.2.1:6443->192.0.2.9:50000: read: connection reset by peer",
     "bare-connect", CLIENT},
    {FROM "read tcp 192.0.2.1:6443->192.0.2.9:50000: i/o timeout", "handshake-failed", CLIENT},
    {FROM "remote error: tls: bad certificate", "client-aborted", CLIENT},
    {FROM "tls: first record does not look like a TLS handshake", "client-not-tls", CLIENT},
    {FROM "no serving certificate available for the kubelet", "no-serving-certificate", CLIENT},
    {"embed: rejected connection from \"192.0.2.9:1\" (error \"EOF\", ServerName \"\")",
     "bare-connect", CLIENT},
    {"{\"msg\":\"rejected connection on client endpoint\",\"remote-addr\":\"192.0.2.9:1\","
     "\"server-name\":\"\",\"error\":\"tls: client didn't provide a certificate\"}",
     "client-certificate-rejected", CLIENT},
    {"\"Unable to authenticate the request\" err=\"[x509: certificate has expired or is not yet "
     "valid: current time T is after U]\"",
     "client-certificate-expired"},

    {"etcdserver: mvcc: database space exceeded", "etcd-alarm"},
    {"W | wal: sync duration of 1.2s, expected less than 1s", "etcd-slow-sync"},
    {"raft.node: 1a lost leader 2b at term 7", "etcd-election"},
    {"etcdserver: request timed out, possibly due to connection lost", "etcd-timeout"},
    {"E0309 14:05:00.000000 1 run.go:72] \"command failed\" err=\"bad flag\"", "exited"},
    {"{\"level\":\"fatal\",\"msg\":\"discovery failed\"}", "exited"},
    {"F0309 14:05:00.000000 1 server.go:1] leaderelection lost", "lease-lost"},

    /* None of these is a connection error. */
    {"see https://docs.test/page: unexpected EOF"},
    {"open /etc/kubernetes/admin.conf: permission denied"},
    {"failed to sync the cache: context deadline exceeded"},
    {"yaml: line 3: EOF"},
    {"raft.node: 1a elected leader 2b at term 2"},
    {"\"Unable to authenticate the request\" err=\"invalid bearer token\""},
    {"I0309 14:05:00.000000 1 a.go:1] output was: F0309 14:04:00.000000 1 b.go:1] bad flag"},
    {"E0309 14:05:00.000000 1 mount.go:1] mount command failed: exit status 32"},
    {""},
};

static void test_wordings(void **state) {
    AUTO_FREE Phrases *phrases = NEW(Phrases);
    match_prepare(phrases);
    FOREACH_STATIC (wanted, cases) {
        Match match;
        bool found = line_match(phrases, wanted->line, strlen(wanted->line), &match);
        const char *symptom = found ? symptom_info(match.symptom)->code : nullptr;
        AUTO_FREE char *peer = found ? span_copy(match.peer) : nullptr;
        if (!text_equal(symptom, wanted->symptom) || !text_equal(peer, wanted->peer))
            fail_msg("%s: gave %s with %s", wanted->line, symptom ? symptom : "nothing",
                     peer ? peer : "no peer");
    }
}

static void test_a_servers_complaint_never_names_a_server(void **state) {
    for (size_t i = 0; i < pattern_count; i++)
        assert_int_equal(symptom_info(patterns[i].symptom)->side == SIDE_SERVER,
                         patterns[i].settings == IN_SERVER);
}

static void test_redacted_peers_have_no_url(void **state) {
    static const char *const redacted[] = {
        "x.x.x.x:6443",   "10.0.xx.xx:6443", "192.0.2.xxx:6443", "*.*.*.*:6443",
        "<ip>:6443",      "[REDACTED]:6443", "MASTER_IP:6443",   "IPaddress:6443",
        "a.b.c.d:6443",   "10.0.1.a:6443",   "ip-10-0-x-x:6443", "api.redacted.test:6443",
        "192.0.2.1:xxxx", "${HOST}:6443",    "192.0.2.:6443",    "/run/cri.sock",
    };
    static const char *const real[] = {"192.0.2.1:6443", "[2001:DB8::1]:443",
                                       "ip-10-0-1-2.test:443", "etcd-0.etcd.test:2379"};
    AUTO_CLEAR(url_clear) Url url = {};
    FOREACH_STATIC (peer, redacted)
        if (peer_url(*peer, SCHEME_TCP, &url) == 0)
            fail_msg("%s passed for an address", *peer);
    FOREACH_STATIC (peer, real) {
        assert_int_equal(peer_url(*peer, SCHEME_TCP, &url), 0);
        url_clear(&url);
    }
}

/* Only a plan is made, so nothing is sent. */
static void test_metadata_services_stay_out_of_a_plan(void **state) {
    static const char *const peers[] = {"169.254.0.1:80", "[fe80::1]:80", "metadata.test:80",
                                        "192.0.2.1:80"};
    int fd = memfd_create("log", MFD_CLOEXEC);
    FOREACH_STATIC (peer, peers)
        dprintf(fd, "Get \"http://%s/\": context deadline exceeded\n", *peer);
    lseek(fd, 0, SEEK_SET);
    AUTO_CLEAR(digest_clear) Digest digest = {};
    assert_int_equal(digest_read(&digest, fd, "log", nullptr), 0);

    const TargetOptions options = {};
    AUTO_CLEAR(plan_clear) Plan plan = {};
    AUTO(targets_free) Targets *targets = nullptr;
    assert_int_equal(targets_open(&options, &plan, &targets, nullptr), 0);
    digest_plan(&digest, targets, &plan);
    assert_int_equal(plan.paths.count, 1);
    assert_string_equal(plan.paths.items[0]->url.host, "192.0.2.1");
    assert_int_equal(plan.notices.count, 3);
    FOREACH (notice, &plan.notices)
        assert_contains(*notice, "metadata service");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_wordings),
        cmocka_unit_test(test_a_servers_complaint_never_names_a_server),
        cmocka_unit_test(test_redacted_peers_have_no_url),
        cmocka_unit_test(test_metadata_services_stay_out_of_a_plan),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
