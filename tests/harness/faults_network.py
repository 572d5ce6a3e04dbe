"""Faults on the way that only experiments tell apart. Each breaks a routed lab and returns the
target, which is to be probed with the CA in ca.crt."""

import socket

from .faults_handshake import PORT, serve, url
from .servers import tls

LARGEST = 1300


def security_group(lab, family):
    lab.router.filter("forward", f"tcp dport {PORT} drop")
    return serve(lab, family)


def replies_dropped(lab, family):
    """A stateless ACL that forgot the way back."""
    lab.router.filter("forward", f"tcp sport {PORT} drop")
    return serve(lab, family)


def host_down(lab, family):
    lab.server.filter("input", "meta l4proto tcp drop", "icmp type echo-request drop",
                      "icmpv6 type echo-request drop")
    return serve(lab, family)


def router_has_no_route(lab, family):
    serve(lab, family)
    return url(family.elsewhere)


def drop_large_packets(lab, sender):
    sender.run("ip", "link", "set", "eth0", "gso_max_segs", "1")
    lab.router.filter("forward", f"iifname {sender.name} meta length > {LARGEST} drop")


def small_mtu_outbound(lab, family):
    drop_large_packets(lab, lab.node)
    return serve(lab, family)


def small_mtu_inbound(lab, family):
    drop_large_packets(lab, lab.server)
    many = [f"name-{number}.server.test" for number in range(60)]
    return serve(lab, family, names=[family.server, *many])


def middlebox(lab, family, accepts):
    """Closes the connection unless it `accepts` the hello's first segment."""
    secured = tls(lab.ca.issue("behind"))

    def handle(connection):
        if accepts(connection.recv(1400, socket.MSG_PEEK)):
            secured(connection)
    return serve(lab, family, handle)


def middlebox_reads_one_segment(lab, family):
    return middlebox(lab, family, lambda hello: len(hello) == 5 + int.from_bytes(hello[3:5], "big"))


def server_name_blocked(lab, family):
    middlebox(lab, family, lambda hello: b"server.test" not in hello)
    lab.node.write("/etc/hosts", f"{family.server} server.test\n")
    return url("server.test")


def one_of_two_links_dead(lab, family):
    """Every second source port, starting with the first one, is sent the dead way."""
    lab.router.nft(f"""
        table inet lab {{
            set seen {{ type inet_service; flags dynamic; }}
            set dead {{ type inet_service; flags dynamic; }}
            chain forward {{
                type filter hook forward priority 0
                tcp dport {PORT} tcp sport != @seen add @seen {{ tcp sport }} \\
                    numgen inc mod 2 0 add @dead {{ tcp sport }}
                tcp dport {PORT} tcp sport @dead drop
            }}
        }}""")
    return serve(lab, family)


def first_syn_lost(lab, family):
    lab.router.nft(f"""
        table inet lab {{
            set seen {{ type inet_service; flags dynamic; }}
            chain forward {{
                type filter hook forward priority 0
                tcp dport {PORT} tcp sport != @seen add @seen {{ tcp sport }} drop
            }}
        }}""")
    return serve(lab, family)


FAULTS = [
    (security_group, "port-filtered"),
    (replies_dropped, "port-filtered"),
    (host_down, "host-silent"),
    (router_has_no_route, "host-unreachable"),
    (small_mtu_outbound, "mtu-blackhole"),
    (small_mtu_inbound, "mtu-blackhole"),
    (middlebox_reads_one_segment, "hello-filtered"),
    (server_name_blocked, "hello-filtered"),
    (one_of_two_links_dead, "intermittent"),
    (first_syn_lost, "packet-loss"),
]
