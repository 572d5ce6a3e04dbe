"""Three real etcd members with mutual TLS, on hosts that have the files of a control plane.

    cp-1  192.0.2.2  ---  router  ---  cp-2  198.51.100.2
                             `-------  cp-3  198.51.100.130

The router's links are named after the hosts. No apiserver or kubelet runs, but each host has an
apiserver manifest that lists all three members, and the certificate for them.
"""

import contextlib
import json

from . import static_pods
from .daemon import Daemon, curl, require
from .hosts import wait_until
from .lab import SPOKES
from .pki import Authority
from .static_pods import ETCD_CA, ETCD_CLIENT

CLIENT_OPTIONS = ["--cacert", ETCD_CA, "--cert", f"{ETCD_CLIENT}.crt",
                  "--key", f"{ETCD_CLIENT}.key"]


def with_numbers(fields):
    """etcd's JSON has its 64-bit numbers in quotes."""
    return {name: int(value) if isinstance(value, str) and value.isdigit() else value
            for name, value in fields.items()}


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

    def status(self):
        """None if it does not answer. etcdctl would at times abandon a spare connection, which the
        member logs as rejected."""
        done = self.host.run("curl", "--silent", "--fail", "--max-time", "2", *CLIENT_OPTIONS,
                             "--data", "{}", f"{self.url}/v3/maintenance/status", check=False)
        return None if done.returncode else json.loads(done.stdout, object_hook=with_numbers)

    def leads(self):
        status = self.status()
        return bool(status) and status.get("leader") == status["header"]["member_id"]

    def write(self, count):
        """One key after another, so that each costs every member an fsync."""
        self.host.run("curl", "--silent", *CLIENT_OPTIONS, "--data", '{"key": "aw=="}',
                      *[f"{self.url}/v3/kv/put"] * count)

    def stack(self):
        """As under kubeadm, the host's apiserver now knows only this member."""
        static_pods.write_manifest(self.host, "kube-apiserver", static_pods.apiserver_etcd_flags([])
                                   | {"etcd-servers": "https://127.0.0.1:2379"})

    @contextlib.contextmanager
    def slow_disk(self, milliseconds):
        require("strace")
        tracer = self.host.spawn(
            "strace", "-f", "-o", "/dev/null", "-e", "trace=fdatasync", "-e",
            f"inject=fdatasync:delay_exit={milliseconds * 1000}",
            "-p", self.host.run("pgrep", "-x", "etcd").stdout.strip())
        wait_until(lambda: "attached" in tracer.log.read_text(), f"strace; see {tracer.log}")
        yield
        tracer.terminate()
        tracer.wait(60)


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

    def partition(self, member):
        """The router drops all peer traffic to and from the member."""
        self.router.filter("forward", *(f"ip {end} {member.address} tcp {port} 2380 drop"
                                        for end in ("saddr", "daddr")
                                        for port in ("sport", "dport")))

    def elect(self, member):
        """Hands the lead to this member."""
        def hand_over():
            leader = self.leader()
            if leader is not member and (status := member.status()):
                leader.etcdctl("move-leader", f"{status['header']['member_id']:x}", check=False)
            return member.leads()
        wait_until(hand_over, f"{member.host.name} to lead", 90, 0.1)

    def followers(self):
        leader = self.leader()
        return [member for member in self.members if member is not leader]
