"""Three real etcd members with mutual TLS, on hosts that have the files of a control plane.

    cp-1  192.0.2.2  ---  router  ---  cp-2  198.51.100.2
                             `-------  cp-3  198.51.100.130

The router's links are named after the hosts. No apiserver or kubelet runs, but each host has an
apiserver manifest that lists all three members, and the certificate for them.
"""

import json

import yaml

from .daemon import Daemon, curl, require
from .hosts import wait_until
from .lab import SPOKES
from .pki import Authority

PKI = "/etc/kubernetes/pki"
CA = f"{PKI}/etcd/ca.crt"
CLIENT = f"{PKI}/apiserver-etcd-client"
CLIENT_OPTIONS = ["--cacert", CA, "--cert", f"{CLIENT}.crt", "--key", f"{CLIENT}.key"]


def _write_manifest(host, program, flags):
    """Writes a static pod in kubeadm's shape, and returns its command."""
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


class Member(Daemon):
    def __init__(self, host, ca, everyone, flags):
        self.address = host.address
        self.url = f"https://{self.address}:2379"
        self._write_pki(host, ca)
        _write_manifest(host, "kube-apiserver", {
            "etcd-cafile": CA, "etcd-certfile": f"{CLIENT}.crt", "etcd-keyfile": f"{CLIENT}.key",
            "etcd-servers": ",".join(f"https://{other.address}:2379" for other in everyone)})
        command = _write_manifest(host, "etcd", {**self._flags(host, everyone), **flags})
        super().__init__(host, "etcd", command, curl("http://127.0.0.1:2381/health"))

    def _write_pki(self, host, ca):
        host.write(CA, ca.crt.read_bytes())
        names = [host.name, "localhost", self.address, "127.0.0.1", "::1"]
        for place, common_name, its_names in [(f"{PKI}/etcd/server", host.name, names),
                                              (f"{PKI}/etcd/peer", host.name, names),
                                              (CLIENT, "kube-apiserver-etcd-client", [])]:
            identity = ca.issue(f"{host.name}-{place.split('/')[-1]}", its_names, common_name)
            host.write(f"{place}.crt", identity.crt.read_bytes())
            host.write(f"{place}.key", identity.key.read_bytes(), 0o600)

    def _flags(self, host, everyone):
        peer_url = f"https://{self.address}:2380"
        flags = {
            "name": host.name, "data-dir": "/var/lib/etcd", "logger": "zap",
            "advertise-client-urls": self.url,
            "listen-client-urls": f"https://127.0.0.1:2379,{self.url}",
            "listen-metrics-urls": "http://127.0.0.1:2381",
            "initial-advertise-peer-urls": peer_url, "listen-peer-urls": peer_url,
            "initial-cluster": ",".join(f"{other.name}=https://{other.address}:2380"
                                        for other in everyone)}
        for side, name in ("", "server"), ("peer-", "peer"):
            flags |= {f"{side}cert-file": f"{PKI}/etcd/{name}.crt",
                      f"{side}key-file": f"{PKI}/etcd/{name}.key",
                      f"{side}trusted-ca-file": CA, f"{side}client-cert-auth": "true"}
        return flags

    def etcdctl(self, *arguments, **options):
        return self.host.run("etcdctl", "--endpoints", self.url, *CLIENT_OPTIONS, *arguments,
                             **options)

    def leads(self):
        done = self.etcdctl("endpoint", "status", "-w", "json", "--command-timeout=2s", check=False)
        if done.returncode:
            return False
        status = json.loads(done.stdout)[0]["Status"]
        return status.get("leader") == status["header"]["member_id"]


class EtcdCluster:
    """Takes an empty lab. `flags` are added to every member's, as {"name": "value"}.

    To wrap a member, set its `prefix` before `start()`, or stop it, set it and start it again.
    """

    def __init__(self, lab, flags=None):
        require("etcd", "etcdctl", "curl")
        self.hosts = lab.star({f"cp-{n}": address for n, address in enumerate(SPOKES, 1)})
        self.router = lab.router
        self.ca = Authority(lab.shared, "etcd-ca", "etcd-ca")
        self.members = [Member(host, self.ca, self.hosts, flags or {}) for host in self.hosts]

    def start(self):
        """Starts the members that do not run, and waits until all are healthy."""
        for member in self.members:
            member.start()
        for member in self.members:
            member.wait_ready()
        return self

    def leader(self):
        return wait_until(lambda: next((member for member in self.members
                                        if member.running and member.leads()), None),
                          "an etcd leader", 60, 0.2)

    def followers(self):
        leader = self.leader()
        return [member for member in self.members if member is not leader]
