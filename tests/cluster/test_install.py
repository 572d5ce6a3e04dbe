"""The agents, installed without Helm."""

import pytest

from harness.cluster import SERVICE_IP
from harness.deployment import ADMIN, DEPLOY, Deployment

KUBEADM_CONFIG = ["--namespace=kube-system", "configmap/kubeadm-config"]


@pytest.fixture(params=["kubeadm", pytest.param("other", marks=pytest.mark.slow)])
def maker(request, cluster):
    """Who seems to have made the cluster."""
    config = cluster.get(*KUBEADM_CONFIG)
    if request.param == "other":
        cluster.kubectl("delete", *KUBEADM_CONFIG)
    yield request.param
    if request.param == "other":
        cluster.apply({**config, "metadata": {"name": "kubeadm-config",
                                              "namespace": "kube-system"}})


def test_they_start_without_dns_or_the_service_ip_and_keep_their_secret(cluster, image, maker):
    def install():
        cluster.control_plane.run(DEPLOY / "install", image, env=ADMIN, timeout=180)
        return deployment.secret()

    deployment = Deployment(cluster)
    for host in cluster.hosts:
        host.filter("output", f"ct original ip daddr {SERVICE_IP} reject")
    try:
        assert install() == install()
        deployment.wait_running()
        everybody = {host.name for host in cluster.hosts}
        report = deployment.wait_matrix(lambda seen: all(
            {path["from"] for path in seen.paths(kind=kind, status=status)} == everybody
            for kind, status in [("node-apiserver", "ok"), ("service-apiserver", "failed")]))
        assert {path["kind"] for path in report.paths(status="failed")} == {"service-apiserver"}
        deployment.wait_matrix(lambda seen: (maker == "kubeadm") == bool(
            seen.paths(kind="apiserver-etcd", status="ok")))
    finally:
        cluster.kubectl("delete", "--filename", DEPLOY / f"{maker}.yaml")
        deployment.kubectl("delete", "secret/whyconn")
        deployment.wait_gone()
