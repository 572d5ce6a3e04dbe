"""`whyconn explain` on the words that real Go programs choose for real faults."""

import signal

import pytest

from harness import servers, whyconn
from harness.daemon import require
from harness.etcd import EtcdCluster
from harness.hosts import wait_until
from harness.lab import IPV4, endpoint
from harness.logs import explain
from harness.pki import Authority


def kubectl(lab, address=IPV4.server, *arguments, **options):
    """The rows of the report on what kubectl prints."""
    require("kubectl")
    done = lab.node.run("kubectl", "--server", f"https://{endpoint(address, 6443)}", "--token=t",
                        "--certificate-authority", lab.ca.crt.name, "--request-timeout=20s",
                        "get", "--raw=/readyz", *arguments, check=False, **options)
    return explain(lab.node, [done.stderr])["paths"]


def test_a_closed_port_and_a_rejecting_firewall_read_the_same(lab, family):
    [closed] = kubectl(lab, family.server)
    servers.Server(lab.server, 6443, servers.tls(lab.ca.issue("server")))
    lab.router.filter("forward", "tcp dport 6443 reject")
    [rejected] = kubectl(lab, family.server)
    for row in closed, rejected:
        assert (row["symptom"], row["cause"]) == ("kubectl-refused", "unknown")
        assert row["address"] == endpoint(family.server, 6443)


@pytest.mark.parametrize("cause, handler", {
    "cert-expired": lambda lab: servers.tls(lab.ca.issue("old", days=(-9, -1))),
    "cert-not-yet-valid": lambda lab: servers.tls(lab.ca.issue("new", days=(1, 9))),
    "cert-name-mismatch": lambda lab: servers.tls(lab.ca.issue("other", ["other.test"])),
    "cert-untrusted": lambda lab: servers.tls(Authority(lab.shared, "x", "stranger").issue("s")),
    "cert-ca-replaced": lambda lab: servers.tls(
        Authority(lab.shared, "x", "kubernetes").issue("s")),
    "not-tls": lambda lab: lambda peer: peer.recv(65536) and peer.sendall(servers.response(400)),
}.items(), ids=lambda value: value if isinstance(value, str) else "")
def test_handshake_faults(lab, cause, handler):
    servers.Server(lab.server, 6443, handler(lab))
    [row] = kubectl(lab)
    assert (row["cause"], row["confidence"]) == (cause, "likely"), row


def causes(rows):
    """kubectl's last line blames the server for every refusal, and must not be believed."""
    return {(row["cause"], row["address"]) for row in rows if row["symptom"] != "kubectl-refused"}


def test_a_dead_proxy_is_not_the_targets_fault(lab):
    rows = kubectl(lab, IPV4.server, "-v=6", env={"HTTPS_PROXY": f"http://{IPV4.gateway}:3128"})
    assert causes(rows) == {("proxy-unreachable", f"{IPV4.gateway}:3128")}, rows


def test_a_dead_nameserver_is_not_a_refusing_server(lab):
    rows = kubectl(lab, "api.test", "-v=6")
    assert causes(rows) == {("dns-failing", "api.test:6443")}, rows


@pytest.mark.parametrize("logger", ["zap", "capnslog"])
def test_an_etcd_member_whose_peers_die(empty_lab, logger):
    etcd = EtcdCluster(empty_lab, {"logger": logger}).start()
    leader, (survivor, other) = etcd.leader(), etcd.followers()
    survivor.host.run("curl", "--insecure", survivor.url, check=False)
    other.signal(signal.SIGSTOP)
    leader.stop()
    wanted = {("refused", f"{leader.address}:2380"), ("etcd-election", None),
              ("client-certificate-rejected", None)}

    def complete_report():
        report = whyconn.report(survivor.host, "explain", input=survivor.text())
        return wanted <= {(row["symptom"], row["address"]) for row in report["paths"]} and report
    report = wait_until(complete_report, f"{wanted} in {survivor.log}", 90, 0.5)
    assert set(report.causes) <= {"unknown", "client-cert-rejected", "etcd-slow-disk",
                                  "etcd-no-leader"}, report
    assert ("first" in report.path(symptom="etcd-election")) == (logger == "zap")
