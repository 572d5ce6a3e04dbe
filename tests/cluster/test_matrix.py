"""whyconn matrix with only a kubeconfig, through the real apiserver's pod proxy.

The agents are plain processes, which Pod objects point at. No kubelet has their Nodes' names.
"""

import base64

import pytest

from harness import agents, whyconn
from harness.cluster import ADMIN_KUBECONFIG
from harness.hosts import wait_until

NAMESPACE = "matrix"
PORT = 9760
MATRIX = ["matrix", "--timeout=60s"]
LABELS = {"app.kubernetes.io/name": "whyconn", "app.kubernetes.io/component": "agent"}


def named(kind, name, version="v1", **members):
    return {"apiVersion": version, "kind": kind, **members,
            "metadata": {"name": name, "namespace": NAMESPACE, "labels": LABELS}}


def pod(node):
    made = named("Pod", f"on-{node}", spec={"nodeName": node, "containers": [
        {"name": "agent", "image": "none", "ports": [{"name": "https", "containerPort": PORT}]}]})
    # A pod whose Node does not exist is soon deleted.
    made["metadata"]["finalizers"] = ["whyconn.test/kept"]
    return made


def least_rights():
    """What docs/matrix.md asks for."""
    rbac = "rbac.authorization.k8s.io"
    return [named("Role", "on-call", f"{rbac}/v1", rules=[
                {"apiGroups": [""], "resources": ["pods", "secrets"], "verbs": ["list"]},
                {"apiGroups": [""], "resources": ["pods/proxy"], "verbs": ["get"]}]),
            named("RoleBinding", "on-call", f"{rbac}/v1",
                  roleRef={"apiGroup": rbac, "kind": "Role", "name": "on-call"},
                  subjects=[{"apiGroup": rbac, "kind": "User", "name": "on-call"}])]


@pytest.fixture
def deployed(api_cluster):
    cluster, nodes = api_cluster, {"a": api_cluster.workers[0], "b": api_cluster.workers[1]}
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
    wait_until(lambda: cluster.get("serviceaccounts", "-n", NAMESPACE)["items"], "its account", 120)
    token = base64.b64encode(agents.TOKEN.encode()).decode()
    cluster.apply(*least_rights(), named("Secret", "agents", data={"token": token}),
                  *map(pod, "abc"))
    roster = [{**agents.roster_entry(name, host.address), "address": f"{host.address}:{PORT}"}
              for name, host in nodes.items()]
    with agents.Fleet(cluster.lab) as fleet:
        for name, host in nodes.items():
            cluster.kubectl("patch", "-n", NAMESPACE, f"pod/on-{name}", "--subresource=status",
                            "--type=merge", "-p", f'{{"status": {{"podIP": "{host.address}", '
                            f'"podIPs": [{{"ip": "{host.address}"}}]}}}}')
            agents.save_roster(host, roster)
            fleet.agent(host, "--node-name", name, port=PORT, interval="1s").report()
        yield cluster
    for host in nodes.values():
        host.run("rm", "-r", "/run/state")
    for name in "abc":
        cluster.kubectl("patch", "-n", NAMESPACE, f"pod/on-{name}", "--type=merge",
                        "-p", '{"metadata": {"finalizers": null}}')
    cluster.kubectl("delete", "pods,secrets", "--all", "-n", NAMESPACE, "--force")


def test_from_a_laptop(deployed):
    laptop = deployed.router
    laptop.write("/run/home/.kube/config", deployed.control_plane.run(
        "kubeadm", "kubeconfig", "user", "--client-name=on-call",
        "--config=/etc/kubernetes/kubeadm.yaml").stdout)
    home = {"HOME": "/run/home"}

    def with_cause():
        report = whyconn.report(laptop, *MATRIX, "-n", NAMESPACE, env=home)
        return report.causes == ["port-filtered"] and len(report["findings"][0]["paths"]) == 1 and (
            report)
    deployed.router.filter("forward", f'iifname "worker-1" tcp dport {PORT} drop')
    report = wait_until(with_cause, "the finding", 90, 1)
    report.expect("port-filtered", f"a cannot reach b on TCP {PORT}", "the other direction works")
    assert [(entry["node"], entry["report"]) for entry in report["reporters"]] == [
        ("a", "fresh"), ("b", "fresh"), ("c", "silent")]
    assert "has no address" in report["reporters"][2]["problem"]
    assert agents.TOKEN not in repr(report)

    assert "--namespace" in whyconn.run(laptop, *MATRIX, env=home).stderr
    admin = [deployed.control_plane, *MATRIX, "--kubeconfig", ADMIN_KUBECONFIG]
    assert "no agent's pod" in whyconn.run(*admin, "-n", "kube-public").stderr

    deployed.router.filter("forward", f'oifname "worker-2" tcp dport {PORT} reject with tcp reset')
    report = whyconn.report(*admin, "-n", NAMESPACE)
    assert "connection refused" in report["reporters"][1]["problem"]

    deployed.control_plane.filter("input", 'ip saddr 192.0.2.1 tcp dport 6443 reject')
    done = whyconn.run(laptop, *MATRIX, "-n", NAMESPACE, env=home)
    assert done.returncode == 2 and '"sudo whyconn matrix" on a node' in done.stderr
