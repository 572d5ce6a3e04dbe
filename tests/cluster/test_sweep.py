"""`whyconn` with no arguments, on the nodes of a real cluster."""

import re
import signal

from harness import whyconn
from harness.cluster import SERVICE_IP
from harness.hosts import wait_until

APISERVER = "192.0.2.2:6443"

# What Go's HTTP and gRPC servers log about a client that leaves too early or talks nonsense.
COMPLAINT = re.compile("TLS handshake error|rejected connection|error reading preface"
                       "|bogus greeting|failed to receive the preface|Unable to authenticate")


def listed(report):
    return {(path["kind"], path["target"]) for path in report["paths"]}


def test_the_control_plane_is_healthy(cluster):
    report = whyconn.sweep(cluster.control_plane)
    report.expect_healthy()
    assert report["node"] == "cp-1"
    for kind, address in [("node-apiserver", APISERVER), ("apiserver-etcd", "127.0.0.1:2379"),
                          ("self-external", APISERVER), ("service-apiserver", f"{SERVICE_IP}:443")]:
        paths = report.paths(kind=kind, address=address)
        assert paths and all(path["status"] == "ok" and path["origin"] for path in paths), report
        assert all(path["connections"] == 3 for path in paths), report


def test_the_bare_command_prints_a_table(cluster):
    done = whyconn.run(cluster.control_plane)
    assert (done.returncode, done.stderr) == (0, "")
    assert "kubeadm" in done.stdout
    for kind in "node-apiserver", "apiserver-etcd", "self-external":
        assert re.search(rf"^{kind} .* ms", done.stdout, re.MULTILINE), done.stdout


def test_a_worker_is_healthy(cluster):
    report = whyconn.sweep(cluster.workers[0])
    report.expect_healthy()
    assert report.paths(kind="node-apiserver", address=APISERVER, status="ok"), report
    assert report.paths(kind="service-apiserver", status="ok"), report
    assert not report.paths(kind="apiserver-etcd", status="ok"), report


def test_the_apiserver_reaches_every_kubelet(cluster):
    report = whyconn.sweep(cluster.control_plane, "--nodes")
    report.expect_healthy()
    assert ({path["address"] for path in report.paths(kind="apiserver-kubelet", status="ok")}
            == {f"{host.address}:10250" for host in cluster.hosts}), report


def test_with_the_apiserver_stopped_every_path_is_listed_and_the_fault_named(cluster):
    hosts = cluster.control_plane, cluster.workers[0]
    planned = [listed(whyconn.sweep(host, "--dry-run")) for host in hosts]
    cluster.daemon("kube-apiserver").stop()
    here, there = map(whyconn.sweep, hosts)
    for report, before in zip([here, there], planned):
        assert before <= listed(report), report
        report.expect("not-listening", "6443", status="failed")
        assert report.paths(kind="node-apiserver", address=APISERVER, status="failed"), report
    assert here.path(kind="apiserver-etcd")["status"] == "ok"
    assert here.paths(kind="self-external", address=APISERVER, cause="not-listening"), here


def test_with_the_apiserver_frozen_the_handshake_stalls(cluster):
    cluster.daemon("kube-apiserver").signal(signal.SIGSTOP)
    whyconn.sweep(cluster.workers[0], "--count", "1").expect("handshake-stalled", status="failed")


def test_a_security_group_fails_only_the_worker_behind_it(cluster):
    blocked, other = cluster.workers
    cluster.router.filter("forward", f"ip saddr {blocked.address} tcp dport 6443 ct state new drop")
    whyconn.sweep(blocked).expect("port-filtered", "6443", status="failed")
    whyconn.sweep(other).expect_healthy()


def complaints(daemon):
    return [line for line in daemon.text().splitlines() if COMPLAINT.search(line)]


def provoke(daemon, port):
    """Connects and leaves, and returns the complaints up to the one about that."""
    with daemon.host.socket() as client:
        client.connect(("127.0.0.1", port))
        source = "%s:%d" % client.getsockname()
    wait_until(lambda: source in "".join(complaints(daemon)[-1:]), f"{daemon.name} to complain",
               pause=0.2)
    return complaints(daemon)


def test_a_hundred_sweeps_add_no_handshake_error_to_any_log(cluster):
    ports = {cluster.daemon("etcd"): 2379, cluster.daemon("kube-apiserver"): 6443,
             **{cluster.daemon("kubelet", host): 10250 for host in cluster.hosts}}
    before = {daemon: len(provoke(daemon, port)) for daemon, port in ports.items()}
    for _ in range(100):
        for host, options in (cluster.control_plane, ["--nodes"]), (cluster.workers[0], []):
            assert whyconn.run(host, "sweep", *options).returncode == 0
    # The second provocation shows that each server would have complained, and has caught up.
    added = {(daemon.host.name, daemon.name): provoke(daemon, port)[before[daemon]:-1]
             for daemon, port in ports.items()}
    assert not any(added.values()), added
