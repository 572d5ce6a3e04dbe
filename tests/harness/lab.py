"""The fault lab: a node and a server with a router between them, on IPv4 and IPv6.

    node  192.0.2.2      ---  192.0.2.1      router  198.51.100.1   ---  198.51.100.2   server
    eth0  2001:db8:1::2       2001:db8:1::1          2001:db8:2::1       2001:db8:2::2  eth0

The router's links are called `node` and `server`. A rule in its forward chain is a security group.
"""

import dataclasses
import functools
import ipaddress
import subprocess

from .hosts import Host
from .pki import Authority


@dataclasses.dataclass(frozen=True)
class Family:
    """The lab's addresses in one family."""
    version: int
    nft: str
    node: str
    gateway: str
    server: str
    absent_neighbour: str  # on the node's link, and nobody's
    elsewhere: str  # the router has no route to it


IPV4 = Family(4, "ip", "192.0.2.2", "192.0.2.1", "198.51.100.2", "192.0.2.99", "203.0.113.7")
IPV6 = Family(6, "ip6", "2001:db8:1::2", "2001:db8:1::1", "2001:db8:2::2", "2001:db8:1::99",
              "2001:db8:3::7")

# Addresses for Lab.star, each in a network of its own.
SPOKES = ["192.0.2.2", "198.51.100.2", "198.51.100.130"]


def endpoint(address, port):
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


class Lab:
    """Hosts without links. Commands run in `shared`, which is /run/lab to them."""

    def __init__(self, directory):
        self.directory = directory
        self.shared = directory / "shared"
        self.shared.mkdir()
        self.shared.chmod(0o777)
        self.hosts = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for host in reversed(self.hosts):
            host.close()

    def host(self, name):
        self.hosts.append(Host(name, self.directory / name, self.shared))
        return self.hosts[-1]

    @staticmethod
    def link(a, a_device, a_addresses, b, b_device, b_addresses):
        """A veth pair. Addresses come with their prefix lengths."""
        a.within("net", lambda: _add_veth(a_device, b_device, b.pid))
        for host, device, addresses in (a, a_device, a_addresses), (b, b_device, b_addresses):
            commands = [f"addr add {address} dev {device}" for address in addresses]
            host.run("ip", "-batch", "-", input="\n".join([*commands, f"link set {device} up\n"]))
        # Asking for a link by name makes the kernel notice its carrier now, not within a second.
        for host, device in (a, a_device), (b, b_device):
            host.run("ip", "link", "show", "dev", device)

    @functools.cached_property
    def ca(self):
        """The lab's CA; hosts find it as ca.crt."""
        return Authority(self.shared, "ca", "kubernetes")

    def routed(self):
        self.node, self.router, self.server = map(self.host, ["node", "router", "server"])
        self.router.sysctl("ipv4/ip_forward", 1)
        self.router.sysctl("ipv6/conf/all/forwarding", 1)
        for host, v4, v6 in [(self.node, "192.0.2.", "2001:db8:1::"),
                             (self.server, "198.51.100.", "2001:db8:2::")]:
            self.link(host, "eth0", [f"{v4}2/24", f"{v6}2/64"],
                      self.router, host.name, [f"{v4}1/24", f"{v6}1/64"])
            host.sh(f"ip route add default via {v4}1; ip route add default via {v6}1")
        for host in self.hosts:
            host.sh(SETTLE)
        return self

    def star(self, addresses):
        """Hosts around `router`, from {name: IPv4 address}. Each has its own /25 and `.address`."""
        self.router = self.host("router")
        self.router.sysctl("ipv4/ip_forward", 1)
        hosts = list(map(self.host, addresses))
        known = {"localhost": "127.0.0.1", **addresses}
        for host in hosts:
            host.address = addresses[host.name]
            gateway = ipaddress.ip_interface(f"{host.address}/25").network[1]
            self.link(host, "eth0", [f"{host.address}/25"],
                      self.router, host.name, [f"{gateway}/25"])
            host.run("ip", "route", "add", "default", "via", gateway)
            host.write("/etc/hosts", "".join(f"{known[name]} {name}\n" for name in known))
        return hosts


# Until the kernel has seen a link come up, IPv6 loses its first packets.
SETTLE = """
for try in $(seq 200); do
    { ip -o link show type veth | grep -v "state UP"; ip -6 addr show tentative; } |
        grep -q . || exit 0
    sleep 0.01
done
exit 1
"""


def _add_veth(device, peer, peer_pid):
    subprocess.run(["ip", "link", "add", device, "type", "veth", "peer", "name", peer,
                    "netns", str(peer_pid)], check=True)
