"""The real apiserver: not ready because of etcd, and slow on a fast path."""

import contextlib
import json
import signal
import subprocess
import time

from harness import whyconn
from harness.cluster import ADMIN_KUBECONFIG
from harness.etcd import CLIENT_OPTIONS
from harness.hosts import wait_until

POD_KEY = "/registry/pods/default/failed-"


def test_a_readiness_failure_folds_under_etcd(api_cluster):
    api_cluster.daemon("etcd").signal(signal.SIGSTOP)

    def unready():
        # The apiserver may still hold a check's result from before, and on a starved machine
        # whyconn takes its own delays off the time. So wait for a failure that shows as slow.
        report = whyconn.sweep(api_cluster.control_plane, "--only",
                               "node-apiserver,apiserver-etcd,etcd-peer")
        rows = report.paths(kind="node-apiserver", cause="apiserver-not-ready")
        return any(row["timings_ms"]["health"] > 1900 for row in rows) and (report, rows)
    report, rows = wait_until(unready, "/readyz to fail slowly", 90)

    root = report["findings"][0]
    assert root["cause"] == "handshake-stalled", report
    assert "apiserver-not-ready" not in report.causes, report
    assert report["paths"][root["paths"][0]]["kind"] == "apiserver-etcd", report
    for row in rows:
        assert report["paths"].index(row) in root["paths"]
        assert "failing checks: etcd" in row["evidence"][0]


def failed_pod(number):
    return {"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Failed"},
            "metadata": {"name": f"failed-{number}", "namespace": "default", "uid": str(number)},
            "spec": {"schedulerName": "none", "containers": [{"name": "job", "image": "none"}]}}


@contextlib.contextmanager
def failed_pods(cluster, count):
    """They go straight into etcd, a hundred at a time: the API takes two requests for each."""
    def etcdctl(*arguments, **options):
        cluster.control_plane.run("etcdctl", "--endpoints=https://127.0.0.1:2379",
                                  "--command-timeout=60s", *CLIENT_OPTIONS, *arguments, **options)
    try:
        for start in range(0, count, 100):
            puts = "".join(f"put {POD_KEY}{n} {json.dumps(json.dumps(failed_pod(n)))}\n"
                           for n in range(start, start + 100))
            etcdctl("txn", input=f"\n{puts}\n\n")
        yield
    finally:
        etcdctl("del", "--prefix", POD_KEY)


def sweep_while_it_pauses(cluster):
    """From a worker, as the administrator. The apiserver sleeps through the first handshakes."""
    host, apiserver = cluster.workers[0], cluster.daemon("kube-apiserver")
    host.write("/run/admin.conf", cluster.control_plane.path(ADMIN_KUBECONFIG).read_text())
    apiserver.signal(signal.SIGSTOP)
    try:
        process = whyconn.start(host, "--kubeconfig", "/run/admin.conf", "--only", "node-apiserver",
                                "--timeout", "20s", "-o", "json", stdout=subprocess.PIPE)
        wait_until(lambda: "whyconn" in host.sh("ss -Htnp dport = 6443"), "a connection", 60)
        time.sleep(2)
    finally:
        apiserver.signal(signal.SIGCONT)
    return whyconn.Report(process.communicate(timeout=120)[0], process.returncode)


def test_a_slow_apiserver_on_a_fast_path_is_not_the_network(api_cluster):
    with failed_pods(api_cluster, 1000):
        report = sweep_while_it_pauses(api_cluster)
    report.expect("server-slow", "it is not the network", "of which the network needs",
                  "more than 500 have failed", "throttling", status="degraded")
    assert "the apiserver's throttling" not in repr(report)
