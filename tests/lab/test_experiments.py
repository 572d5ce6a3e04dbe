"""The follow-up experiments: their look-alikes, their manners and their bounds."""

import re

from harness import faults_network as faults
from harness.faults_handshake import PORT, closes_after_hello, serve, url
from harness.lab import IPV4
from harness.servers import Server, http, silent, tls
from harness.whyconn import probe

CA = "--cacert", "ca.crt"


def counted(host):
    chain = host.sh("nft list chain inet lab prerouting")
    return list(map(int, re.findall(r"packets (\d+)", chain)))


def test_a_ping_alone_shows_that_the_host_is_up(lab, family):
    lab.router.filter("forward", "meta l4proto tcp drop")
    target = serve(lab, family)
    probe(lab.node, *CA, target).expect("port-filtered", "answers a ping")
    probe(lab.node, *CA, target, nobody=True).expect("host-silent", "a ping: it needs root")


def test_a_small_mtu_that_is_announced_is_no_fault(lab, family):
    lab.node.run("ip", "link", "set", "eth0", "gso_max_segs", "1")
    lab.router.run("ip", "link", "set", "server", "mtu", "1300")
    probe(lab.node, *CA, "--count", 3, serve(lab, family)).expect_healthy()


def test_a_black_hole_in_both_directions(lab):
    faults.drop_large_packets(lab, lab.node)
    probe(lab.node, *CA, faults.small_mtu_inbound(lab, IPV4)).expect(
        "mtu-blackhole", "the way back fails too")


def test_a_balancer_with_one_dead_backend_is_not_a_hello_filter(lab):
    secured = tls(lab.ca.issue("server"))
    server = Server(lab.server, PORT, lambda connection: (
        secured(connection) if next(turns) % 2 else connection.recv(65536)))
    turns = iter(range(1000))
    probe(lab.node, *CA, "--count", 4, url(IPV4.server)).expect("intermittent", "handshake-closed")
    assert len(server.peers) < 30


def test_a_closing_server_rules_out_the_hello(lab):
    probe(lab.node, *CA, closes_after_hello(lab, IPV4)).expect(
        "handshake-closed", "a small one does not help")


def test_control_ports_never_see_a_connection(lab):
    bystander = Server(lab.server, 2379, silent)
    probe(lab.node, *CA, faults.security_group(lab, IPV4)).expect("port-filtered", "port 2379")
    assert not bystander.peers


def test_two_faults_at_once(lab):
    target = faults.small_mtu_outbound(lab, IPV4)
    lab.router.filter("forward", "tcp dport 2379 drop")
    Server(lab.server, 80, http())
    report = probe(lab.node, *CA, target, url(IPV4.server, 2379), f"http://{IPV4.server}/")
    assert [path["cause"] for path in report["paths"]] == ["mtu-blackhole", "port-filtered", None]


def test_all_paths_to_a_dead_host_share_one_survey_and_one_finding(lab):
    lab.router.filter("prerouting", "tcp dport 22 counter")
    faults.host_down(lab, IPV4)
    report = probe(lab.node, *(url(IPV4.server, port) for port in range(7000, 7040)))
    assert len(report.expect("host-silent")["paths"]) == 40
    assert 1 <= counted(lab.router)[0] <= 5, "one connection's SYNs"


def test_many_dead_hosts_are_not_scanned(lab):
    lab.router.nft("""
        table inet lab {
            set surveyed { type ipv4_addr; flags dynamic; }
            chain prerouting {
                type filter hook prerouting priority 0
                tcp dport != { 22, 443, 2379, 2380, 6443, 10250, 80 } counter
                tcp dport 22 add @surveyed { ip daddr }
                ip daddr 198.18.0.0/15 drop
            }
        }""")
    targets = "".join(f"tcp://198.18.{n // 250}.{n % 250 + 1}:80\n" for n in range(2000))
    report = probe(lab.node, "--targets", "-", input=targets)
    assert len(report.paths(status="failed")) == 2000
    assert set(report.causes) == {"host-silent", "unknown"}
    assert 1 <= lab.router.sh("nft list set inet lab surveyed").count("198.18.") <= 48
    assert counted(lab.router) == [0]
