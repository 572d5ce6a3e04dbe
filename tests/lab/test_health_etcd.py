"""Three real etcd members: which one is at fault, and why."""

import json
import signal
import time

import pytest

from harness import static_pods, whyconn
from harness.etcd import CLIENT_OPTIONS, EtcdCluster
from harness.hosts import wait_until
from harness.watching import Watcher

PATIENT = ["--timeout", "4s"]


@pytest.fixture
def etcd(empty_lab):
    return EtcdCluster(empty_lab).start()


def sweep_until(member, wanted, *arguments):
    """etcd takes some seconds to notice a fault. No sweep on the way may blame a disk."""
    def attempt():
        report = whyconn.sweep(member.host, *arguments)
        assert "etcd-slow-disk" not in report.causes, report
        reports.append(report)
        return wanted(report) and report
    reports = []
    try:
        return wait_until(attempt, "the fault to show", 90, 0.5)
    except TimeoutError:
        pytest.fail(repr(reports[-1]))


def finding(report, cause):
    found = [each for each in report["findings"] if each["cause"] == cause]
    assert len(found) == 1, report
    return found[0]


def members(report):
    return {row["etcd"]["name"]: row["etcd"] for row in report["paths"] if "etcd" in row}


@pytest.mark.parametrize("stacked", [False, True], ids=["listed", "stacked"])
def test_a_healthy_cluster_raises_no_alarm_and_logs_nothing(etcd, stacked):
    first = etcd.members[0]
    if stacked:
        first.stack()
    first.write(20)
    leader = etcd.leader()
    index = leader.status()["raftIndex"]
    logged = [len(member.text()) for member in etcd.members]
    report = whyconn.sweep(first.host)

    report.expect_healthy()
    assert sorted(members(report)) == ["cp-1", "cp-2", "cp-3"]
    for figures in members(report).values():
        assert figures["leader"] == leader.host.name and figures["term"] >= 2
        assert figures["quota_bytes"] == 2 << 30 > figures["database_bytes"] > 0
        assert figures["since_start"] and figures["fsync_p99_ms"] > 0 and not figures["alarms"]
    assert not any(row["unchecked"] for row in report["paths"]), report
    for member, start in zip(etcd.members, logged):
        assert "rejected" not in member.text()[start:] and "http" not in member.text()[start:]
    # etcd 3.4 answers each /health by a read through raft; nothing else may add an entry.
    reads = sum(row["connections"] for row in report.paths(kind="apiserver-etcd"))
    assert leader.status()["raftIndex"] - index <= reads


def test_a_partitioned_peer(etcd):
    first, second, _ = etcd.members
    etcd.partition(second)
    row = f"{second.address}:2379"

    report = sweep_until(first, lambda report: report.causes == ["port-filtered"] and "cut off" in
                         report.path(address=row).get("summary", ""), *PATIENT)
    root = report.expect("port-filtered", "cp-2", "2380", "has no leader", status="failed")
    assert report["paths"].index(report.path(address=row, cause="etcd-no-leader")) in root["paths"]

    # The members that it cannot reach are well, and the member must not say otherwise.
    second.stack()
    report = whyconn.sweep(second.host, *PATIENT)
    assert "cp-2 has no leader: it is cut off" in finding(report, "etcd-no-leader")["summary"]
    assert set(report.causes) == {"etcd-no-leader", "port-filtered"}, report


def test_lost_quorum(etcd):
    first, second, third = etcd.members
    second.stop()
    third.stop()
    report = sweep_until(first, lambda report: "etcd-no-leader" in report.causes)
    lost = finding(report, "etcd-no-leader")
    assert "has lost its quorum: cp-1 reaches 1 of 3 members" in lost["summary"]
    assert f"cp-3 at {third.address}:2380 refuses connections" in lost["evidence"]
    assert sorted(each["summary"][:16] for each in report["findings"]
                  if each["cause"] == "not-listening") == ["etcd member cp-2", "etcd member cp-3"]

    named = whyconn.probe(first.host, f"{first.url}/health", *CLIENT_OPTIONS)
    named.expect("etcd-no-leader", "cp-1", status="failed")


def test_a_frozen_leader(etcd):
    leader, (witness, _) = etcd.leader(), etcd.followers()
    leader.signal(signal.SIGSTOP)
    name = leader.host.name
    for member in witness, leader:
        member.stack()
        report = sweep_until(member, lambda report: report.causes == ["handshake-stalled"] and
                             "goes on under" in repr(report), *PATIENT)
        report.expect("handshake-stalled", f"etcd member {name}: ", status="failed")
        assert f"under leader {name}" not in repr(report)


def test_a_database_that_fills_up(empty_lab):
    etcd = EtcdCluster(empty_lab)
    first, second, _ = etcd.members
    second.command.append(f"--quota-backend-bytes={2 << 20}")
    etcd.start()

    def fill(size):
        return second.etcdctl("put", "key", input="x" * size, check=False)
    while second.status()["dbSize"] < 1_750_000:
        assert fill(100_000).returncode == 0
        second.etcdctl("endpoint", "hashkv")  # commits what is pending
    while second.status()["dbSize"] < 1_900_000:
        assert fill(20_000).returncode == 0
        second.etcdctl("endpoint", "hashkv")
    whyconn.sweep(first.host).expect("etcd-nearly-full", "member cp-2", "quota of 2.0 MiB",
                                     status="degraded")

    assert "database space exceeded" in fill(400_000).stderr
    report = sweep_until(first, lambda report: len(report.paths(cause="etcd-alarm")) == 3)
    report.expect("etcd-alarm", "member cp-2 has raised alarm NOSPACE", "quota of 2.0 MiB",
                  "alarm disarm", status="failed", confidence="proven")


def test_a_slow_disk_since_start_and_in_a_watch(etcd):
    first, second, _ = etcd.members
    first.stack()
    with second.slow_disk(40):
        second.write(25)
    whyconn.sweep(first.host).expect("etcd-slow-disk", "member cp-2", "since its start",
                                     "the network: ", status="degraded", confidence="likely")

    # A watch judges only what happens under its eyes.
    watcher = Watcher(first.host, "sweep", "--interval", "500ms")
    watcher.wait_for(address=f"{second.address}:2380", status="ok")
    second.write(25)
    third = etcd.members[2]
    with third.slow_disk(40):
        third.write(25)
    change = watcher.wait_for(cause="etcd-slow-disk")
    assert "member cp-3" in change["summary"] and "in the last" in change["summary"]
    watcher.stop()
    assert {each["address"] for each in watcher.changes(cause="etcd-slow-disk")} == {
        f"{third.address}:2380"}


def unstable(watcher):
    return json.dumps(watcher.wait_for(cause="etcd-leader-unstable"))


def watch(member):
    watcher = Watcher(member.host, "sweep", "--interval", "500ms")
    watcher.wait_for(status="ok")
    return watcher


def test_elections_without_a_known_reason_blame_nobody(etcd):
    first = etcd.members[0]
    etcd.elect(first)
    watcher = watch(first)
    for member in etcd.members[1:] + etcd.members * 2:
        etcd.elect(member)
    assert "stalls" not in unstable(watcher)
    watcher.stop()
    whyconn.sweep(first.host).expect("etcd-leader-unstable", "no figure says whether",
                                     "since its start", "the disks: ", status="degraded")


def test_elections_that_a_stalling_disk_causes(etcd):
    first, second, _ = etcd.members
    watcher = watch(first)
    for _ in range(2):
        etcd.elect(second)
        with second.slow_disk(2500):
            wait_until(lambda: first.etcdctl("put", "k", "v", check=False) and not second.leads(),
                       "the stalled leader to be replaced", 90, 0.2)
    assert "the disk of cp-2 stalls" in unstable(watcher)


def test_elections_that_the_network_causes(etcd):
    first, second, _ = etcd.members
    watcher = watch(first)
    for _ in range(2):
        etcd.elect(second)
        etcd.partition(second)
        wait_until(lambda: not second.leads(), "the leader to step down", 90, 0.2)
        # Let in too soon, it could win its own seat back, which is one change fewer.
        assert etcd.leader() is not second
        etcd.router.nft("delete table inet lab")
        second.wait_ready()
    assert "the network to cp-2 loses packets" in unstable(watcher)


def test_a_watch_times_a_lost_quorum_against_the_renew_deadline(etcd):
    first, *others = etcd.members
    first.stack()
    static_pods.write_manifest(first.host, "kube-scheduler", {"leader-elect-renew-deadline": "4s"})
    watcher = watch(first)
    for member in others:
        member.signal(signal.SIGSTOP)
    watcher.wait_for(kind="apiserver-etcd", cause="etcd-no-leader")
    time.sleep(4)
    for member in others:
        member.signal(signal.SIGCONT)
    wait_until(lambda: any("outage" in change for change in watcher.changes(kind="apiserver-etcd")),
               f"the outage's end in {watcher.log}", 90, 0.2)
    summary = watcher.stop()
    outage = next(each for each in summary["outages"] if each["kind"] == "apiserver-etcd")
    assert outage["cause"] == "etcd-no-leader" and outage["exceeds_renew_deadline"], summary
    assert summary["renew_deadline"]["duration_ms"] == 4000


def test_without_the_json_gateway_the_metrics_and_the_peer_port_serve(empty_lab):
    etcd = EtcdCluster(empty_lab, {"enable-grpc-gateway": "false"}).start()
    first, second, third = etcd.members
    first.stack()
    report = whyconn.sweep(first.host)
    report.expect_healthy()
    assert [figures["has_leader"] for figures in members(report).values()] == [True] * 3
    assert "raft term and alarms" in report.path(kind="apiserver-etcd")["unchecked"][0]

    second.stop()
    third.stop()
    report = sweep_until(first, lambda report: "etcd-no-leader" in report.causes)
    assert "lost its quorum: cp-1" in finding(report, "etcd-no-leader")["summary"]
