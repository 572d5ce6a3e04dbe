"""A failed allocation or a step of the clock is no crash and no verdict about the network.

A sanitizer owns malloc, so these tests run the ordinary build.
"""

import random
import shutil

import pytest

from harness import whyconn
from harness.etcd import EtcdCluster
from harness.faults_handshake import nameserver, serve, url
from harness.lab import IPV4

TRIES = 40


def with_mishap(host, arguments, **settings):
    for name, built in ("whyconn", "whyconn"), ("mishaps.so", "tests/mishaps.so"):
        if not host.path(f"/run/{name}").exists():
            shutil.copy(whyconn.TOP / "build" / built, host.path(f"/run/{name}"))
    return host.run("/run/whyconn", *arguments, "-o", "json", check=False,
                    env={"LD_PRELOAD": "/run/mishaps.so", **settings})


def fail_allocations(host, arguments, causes):
    """Each run finds the true causes, or none of them with exit status 2."""
    whole = with_mishap(host, arguments, FAIL_ALLOCATION=0)
    assert whyconn.Report(whole.stdout).causes == causes
    statuses = set()
    for number in random.Random(1).sample(range(1, int(whole.stderr)), TRIES):
        done = with_mishap(host, arguments, FAIL_ALLOCATION=number)
        statuses.add(done.returncode)
        if done.returncode == 2:
            assert done.stderr, number
            assert not done.stdout or set(whyconn.Report(done.stdout).causes) <= set(causes), number
        else:
            assert done.returncode == whole.returncode, (number, done)
            assert whyconn.Report(done.stdout).causes == causes, (number, done)
    assert 2 in statuses


@pytest.fixture
def named_server(lab):
    serve(lab, IPV4)
    nameserver(lab.router, f"server.test,{IPV4.server}")
    lab.node.write("/etc/resolv.conf", f"nameserver {IPV4.gateway}\n")
    return ["probe", "--cacert", "ca.crt", url("server.test")]


def test_a_failed_allocation_in_a_probe(lab, named_server):
    fail_allocations(lab.node, named_server, [])


def test_a_failed_allocation_in_a_diagnosis(lab):
    """Without packets, since pcap_compile in libpcap 1.10.3 crashes on one of its own."""
    lab.node.filter("output", "tcp dport 6443 counter reject with tcp reset")
    fail_allocations(lab.node, ["probe", "--no-capture", f"tcp://{IPV4.server}:6443"],
                     ["local-firewall"])


def test_a_failed_allocation_in_a_sweep(empty_lab):
    cluster = EtcdCluster(empty_lab).start()
    fail_allocations(cluster.hosts[0], ["sweep", "--only", "apiserver-etcd,etcd-peer"], [])


@pytest.mark.parametrize("seconds", [-20, 20])
def test_a_clock_step(lab, named_server, seconds):
    """Longer than every timeout, and too short to be clock skew."""
    done = with_mishap(lab.node, named_server, STEP_CLOCK=seconds)
    report = whyconn.Report(done.stdout, done.returncode)
    report.expect_healthy()
    assert all(0 <= taken < 20000 for taken in report.path()["timings_ms"].values())
