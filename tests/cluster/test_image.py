"""The image, as a pod and under kubectl debug."""

from harness.cluster import SERVICE_IP
from harness.hosts import wait_until
from harness.whyconn import Report


def test_it_sweeps_as_an_unprivileged_pod(cluster, image):
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "sweep"}, "spec": {
        "restartPolicy": "Never",
        "containers": [{"name": "whyconn", "image": image, "args": ["-o", "json"],
                        "securityContext": {"runAsNonRoot": True, "readOnlyRootFilesystem": True,
                                            "seccompProfile": {"type": "RuntimeDefault"},
                                            "capabilities": {"drop": ["ALL"]}}}]}})
    wait_until(lambda: cluster.get("pod/sweep")["status"]["phase"] in ("Succeeded", "Failed"),
               "the sweep", 120, 0.5)
    report = Report(cluster.kubectl("logs", "sweep").stdout)
    cluster.kubectl("delete", "pod/sweep")
    report.expect_healthy()
    assert report.paths(address=f"{SERVICE_IP}:443", status="ok"), report
