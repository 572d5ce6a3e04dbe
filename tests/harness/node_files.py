"""Makes the routed lab's node look like a control plane, with none of its programs."""

from . import static_pods
from .configs import kubeconfig
from .faults_host import listener
from .lab import endpoint


def url(address, port):
    return f"https://{endpoint(address, port)}"


def write_kubelet_conf(lab, apiserver):
    static_pods.write_identity(lab.node, "/var/lib/kubelet/pki/client",
                               lab.ca.issue("kubelet", [], "system:node:node"))
    lab.node.write(f"{static_pods.PKI}/ca.crt", lab.ca.crt.read_bytes())
    user = {"client-certificate": "/var/lib/kubelet/pki/client.crt",
            "client-key": "/var/lib/kubelet/pki/client.key"}
    lab.node.write("/etc/kubernetes/kubelet.conf", kubeconfig(
        url(apiserver, 6443), user=user, certificate_authority=f"{static_pods.PKI}/ca.crt"))


def write_control_plane(lab, address):
    """What `kubeadm init` leaves on a node that has, or had, this address."""
    write_kubelet_conf(lab, address)
    lab.node.address = address
    static_pods.write_etcd_pki(lab.node, lab.ca)
    client, peer = url(address, 2379), url(address, 2380)
    static_pods.write_manifest(lab.node, "etcd", {
        **static_pods.etcd_flags(lab.node, [lab.node]),
        "advertise-client-urls": client, "listen-client-urls": f"https://127.0.0.1:2379,{client}",
        "initial-advertise-peer-urls": peer, "listen-peer-urls": peer,
        "initial-cluster": f"node={peer}"})
    static_pods.write_manifest(lab.node, "kube-apiserver", {
        **static_pods.apiserver_etcd_flags([]), "etcd-servers": "https://127.0.0.1:2379",
        "advertise-address": address, "secure-port": 6443})
    lab.node.sh("chmod a+r /etc/kubernetes/manifests/*")


def start_kubelet(lab):
    listener(lab.node, "kubelet", "127.0.0.1", port=10248)
