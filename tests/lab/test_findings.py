"""Consequences fold under their root cause, and the worst finding comes first."""

import json

import pytest

from harness import servers
from harness.configs import kubeconfig, write_files
from harness.faults_host import target
from harness.lab import IPV4
from harness.whyconn import probe, sweep

BACKEND = f"{IPV4.server}:6443"


@pytest.fixture
def worker(lab):
    """A k3s agent whose local balancer takes each connection and closes it."""
    servers.Server(lab.node, 6444, lambda connection: connection.recv(4096), "127.0.0.1")
    write_files(lab.node, {
        "/kubelet.kubeconfig": kubeconfig("https://127.0.0.1:6444", lab.ca),
        "/etc/k3s-agent-load-balancer.json": json.dumps({"ServerAddresses": [BACKEND]}),
    }, "/var/lib/rancher/k3s/agent")
    return lab.node


def test_a_balancer_folds_under_its_dead_backend(worker):
    finding = sweep(worker).expect("not-listening", BACKEND, status="failed")
    assert len(finding["paths"]) == 2


def test_a_balancer_with_a_live_backend_is_the_fault(lab, worker):
    servers.Server(lab.server, 6443, servers.tls(lab.ca.issue("apiserver", ["127.0.0.1"])))
    sweep(worker).expect("handshake-closed", "1 of the 1 servers behind", "the servers behind it")


def test_the_finding_that_explains_most_comes_first(lab):
    lab.node.filter("output", "tcp dport 7001-7002 reject")
    report = probe(lab.node, *(target(IPV4.server, port) for port in (7000, 7001, 7002)))
    assert report.causes == ["local-firewall", "not-listening"], report
    assert [finding["paths"] for finding in report["findings"]] == [[1, 2], [0]]
    assert all(finding["evidence"] and finding["ruled_out"] and finding["next"]
               for finding in report["findings"]), report


def test_a_failure_comes_before_a_warning(lab, worker):
    """The backend is at worst degraded, and a dead balancer is not its doing."""
    worker.filter("output", "tcp dport 6444 reject")
    report = sweep(worker)
    assert [(finding["cause"], finding["status"]) for finding in report["findings"]] == [
        ("local-firewall", "failed"), ("not-listening", "degraded")], report
