"""Names resolve as they do for a Go program, here or in another network namespace."""

import pytest

from harness.faults_handshake import nameserver
from harness.lab import IPV4, IPV6
from harness.pod import start_pod
from harness.servers import Server, http
from harness.whyconn import probe, run

TARGET = "http://server.test/"


@pytest.fixture
def named(lab):
    Server(lab.server, 80, http())
    nameserver(lab.router, f"server.test,{IPV4.server},{IPV6.server}",
               f"api.cluster.test,{IPV4.server}")
    return lab


def test_both_families_come_from_dns(named, family):
    named.node.write("/etc/resolv.conf", f"nameserver {family.gateway}\n")
    report = probe(named.node, TARGET)
    report.expect_healthy()
    assert [path["address"] for path in report["paths"]] == [
        f"{IPV4.server}:80", f"[{IPV6.server}]:80"]
    assert f"says nameserver {family.gateway}" in report["paths"][0]["evidence"][0]


def test_the_hosts_file_comes_first(named):
    named.node.write("/etc/resolv.conf", f"nameserver {IPV4.gateway}\n")
    named.node.write("/etc/hosts", f"{IPV4.gateway}  other.test\tServer.TEST # stale\r\n")
    probe(named.node, TARGET).expect("not-listening", "says /etc/hosts")


def test_the_search_list(named):
    named.node.write("/etc/resolv.conf", f"search a.test cluster.test\nnameserver {IPV4.gateway}\n"
                                         "options ndots:5\n")
    probe(named.node, "http://api/").expect_healthy()
    probe(named.node, "http://db.test/").expect(
        "dns-not-found", "db.test.a.test, db.test.cluster.test, db.test")


@pytest.mark.parametrize("rule", ["drop", "reject"])
def test_one_dead_nameserver_is_no_failure(named, rule):
    named.server.filter("input", f"udp dport 53 {rule}")
    named.node.write("/etc/resolv.conf", f"nameserver {IPV4.server}\nnameserver {IPV4.gateway}\n")
    report = probe(named.node, TARGET)
    report.expect_healthy()
    assert any(f"nameserver {IPV4.server} " in line for line in report["paths"][0]["evidence"])


def test_a_refusing_nameserver_is_one_finding_for_all_names(named):
    """It has no upstream for what is outside .test."""
    named.node.write("/etc/resolv.conf", f"nameserver {IPV4.gateway}\n")
    report = probe(named.node, "http://a.invalid/", "http://b.invalid/")
    assert len(report.expect("dns-failing", f"nameserver {IPV4.gateway}")["paths"]) == 2


@pytest.fixture
def pod(named):
    """Only it gets through."""
    named.router.filter("forward", f"ip saddr {IPV4.node} reject with icmpx admin-prohibited")
    return start_pod(named, f"nameserver {IPV4.gateway}\nsearch cluster.test\n")


def test_netns_of_a_process_brings_its_resolver_files(named, pod):
    probe(named.node, f"http://{IPV4.server}/").expect("firewall-reject")
    probe(named.node, "--netns", f"/proc/{pod}/ns/net", "http://api/").expect_healthy()


def test_a_named_netns(named, pod):
    named.node.write("/etc/netns/pod/hosts", f"{IPV4.server} only.here\n")
    probe(named.node, "--netns", "/run/netns/pod", "http://only.here/").expect_healthy()
    done = run(named.node, "probe", "--netns", "/run/netns/pod", TARGET, nobody=True)
    assert done.returncode == 2 and "needs root" in done.stderr
