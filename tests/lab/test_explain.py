"""What `whyconn explain` concludes from whole logs."""

import json
import random

import pytest

from harness import whyconn
from harness.logs import bare_connect, explain, journal, klog, refused, request, symptoms, zap

NO_PIDS = ("Failed to start ContainerManager failed to initialize top level QOS containers: failed "
           "to update top level Burstable QOS cgroup : failed to set supported cgroup subsystems "
           "for cgroup [kubepods burstable]: failed to find subsystem mount for required "
           "subsystem: pids")


@pytest.fixture
def host(empty_lab):
    return empty_lab.host("laptop")


def checks(moments, client="192.0.2.77"):
    ports = random.Random(1)
    return [bare_connect(f"{client}:{ports.randrange(1024, 65536)}", moment)
            for moment in sorted(moments)]


def beats(period, count, phase=0, jitter=0.004):
    wobble = random.Random(phase)
    return [phase + beat * period + wobble.uniform(0, jitter) for beat in range(count)]


def test_balancer_checks_beside_a_scheduler_that_was_refused(host):
    apiserver = checks(beats(10, 30)) + checks(beats(10, 30, phase=3.3), "192.0.2.78")
    scheduler = [klog("Failed to list *v1.Node: Get https://127.0.0.1:6443/api/v1/nodes: dial tcp "
                      "127.0.0.1:6443: getsockopt: connection refused", n) for n in range(7)]
    host.write("/run/kube-apiserver.log", "\n".join(apiserver))
    host.write("/run/kube-scheduler.log", "\n".join(scheduler))
    report = whyconn.report(host, "explain", "/run/kube-apiserver.log", "/run/kube-scheduler.log")

    assert report.causes == ["not-listening", "health-check-noise"], report
    assert report["findings"][0]["summary"] == \
        "Nothing listened on 127.0.0.1:6443 when kube-scheduler dialled it"
    assert report.path(address="127.0.0.1:6443")["connections"] == 7
    for checker in "192.0.2.77", "192.0.2.78":
        row = report.path(**{"from": checker})
        assert (row["status"], row["connections"], row["target"]) == ("ok", 30, "kube-apiserver")
        assert row["period_ms"] == pytest.approx(10000, abs=10)


@pytest.mark.parametrize("moments, period", [
    (beats(30, 6), 30),
    (beats(2, 1000), 2),
    (beats(5, 40) + beats(5, 40, 0.7) + beats(5, 40, 3.1) + beats(5, 40, 3.15), 5),
    (beats(2, 100) + beats(5, 40, 0.6), 10),
    (beats(5, 30) + beats(5, 30, 1001.5), 5),
    (beats(5, 60) + [1.2, 77.7], 5),
], ids=["few", "many", "interleaved", "two periods", "restart", "strays"])
def test_steady_connects_are_harmless(host, moments, period):
    report = explain(host, checks(moments))
    report.expect("health-check-noise", status="ok", confidence="likely")
    assert report.path()["period_ms"] == pytest.approx(period * 1000, rel=0.01)


@pytest.mark.parametrize("moments", [
    beats(10, 3),
    [2 ** n for n in range(10)],
    [n / 1000 for n in range(5000)],
    beats(5, 300) + [600 + n / 50 for n in range(400)],
], ids=["too few", "backing off", "flood", "a storm among checks"])
def test_other_connects_are_not_called_harmless(host, moments):
    explain(host, checks(moments)).expect("unknown", "no steady period", status="unknown")


@pytest.mark.parametrize("whole_seconds", [False, True])
def test_random_connects_never_pass_for_checks(host, whole_seconds):
    chance, lines = random.Random(5), []
    for client in range(1, 200):
        count, gap = chance.choice([5, 8, 20, 100, 600]), chance.choice([0.05, 0.5, 2, 30])
        for moment in sorted(chance.uniform(0, count * gap) for _ in range(count)):
            line = bare_connect(f"198.18.0.{client}:4000", moment)
            lines.append(journal(line.partition("] ")[2], moment) if whole_seconds else line)
    report = explain(host, lines)
    assert len(report.paths(symptom="bare-connect")) == len(report["paths"]) == 199


def test_a_client_that_sent_a_server_name_is_no_health_check(host):
    lines = [zap("rejected connection", moment, remote_addr="192.0.2.9:4000", server_name="etcd-1",
                 error="EOF") for moment in beats(5, 30)]
    explain(host, lines).expect("client-aborted", "192.0.2.9")


def lost_lease(start):
    lines = [klog("Failed to update lock: etcdserver: request timed out", start),
             klog("error retrieving resource lock: etcdserver: leader changed", start + 2),
             klog(request("192.0.2.2:6443", "context deadline exceeded"), start + 9),
             klog("failed to renew lease kube-system/kube-scheduler: timed out waiting for the "
                  "condition", start + 10, "I"),
             klog("leaderelection lost", start + 10, "F")]
    return [f"[pod/kube-scheduler-cp-1/kube-scheduler] {line}" for line in lines]


def test_lost_leases_fold_under_etcd_and_are_not_blamed_on_the_network(host):
    lines = [line for start in range(0, 3000, 500) for line in lost_lease(start)]
    report = explain(host, lines)
    report.expect("etcd-leader-unstable", "6 separate changes", "whyconn --watch")
    assert sorted(symptoms(report)[0][1:]) == ["deadline", "etcd-timeout", "lease-lost"]
    assert {row["cause"] for row in report["paths"][1:]} == {"unknown"}

    disk = [zap("slow fdatasync", start - 1, took="6.2s") for start in range(0, 3000, 500)]
    explain(host, lines + disk).expect("etcd-slow-disk", "6.2s")


def test_the_table_gives_times_and_symptoms_where_it_has_no_cause(host):
    shown = whyconn.run(host, "explain", input="\n".join(lost_lease(0))).stdout
    assert "Mar 09 14:05:10  Mar 09 14:05:10  lease-lost" in shown
    assert "could not renew its leader lease" in shown


def test_one_election_is_not_instability(host):
    assert explain(host, lost_lease(0) * 20).causes == ["unknown"]


def test_one_slow_sync_does_not_explain_a_day_of_timeouts(host):
    lines = [zap("failed", n * 600, error="etcdserver: request timed out") for n in range(100)]
    report = explain(host, lines + [zap("slow fdatasync", 3000)])
    assert symptoms(report) == [["etcd-timeout"], ["etcd-slow-sync"]]


def kubelet_run(start, endpoint="192.0.2.2:6443"):
    lines = [journal(klog(refused(endpoint), start + n / 10), start) for n in range(30)]
    return [*lines, journal(klog(NO_PIDS, start + 4, "F", "kubelet.go:1380"), start + 4)]


def test_the_kubelets_fatal_line_comes_first_and_explains_its_refusals(host):
    other = [journal(klog(request("203.0.113.9:443", "EOF"), 1), 1)] * 500
    report = explain(host, other + kubelet_run(0) + kubelet_run(15) + kubelet_run(30)[:9])
    assert symptoms(report) == [["kubelet-exited", "refused"], ["closed"]]
    first = report["findings"][0]
    assert (first["cause"], first["confidence"], report.returncode) == ("kubelet-down", "likely", 1)
    assert first["summary"].endswith("required subsystem: pids")
    assert first["unchecked"] == ["whether 192.0.2.2:6443 is this node's own"]
    assert report.path(symptom="refused")["connections"] == 69


def test_an_old_fatal_line_does_not_explain_later_refusals(host):
    later = [journal(klog(refused("192.0.2.2:6443"), n), n) for n in range(5000, 5100)]
    report = explain(host, kubelet_run(0) + later)
    assert symptoms(report) == [["refused"], ["kubelet-exited"]]
    assert "ran again later" in report["findings"][1]["evidence"][-1]


def test_one_hosts_kubelet_does_not_explain_anothers_refusals(host):
    worker = [journal(klog(refused("192.0.2.3:6443")), host="worker-1")]
    report = explain(host, kubelet_run(0) + worker)
    assert symptoms(report) == [["kubelet-exited", "refused"], ["refused"]]
    assert report.path(address="192.0.2.3:6443")["from"] == "kubelet on worker-1"


def test_an_exit_on_a_connection_error_is_that_error(host):
    line = klog("failed to run Kubelet: " + refused("192.0.2.2:6443"), level="F")
    explain(host, [line]).expect("unknown", "Nothing listened", "exited on it")


def test_an_exit_after_waiting_folds_under_what_did_not_answer(host):
    report = explain(host, [
        klog('Err: desc = "transport: Error while dialing: dial tcp 127.0.0.1:2379: connect: '
             'connection refused"', level="W"),
        klog("Error creating leases: context deadline exceeded", 20, "F")])
    assert symptoms(report) == [["refused-locally", "gave-up"]]


@pytest.mark.parametrize("lines, notice", [
    ([], "no connection error: the log is empty"),
    ([klog("Starting kubelet", level="I")] * 3, "no connection error in 3 lines"),
    ([klog("invalid flag", level="F")], "no connection error in 1 line"),
])
def test_a_log_without_connection_errors_says_so(host, lines, notice):
    report = explain(host, lines)
    assert (report.returncode, report["notices"]) == (0, [notice])
    assert notice in whyconn.run(host, "explain", input="\n".join(lines)).stdout


def test_secrets_stay_out_of_the_report(host):
    secrets = ["hunter2", "s3cr3tquery", "abcdefgh12345678", "0123456789abcdef", "eyJhbGciOiJSUzI1"]
    line = ('token abcdef.0123456789abcdef eyJhbGciOiJSUzI1.e30.c2ln "Authorization: Bearer '
            'abcdefgh12345678" Get "https://me:hunter2@api.test/x?sig=s3cr3tquery": EOF')
    report = explain(host, [klog(line), klog(line.replace("EOF", "bad"), level="F")])
    assert report.path(symptom="closed")["address"] == "api.test"
    assert not [secret for secret in secrets if secret in json.dumps(report)], report


def test_a_logs_text_is_escaped_and_quoted(host):
    lines = ["\x1b[2J dial unix /run/$(reboot);x.sock: connect: connection refused",
             "dial tcp `reboot`:443: i/o timeout", "dial tcp [2001:db8::1]:443: i/o timeout"]
    shown = whyconn.run(host, "explain", input="\n".join(lines)).stdout
    assert "\x1b" not in shown and r"\x1b[2J" in shown
    for command in ["src '/run/$(reboot);x.sock'", "probe tcp://ADDRESS:443",
                    "probe 'tcp://[2001:db8::1]:443'"]:
        assert command + "\n" in shown
