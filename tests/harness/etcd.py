"""Three real etcd members with mutual TLS, on hosts that have the files of a control plane.

    cp-1  192.0.2.2  ---  router  ---  cp-2  198.51.100.2
                             `-------  cp-3  198.51.100.130

The router's links are named after the hosts. No apiserver or kubelet runs, but each host has an
apiserver manifest that lists all three members, and the certificate for them.
"""

import json

from . import static_pods
from .daemon import Daemon, curl, require
from .hosts import wait_until
from .lab import SPOKES
from .pki import Authority
from .static_pods import ETCD_CA, ETCD_CLIENT

CLIENT_OPTIONS = ["--cacert", ETCD_CA, "--cert", f"{ETCD_CLIENT}.crt",
                  "--key", f"{ETCD_CLIENT}.key"]


class Member(Daemon):
    def __init__(self, host, ca, everyone, flags):
        self.address = host.address
        self.url = f"https://{self.address}:2379"
        static_pods.write_etcd_pki(host, ca)
        static_pods.write_manifest(host, "kube-apiserver",
                                   static_pods.apiserver_etcd_flags(everyone))
        command = static_pods.write_manifest(host, "etcd",
                                             static_pods.etcd_flags(host, everyone) | flags)
        super().__init__(host, "etcd", command, curl("http://127.0.0.1:2381/health"))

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
