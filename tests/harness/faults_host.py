"""Faults that this host's own state explains. Each breaks a routed lab and returns the target."""

import subprocess

from .lab import IPV4, endpoint
from .servers import Server, silent

PORT = 6443


def target(address, port=PORT):
    return f"tcp://{endpoint(address, port)}"


def on_link(address):
    """The address with the prefix length of the lab's links."""
    return address + ("/64" if ":" in address else "/24")


def program(host, name, code, **options):
    """Runs Python code as a process called `name` that then stays; returns once it has run."""
    host.run("ln", "-sf", "/usr/bin/python3", f"/run/bin/{name}")
    script = f"import signal, socket\n{code}\nprint('ready', flush=True)\nsignal.pause()"
    process = host.popen(name, "-c", script, stdout=subprocess.PIPE, **options)
    host.cleanups.append(process.stdout.close)
    assert process.stdout.readline() == b"ready\n"
    return process


def listener(host, name, address, port=PORT, backlog=128, **options):
    """A process that listens and never accepts. On :: it takes IPv6 only."""
    family = "socket.AF_INET6" if ":" in address else "socket.AF_INET"
    return program(host, name, f"s = socket.create_server({(address, port)}, family={family}, "
                               f"backlog={backlog})", **options)


def add_bridge(host, name, address):
    """A bridge with one idle port, as a container runtime leaves it."""
    host.sh(f"""
        ip link add {name} type bridge
        ip link add port0 master {name} up type veth peer name port1
        ip link set port1 up
        ip address add {on_link(address)} dev {name}
        ip link set {name} up""")


def absent_neighbour(lab, family):
    return target(family.absent_neighbour)


def absent_gateway(lab, family):
    Server(lab.server, PORT, silent)
    lab.node.run("ip", "route", "replace", "default", "via", family.absent_neighbour)
    return target(family.server)


def docker_bridge_overlaps(lab, family):
    Server(lab.server, PORT, silent)
    add_bridge(lab.node, "docker0", family.server + "00")
    return target(family.server)


def replies_come_by_another_link(lab, family):
    """The kernel has rp_filter for IPv4 only."""
    assert family is IPV4
    Server(lab.server, PORT, silent)
    lab.link(lab.node, "eth1", ["203.0.113.2/24"], lab.router, "second", ["203.0.113.1/24"])
    # Static entries, since strict filtering would discard ARP requests as well.
    mac = lab.node.sh("ip -br link show eth1").split()[2]
    lab.router.sh(f"""
        ip neighbour add 203.0.113.2 lladdr {mac} dev second
        ip route add {family.node}/32 via 203.0.113.2""")
    lab.router.sysctl("ipv4/conf/all/rp_filter", 2)
    lab.node.sysctl("ipv4/conf/all/rp_filter", 0)
    lab.node.sysctl("ipv4/conf/eth1/rp_filter", 1)
    return target(family.server)


replies_come_by_another_link.families = [IPV4]


def leaked_connections(lab, family):
    Server(lab.server, PORT, silent)
    lab.node.sysctl("ipv4/ip_local_port_range", "40000 40019")
    lab.node.sysctl("ipv4/ip_local_reserved_ports", "40003,40010-40012")
    program(lab.node, "leaker",
            f"held = [socket.create_connection({(family.server, PORT)}) for _ in range(16)]")
    return target(family.server)


def bound_to_loopback(lab, family):
    listener(lab.node, "kube-apiserver", "127.0.0.1" if family is IPV4 else "::1")
    return target(family.node)


def server_stops_accepting(lab, family):
    listener(lab.node, "kube-apiserver", family.node, backlog=1)
    program(lab.node, "client",
            f"held = [socket.create_connection({(family.node, PORT)}) for _ in range(2)]")
    return target(family.node)


def add_switch(lab, family, count):
    """Puts `count` hosts that all have one address on a second link of the node."""
    own, shared = (f"203.0.113.{n}" if family is IPV4 else f"2001:db8:3::{n}" for n in (2, 7))
    switch = lab.host("switch")
    switch.sh("ip link add br0 type bridge mcast_snooping 0; ip link set br0 up")
    peers = [lab.host(f"peer{n}") for n in range(count)]
    for host, address in [(lab.node, own), *((peer, shared) for peer in peers)]:
        lab.link(host, "eth1", [on_link(address)], switch, host.name, [])
        switch.run("ip", "link", "set", host.name, "master", "br0")
    return shared, peers


def two_hosts_one_address(lab, family):
    shared, (impostor, server) = add_switch(lab, family, 2)
    Server(server, PORT, silent)
    # Which of the two answers last is a race, and a static entry settles it.
    mac = impostor.sh("ip -br link show eth1").split()[2]
    lab.node.run("ip", "neighbour", "add", shared, "lladdr", mac, "dev", "eth1")
    return target(shared)


def blackhole_route(lab, family):
    lab.node.run("ip", "route", "add", "blackhole", family.server)
    return target(family.server)


def local_port_closed(lab, family):
    return target(family.node)


FAULTS = [
    (absent_neighbour, "no-neighbour"),
    (absent_gateway, "no-neighbour"),
    (docker_bridge_overlaps, "route-shadowed"),
    (replies_come_by_another_link, "reverse-path-filter"),
    (leaked_connections, "ports-exhausted"),
    (bound_to_loopback, "wrong-bind-address"),
    (server_stops_accepting, "accept-queue-full"),
    (two_hosts_one_address, "duplicate-address"),
    (blackhole_route, "no-route"),
    (local_port_closed, "not-listening"),
]
