"""Answers that no real server in the lab gives: etcd 3.6's, and a throttling apiserver's."""

import json
import time

import pytest

from harness import servers, whyconn

SERVER = "198.51.100.2"
BIG_ID = 2 ** 64 - 5


def serve(lab, port, answers, delay=0):
    """`answers` has a status and a body for each path. Returns the paths that get asked for."""
    asked = []

    def answer(request):
        asked.append(path := request.split()[1].partition("?")[0])
        time.sleep(delay if path == "/readyz" else 0)
        status, body = answers.get(path, (404, "not found"))
        return servers.response(status, body if isinstance(body, str) else json.dumps(body))

    def handle(connection):
        # A close with the request's body unread would be a reset.
        servers.http(answer)(connection)
        servers.silent(connection)
    servers.Server(lab.server, port, servers.tls(lab.ca.issue("server"), handle))
    return asked


def probe(lab, target):
    return whyconn.probe(lab.node, "--cacert", "ca.crt", f"https://{SERVER}:{target}")


def etcd_3_6(reason="", **status):
    header = {"cluster_id": "9", "member_id": str(BIG_ID), "raft_term": "3"}
    return {
        "/health": (503 if reason else 200, {"health": str(not reason).lower(), "reason": reason}),
        "/v3/cluster/member/list": (200, {"header": header, "members": [
            {"ID": str(BIG_ID), "name": "cp-1"}, {"ID": "7", "name": "cp-2"},
            {"ID": "8", "peerURLs": ["https://192.0.2.99:2380"], "isLearner": True}]}),
        "/v3/maintenance/status": (200, {
            "header": header, "version": "3.6.4", "dbSize": "1048576", "dbSizeInUse": "524288",
            "dbSizeQuota": "8388608", "leader": "7", "raftTerm": "3", "storageVersion": "3.6.0",
            "downgradeInfo": {}} | status)}


def test_etcd_3_6_gives_its_quota_in_the_status(lab):
    serve(lab, 2379, etcd_3_6())
    report = probe(lab, "2379/health")
    report.expect_healthy()
    assert report.path()["etcd"] == {
        "name": "cp-1", "id": f"{BIG_ID:x}", "learner": False, "has_leader": True, "leader": "cp-2",
        "version": "3.6.4", "alarms": [], "term": 3, "database_bytes": 1 << 20,
        "in_use_bytes": 1 << 19, "quota_bytes": 8 << 20}
    assert "disk and peer figures" in report.path()["unchecked"][0]


@pytest.mark.parametrize("answers, cause, phrase", [
    (etcd_3_6("ALARM CORRUPT", errors=["memberID:7 alarm:CORRUPT "]), "etcd-alarm",
     "member cp-2 has raised alarm CORRUPT"),
    (etcd_3_6("ALARM NOSPACE", errors=["alarm:NOSPACE "]), "etcd-alarm", "a member has raised"),
    (etcd_3_6("RAFT NO LEADER"), "etcd-no-leader", "an election was under way"),
    (etcd_3_6("RAFT NO LEADER", leader=None), "etcd-no-leader", "cp-1 has no leader"),
    (etcd_3_6("RANGE ERROR:context deadline exceeded"), "http-error", "RANGE ERROR"),
], ids=["corrupt", "alarm of nobody", "election", "no leader", "slow read"])
def test_etcd_3_6_gives_reasons(lab, answers, cause, phrase):
    serve(lab, 2379, answers)
    probe(lab, "2379/health").expect(cause, phrase, status="failed")


def test_a_quick_apiserver_is_asked_nothing_more(lab):
    asked = serve(lab, 6443, {"/readyz": (200, "ok")})
    probe(lab, "6443/readyz").expect_healthy()
    assert asked == ["/readyz"]


def test_failing_checks_are_listed(lab):
    serve(lab, 6443, {"/readyz": (500, "[+]etcd ok\n[-]informer-sync failed: reason withheld\n"
                                       "[-]poststarthook/rbac/bootstrap-roles failed: no")})
    finding = probe(lab, "6443/readyz").expect(
        "apiserver-not-ready", "informer-sync, poststarthook/rbac/bootstrap-roles fail",
        "not finished starting")
    assert "etcd" not in json.dumps(finding)


def test_a_throttling_apiserver(lab):
    table = {"kind": "Table", "metadata": {"remainingItemCount": 41}, "rows": [{}]}
    serve(lab, 6443, delay=1.5, answers={
        "/readyz": (200, "ok"), "/api/v1/pods": (200, table), "/metrics": (200, """\
apiserver_current_inflight_requests{request_kind="mutating"} 1
apiserver_flowcontrol_current_inqueue_requests{flow_schema="a",priority_level="b"} 30
apiserver_flowcontrol_current_inqueue_requests{flow_schema="c",priority_level="b"} 7
apiserver_flowcontrol_rejected_requests_total{reason="queue-full"} 1.2e+03
apiserver_resource_objects{group="batch",resource="jobs"} 9000
apiserver_storage_objects{resource="jobs.batch"} 9000
""")})
    report = probe(lab, "6443/readyz")
    finding = report.expect("server-slow", "37 requests in its queues", "rejected 1200 requests",
                            "has 42 Pods", status="degraded")
    assert "it stores many objects: 9000 jobs" in finding["evidence"]
    row = report.path()
    assert row["server_ms"] > 1400
    assert row["server_ms"] + row["round_trip_ms"] == pytest.approx(row["timings_ms"]["health"],
                                                                    abs=0.01)


def test_a_look_that_is_forbidden_rules_nothing_out(lab):
    serve(lab, 6443, delay=1.5,
          answers={"/readyz": (200, "ok"), "/api/v1/pods": (403, ""), "/metrics": (403, "")})
    finding = probe(lab, "6443/readyz").expect("server-slow", "an administrator's credential")
    assert "throttling" not in " ".join(finding["ruled_out"])
