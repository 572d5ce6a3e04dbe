"""Correlation, on clusters of several sizes: each fault is one finding, and two faults are two."""

import pytest

from harness.reports import PaperCluster, failure, matrix, run_matrix, save

API = (6443, 443)


def at(node, name):
    return node is not None and node.name == name


def remote(way):
    return way.source != way.to


def zones(way):
    return way.to and way.source.zone + way.to.zone


def when(condition, outcome):
    return lambda way: outcome if condition(way) else None


def bound_to_loopback(way):
    if at(way.to, "cp-1") and way.port == 6443:
        return "not-listening" if remote(way) else "wrong-bind-address"


def firewall_at_the_target(way):
    if at(way.to, "cp-1") and way.port == 6443:
        return "port-filtered" if remote(way) else "local-firewall"


def full_conntrack(way):
    if remote(way) and at(way.source, "w-2"):
        return "conntrack-full"
    return "host-silent" if at(way.to, "w-2") else None


def etcd_without_leader(way):
    if way.port in (2379, *API):
        return (failure("etcd-no-leader", "health") if way.port == 2379 else
                failure("apiserver-not-ready", "health", blames="etcd"))


# The fault, then its finding's scope, cause and words.
FAULTS = {
    "one source": (when(lambda way: at(way.source, "w-2") and way.port in API, "port-filtered"),
                   "source", "port-filtered", "w-2 cannot reach cp-1, cp-2 and cp-3 on TCP 6443"),
    "one target": (when(lambda way: at(way.to, "cp-2") and way.port == 6443 and remote(way),
                        "port-filtered"),
                   "target", "port-filtered", "cannot reach cp-2 on TCP 6443"),
    "one node": (when(lambda way: at(way.source, "w-2") or at(way.to, "w-2"), "host-silent"),
                 "node", "host-silent", "Nothing gets to or from w-2"),
    "one node's port": (when(lambda way: way.port == 9753 and
                             (at(way.source, "w-2") or at(way.to, "w-2")), "port-filtered"),
                        "node", "port-filtered", "Connections to and from w-2 fail on TCP 9753"),
    "one zone": (when(lambda way: zones(way) in ("ac", "bc", "ca", "cb"), "host-silent"),
                 "zone", "host-silent", "Zone c is cut off from the other zones"),
    "one direction": (when(lambda way: zones(way) == "ab", "host-silent"), "zone", "host-silent",
                      "Zone a cannot reach zone b, while the other direction works"),
    "two zones": (when(lambda way: zones(way) in ("ab", "ba"), "host-silent"),
                  "zone", "host-silent", "Zones a and b cannot reach each other"),
    "the agents' port": (when(lambda way: way.port == 9753, "port-filtered"),
                         "everywhere", "port-filtered", "No node reaches another on TCP 9753"),
    "etcd's port": (when(lambda way: way.port == 2379 and remote(way), "port-filtered"),
                    "everywhere", "port-filtered", "on TCP 2379"),
    "certificates": (when(lambda way: way.port in API, failure("cert-expired", "tls")),
                     "everywhere", "cert-expired", "likewise 2 more targets"),
    "both ends": (bound_to_loopback, "node", "wrong-bind-address", "cp-1: "),
    "the target's firewall": (firewall_at_the_target, "node", "local-firewall", "cp-1: "),
    "a node's own table": (full_conntrack, "node", "conntrack-full", "w-2: "),
    "etcd": (etcd_without_leader, "everywhere", "etcd-no-leader", "cp-1, cp-2 and cp-3: "),
}


@pytest.mark.parametrize("name", FAULTS)
def test_one_fault_is_one_finding(tmp_path, name):
    fault, scope, cause, words = FAULTS[name]
    for size in 6, 21:
        report = matrix(save(PaperCluster(size).reports(fault), tmp_path / str(size)))
        assert [(f["scope"], f["cause"]) for f in report["findings"]] == [(scope, cause)], size
        finding = report.expect(cause)
        assert words in finding["summary"]
        assert sorted(finding["paths"]) == [
            index for index, path in enumerate(report["paths"]) if path["cause"]]


def test_a_healthy_cluster_has_no_finding(tmp_path):
    matrix(save(PaperCluster(12).reports(), tmp_path)).expect_healthy()


def test_two_faults_stay_apart(tmp_path):
    reports = PaperCluster(12).reports(
        lambda way: "host-silent" if at(way.to, "w-2") else
        "port-filtered" if at(way.source, "w-1") and way.port == 6443 else None)
    del reports["w-2"]
    down, filtered = matrix(save(reports, tmp_path))["findings"]
    assert "cannot reach w-2: it is down, or cut off" in down["summary"]
    assert filtered["summary"].startswith("w-1 cannot reach cp-1, cp-2 and cp-3")


def test_a_node_that_others_reach_is_not_called_down(tmp_path):
    fault = when(lambda way: at(way.to, "w-2") and way.source.name in ("w-1", "cp-1"),
                 "host-silent")
    finding = matrix(save(PaperCluster(9).reports(fault), tmp_path)).expect("host-silent")
    assert finding["summary"] == "cp-1 and w-1 cannot reach w-2"
    assert "a host that is down: other paths get an answer from it" in finding["ruled_out"]


def test_an_unready_apiserver_is_not_blamed_on_a_lesser_trouble_of_etcd(tmp_path):
    slow = failure("etcd-slow-disk", "health") | {"status": "degraded"}
    reports = PaperCluster(6).reports(
        lambda way: at(way.to, "cp-1") and {
            2379: slow, 6443: failure("apiserver-not-ready", "health", blames="etcd")
        }.get(way.port))
    assert matrix(save(reports, tmp_path)).causes == ["apiserver-not-ready", "etcd-slow-disk"]


def test_an_old_report_is_compared_with_nothing(tmp_path):
    cluster = PaperCluster(6)
    reports = cluster.reports(when(lambda way: at(way.to, "w-2"), "host-silent"))
    reports["w-1"] = cluster.reports()["w-1"] | {"time": "2020-01-04T09:00:00Z"}
    reports["w-3"]["time"] = "2020-01-04T10:00:00Z"
    report = matrix(save(reports, tmp_path))
    now, then = report["findings"]
    assert now["summary"] == "cp-1, cp-2 and cp-3 cannot reach w-2: it is down, or cut off"
    assert then["scope"] == "old" and then["summary"].startswith("w-3, 2 hours ago: ")
    assert "w-1 and w-3: an old report; every neighbour reaches" in report["notices"][0]
    assert "old" not in [entry["report"] for entry in matrix(tmp_path, "--max-age=4h")["reporters"]]


def test_5000_nodes_are_groups_and_outliers(tmp_path):
    reports = PaperCluster(5000, peers=3).reports(
        lambda way: "port-filtered" if at(way.source, "w-4321") and way.port == 6443 else
        "host-silent" if way.to and way.to.name.endswith("77") else None)
    save({name: report for name, report in reports.items() if not name.endswith("77")}, tmp_path)
    table = run_matrix(tmp_path).stdout
    assert len(table.splitlines()) < 80, table
    first = next(line for line in table.splitlines() if line.startswith(("w-", "1")))
    assert first.startswith("w-4321") and first.count("✗ port-filtered") == 3
    assert "cannot reach 50 nodes: they are down, or cut off" in table
    assert table.count(", likely)") == 2, table


@pytest.mark.parametrize("kind, address, cause, findings", [
    ("self-external", "203.0.113.7:6443", "not-listening", 1),
    ("self-external", "203.0.113.7:6443", "hairpin-broken", 2),
    ("self-external", "203.0.113.7:10250", "not-listening", 2),
    ("custom", "203.0.113.1:443", "not-listening", 1),
    ("custom", "203.0.113.1:443", "cert-expired", 2),
    ("custom", "203.0.113.9:443", "not-listening", 2)])
def test_other_ways_to_a_stopped_apiserver(tmp_path, kind, address, cause, findings):
    reports = PaperCluster(3).reports(when(lambda way: way.port in API and (
        at(way.to, "cp-1") or way.to is None), "not-listening"))
    own = reports["cp-1"]
    own["findings"].append({"cause": cause, "summary": "", "paths": [len(own["paths"])]})
    own["paths"].append({**own["paths"][0], **failure(cause), "kind": kind, "address": address,
                         "target": f"https://{address}/"})
    assert len(matrix(save(reports, tmp_path)).causes) == findings
