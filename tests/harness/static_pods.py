"""A control plane's manifests and etcd's certificates, laid out as kubeadm does, without it."""

import yaml

PKI = "/etc/kubernetes/pki"
ETCD_CA = f"{PKI}/etcd/ca.crt"
ETCD_CLIENT = f"{PKI}/apiserver-etcd-client"


def write_identity(host, place, identity):
    host.write(f"{place}.crt", identity.crt.read_bytes())
    host.write(f"{place}.key", identity.key.read_bytes(), 0o600)


def write_manifest(host, program, flags):
    """Returns the static pod's command."""
    command = [program, *(f"--{name}={value}" for name, value in flags.items())]
    container = {"name": program, "image": f"localhost/{program}", "command": command,
                 "volumeMounts": [{"name": "certs", "mountPath": PKI}]}
    host.write(f"/etc/kubernetes/manifests/{program}.yaml", yaml.safe_dump({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": program, "namespace": "kube-system",
                     "labels": {"component": program, "tier": "control-plane"}},
        "spec": {"hostNetwork": True, "containers": [container],
                 "volumes": [{"name": "certs", "hostPath": {"path": PKI}}]}}), 0o600)
    return command


def write_etcd_pki(host, ca):
    host.write(ETCD_CA, ca.crt.read_bytes())
    names = [host.name, "localhost", host.address, "127.0.0.1", "::1"]
    for role in "server", "peer":
        write_identity(host, f"{PKI}/etcd/{role}",
                       ca.issue(f"{host.name}-{role}", names, host.name))
    write_identity(host, ETCD_CLIENT,
                   ca.issue(f"{host.name}-client", [], "kube-apiserver-etcd-client"))


def etcd_flags(host, members):
    """`members` are hosts of Lab.star, and `host` is one of them."""
    url, peer_url = (f"https://{host.address}:{port}" for port in (2379, 2380))
    flags = {
        "name": host.name, "data-dir": "/var/lib/etcd", "logger": "zap",
        "advertise-client-urls": url, "listen-client-urls": f"https://127.0.0.1:2379,{url}",
        "listen-metrics-urls": "http://127.0.0.1:2381",
        "initial-advertise-peer-urls": peer_url, "listen-peer-urls": peer_url,
        "initial-cluster": ",".join(f"{member.name}=https://{member.address}:2380"
                                    for member in members)}
    for side, role in ("", "server"), ("peer-", "peer"):
        flags |= {f"{side}cert-file": f"{PKI}/etcd/{role}.crt",
                  f"{side}key-file": f"{PKI}/etcd/{role}.key",
                  f"{side}trusted-ca-file": ETCD_CA, f"{side}client-cert-auth": "true"}
    return flags


def apiserver_etcd_flags(members):
    return {"etcd-cafile": ETCD_CA, "etcd-certfile": f"{ETCD_CLIENT}.crt",
            "etcd-keyfile": f"{ETCD_CLIENT}.key",
            "etcd-servers": ",".join(f"https://{member.address}:2379" for member in members)}
