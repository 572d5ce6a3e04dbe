"""Each distribution's files, under --root, give its paths. Nothing is sent."""

import json

import pytest
import yaml

from harness import whyconn
from harness.configs import kubeconfig, pod, write_files

ROOT = "/run/tree"
MANIFESTS = "/etc/kubernetes/manifests"
K3S, RKE2 = "/var/lib/rancher/k3s", "/var/lib/rancher/rke2"
MICROK8S, K0S = "/var/snap/microk8s/current", "/var/lib/k0s"
KUBELET = "/var/lib/kubelet/kubeconfig"
OPENSHIFT = "/etc/kubernetes/static-pod-resources"
PEERS = "a=https://192.0.2.2:2380,b=https://192.0.2.3:2380"
PEER_PATHS = ["etcd-peer 192.0.2.2:2380/version", "etcd-peer 192.0.2.3:2380/version"]
NO_ETCD = "apiserver-etcd not observable from here"
ETCD_CONFIG = yaml.safe_dump({
    "name": "a", "initial-cluster": PEERS, "listen-client-http-urls": "https://127.0.0.1:2382",
    "listen-client-urls": "https://127.0.0.1:2379,https://192.0.2.2:2379"})


def ready(kind, *endpoints):
    return [f"{kind} {endpoint}/readyz?verbose" for endpoint in endpoints]


def api(*endpoints):
    return ready("node-apiserver", *endpoints)


def health(*endpoints):
    return [f"apiserver-etcd {endpoint}/health" for endpoint in endpoints]


def balancer(port):
    return json.dumps({"ServerURL": f"https://seed.test:{port}",
                       "ServerAddresses": [f"192.0.2.3:{port}"], "Listener": None})


def managed(marker, server="https://192.0.2.9"):
    return {marker: "", KUBELET: kubeconfig(server, user={"exec": {"command": "login"}})}


TREES = {
    "kubeadm control plane": ({
        "/etc/kubernetes/kubelet.conf": kubeconfig("https://api.test:6443"),
        "/etc/kubernetes/scheduler.conf": kubeconfig("https://[2001:db8::2]:6443"),
        f"{MANIFESTS}/kube-scheduler.yaml": pod(
            "kube-scheduler", "kube-scheduler", "--kubeconfig=/etc/kubernetes/scheduler.conf"),
        f"{MANIFESTS}/kube-apiserver.yaml": pod(
            "kube-apiserver", "kube-apiserver", "--advertise-address=2001:db8::2",
            "--etcd-servers=https://127.0.0.1:2379,https://etcd.test:2379"),
        f"{MANIFESTS}/etcd.yaml": pod("etcd", "etcd", f"--initial-cluster={PEERS}"),
    }, api("api.test:6443", "[2001:db8::2]:6443") + ready("self-external", "[2001:db8::2]:6443")
        + health("127.0.0.1:2379", "etcd.test:2379") + PEER_PATHS),

    "kubeadm worker": ({
        "/etc/kubernetes/bootstrap-kubelet.conf": kubeconfig("https://api.test:6443"),
    }, api("api.test:6443")),

    "k3s control plane": ({
        f"{K3S}/agent/kubelet.kubeconfig": kubeconfig("https://127.0.0.1:6443"),
        f"{K3S}/agent/etc/k3s-agent-load-balancer.json": balancer(6443),
        f"{K3S}/server/tls/serving-kube-apiserver.crt": "",
        f"{K3S}/server/db/etcd/config": ETCD_CONFIG,
    }, api("127.0.0.1:6443") + health("127.0.0.1:2379", "127.0.0.1:2382") + PEER_PATHS),

    "k3s control plane, with SQLite": ({
        f"{K3S}/agent/kubelet.kubeconfig": kubeconfig("https://127.0.0.1:6443"),
        f"{K3S}/server/tls/serving-kube-apiserver.crt": "",
    }, api("127.0.0.1:6443") + [NO_ETCD]),

    "k3s worker": ({
        f"{K3S}/agent/kubelet.kubeconfig": kubeconfig("https://127.0.0.1:6444"),
        f"{K3S}/agent/etc/k3s-agent-load-balancer.json": balancer(6443),
    }, api("127.0.0.1:6444", "192.0.2.3:6443", "seed.test:6443")),

    "RKE2 control plane": ({
        f"{RKE2}/agent/kubelet.kubeconfig": kubeconfig("https://127.0.0.1:6443"),
        f"{RKE2}/agent/pod-manifests/kube-apiserver.yaml": pod(
            "kube-apiserver", "kube-apiserver", args=["--etcd-servers=https://127.0.0.1:2379"]),
        f"{RKE2}/agent/pod-manifests/etcd.yaml": pod(
            "etcd", "etcd", args=[f"--config-file={RKE2}/server/db/etcd/config"]),
        f"{RKE2}/server/db/etcd/config": ETCD_CONFIG,
    }, api("127.0.0.1:6443") + health("127.0.0.1:2379", "127.0.0.1:2382") + PEER_PATHS),

    "RKE2 worker": ({
        f"{RKE2}/agent/kubelet.kubeconfig": kubeconfig("https://127.0.0.1:6443"),
        f"{RKE2}/agent/etc/rke2-api-server-agent-load-balancer.json": balancer(6443),
        f"{RKE2}/agent/etc/rke2-agent-load-balancer.json": balancer(9345),
    }, api("127.0.0.1:6443", "192.0.2.3:6443", "seed.test:6443")
        + ["node-apiserver 192.0.2.3:9345/ping", "node-apiserver seed.test:9345/ping"]),

    "kOps control plane": ({
        "/srv/kubernetes/ca.crt": "",
        "/etc/kubernetes/kubelet.conf": "kind: KubeletConfiguration\n",
        KUBELET: kubeconfig("https://127.0.0.1"),
        f"{MANIFESTS}/kube-apiserver.manifest": pod(
            "kube-apiserver", "/go-runner", args=[
                "--log-file=/var/log/kube-apiserver", "/usr/local/bin/kube-apiserver",
                "--secure-port=443", "--etcd-servers=https://127.0.0.1:4001",
                "--etcd-servers-overrides=/events#https://127.0.0.1:4002;https://192.0.2.3:4002"]),
    }, api("127.0.0.1:443") + health("127.0.0.1:4001", "127.0.0.1:4002", "192.0.2.3:4002")),

    "EKS worker": (managed("/etc/eks/release"), api("192.0.2.9:443") + [NO_ETCD]),
    "GKE worker": (managed("/home/kubernetes/kube-env"), api("192.0.2.9:443") + [NO_ETCD]),
    "AKS worker": (managed("/etc/kubernetes/azure.json"), api("192.0.2.9:443") + [NO_ETCD]),
    "Kubernetes worker": (managed("/etc/motd"), api("192.0.2.9:443") + [NO_ETCD]),

    "MicroK8s control plane": ({
        f"{MICROK8S}/credentials/kubelet.config": kubeconfig("https://127.0.0.1:16443"),
        f"{MICROK8S}/args/kubelet": "--kubeconfig=${SNAP_DATA}/credentials/kubelet.config\n",
        f"{MICROK8S}/args/kube-apiserver":
            '--secure-port=16443\n# note\n--etcd-servers="unix://${SNAP_DATA}/kine.sock:12379"\n',
    }, api("127.0.0.1:16443") + ["apiserver-etcd not a network path"]),

    "MicroK8s worker": ({
        f"{MICROK8S}/credentials/kubelet.config": kubeconfig("https://127.0.0.1:16443"),
        f"{MICROK8S}/args/kube-apiserver": "--secure-port=16443\n",
        f"{MICROK8S}/var/lock/clustered.lock": "",
        f"{MICROK8S}/args/traefik/provider.yaml": yaml.safe_dump({"tcp": {"services": {
            "kube-apiserver": {"loadBalancer": {"servers": [{"address": "192.0.2.3:16443"}]}}}}}),
    }, api("127.0.0.1:16443", "192.0.2.3:16443")),

    "k0s control plane": ({
        f"{K0S}/pki/server.crt": "",
        f"{K0S}/pki/scheduler.conf": kubeconfig("https://localhost:6443"),
        f"{K0S}/etcd/member/snap/db": "",
    }, api("localhost:6443") + health("127.0.0.1:2379")),

    "k0s worker": ({
        f"{K0S}/kubelet.conf": kubeconfig("https://api.test:6443"),
    }, api("api.test:6443")),

    "OpenShift control plane": ({
        "/etc/kubernetes/kubelet.conf": '{"kind": "KubeletConfiguration"}',
        KUBELET: kubeconfig("https://api-int.test:6443"),
        f"{MANIFESTS}/kube-apiserver-pod.yaml": pod(
            "kube-apiserver", "/bin/bash", "-ec", mounts={OPENSHIFT: f"{OPENSHIFT}/pod-7"}, args=[
                "# it's a script\nchmod 0700 /var/log/kube-apiserver\n"
                "exec watch-termination --kubeconfig=/other -- hyperkube kube-apiserver \\\n"
                f"  --openshift-config={OPENSHIFT}/config.yaml --advertise-address=${{HOST_IP}}"]),
        f"{OPENSHIFT}/pod-7/config.yaml": json.dumps({"apiServerArguments": {
            "etcd-servers": ["https://192.0.2.2:2379", "https://localhost:2379"]}}),
    }, api("api-int.test:6443") + health("192.0.2.2:2379", "localhost:2379")),
}


def describe(path):
    if path["target"]:
        return f"{path['kind']} {path['target'].removeprefix('https://')}"
    return f"{path['kind']} {path['summary'].partition(':')[0]}"


@pytest.mark.parametrize("name", TREES)
def test_a_distribution_gives_its_paths(empty_lab, name):
    files, expected = TREES[name]
    host = empty_lab.host("node")
    write_files(host, {**files, "/etc/hostname": "Other\n"}, ROOT)
    report = whyconn.sweep(host, "--dry-run", "--root", ROOT)
    assert sorted(map(describe, report["paths"])) == sorted(expected)
    assert (report["node"], report["role"]) == ("other", name.partition(",")[0])
    assert all(any(file.startswith(path["origin"]) for file in files) and path["origin"]
               for path in report["paths"]), report
