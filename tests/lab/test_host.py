"""Faults in this host's routes, neighbours and sockets, and what only looks like them."""

import json
import signal
import socket

import pytest

from harness import faults_host as faults
from harness.faults_host import PORT, add_bridge, listener, program, target
from harness.lab import IPV4, endpoint
from harness.servers import Server, silent
from harness.whyconn import probe

# All that honest ignorance may say about a path on which nothing answers.
SILENCE = {"host-silent", "port-filtered", "unknown"}


def as_both(host, *arguments):
    """The reports of root and of nobody."""
    return probe(host, *arguments), probe(host, *arguments, nobody=True)


def says(report, phrase):
    return phrase in json.dumps(report["findings"])


def drop_at_router(lab):
    lab.router.filter("forward", f"tcp dport {PORT} drop")


def test_absent_neighbour(lab, family):
    for report in as_both(lab.node, faults.absent_neighbour(lab, family)):
        report.expect("no-neighbour", family.absent_neighbour, "eth0")


def test_absent_gateway_is_one_finding_for_all_behind_it(lab, family):
    report = probe(lab.node, faults.absent_gateway(lab, family), target(family.elsewhere),
                   nobody=True)
    finding = report.expect("no-neighbour", f"The gateway {family.absent_neighbour}")
    assert len(finding["paths"]) == 2


def test_gateway_that_has_just_gone(lab, family):
    """The kernel trusts its entry for half a minute more."""
    Server(lab.server, PORT, silent)
    probe(lab.node, target(family.server)).expect_healthy()
    lab.router.run("ip", "address", "flush", "dev", "node")
    probe(lab.node, target(family.server)).expect("no-neighbour", "still remembers")


def test_stale_neighbour_is_no_fault(lab, family):
    mac = lab.router.sh("ip -br link show node").split()[2]
    lab.router.filter("input", "meta l4proto tcp drop", "icmp type echo-request drop",
                      "icmpv6 type echo-request drop")
    for nobody in False, True:
        lab.node.sh(f"ip neighbour replace {family.gateway} lladdr {mac} nud stale dev eth0")
        report = probe(lab.node, target(family.gateway), nobody=nobody)
        assert set(report.causes) <= SILENCE and says(report, "is by eth0"), report


def test_docker_bridge_hides_the_server(lab, family):
    lab.node.sysctl("ipv4/conf/all/rp_filter", 2)
    root, nobody = as_both(lab.node, faults.docker_bridge_overlaps(lab, family))
    root.expect("route-shadowed", "docker0", "forced out by eth0", confidence="proven")
    nobody.expect("route-shadowed", "docker0")


def test_pod_bridge_hides_the_server(lab, family):
    lab.node.sysctl("ipv4/conf/all/rp_filter", 2)
    Server(lab.server, PORT, silent)
    add_bridge(lab.node, "cni0", family.server + "00")
    probe(lab.node, target(family.server)).expect("route-shadowed", "cni0", confidence="proven")


def test_pod_that_has_gone_is_not_a_shadowed_route(lab, family):
    add_bridge(lab.node, "cni0", family.elsewhere + "0")
    probe(lab.node, target(family.elsewhere)).expect("no-neighbour", "cni0", "own pods")


def test_neighbour_is_sought_where_nat_leads(lab, family):
    lab.node.nft(f"""table inet nat {{ chain output {{
        type nat hook output priority -100
        tcp dport 443 dnat {family.nft} to {endpoint(family.absent_neighbour, PORT)}
    }}; }}""")
    report = probe(lab.node, target(family.elsewhere, 443))
    report.expect("no-neighbour", f"{family.absent_neighbour} does not answer", "translates")


def test_reverse_path_filter(lab):
    url = faults.replies_come_by_another_link(lab, IPV4)
    root, nobody = as_both(lab.node, url)
    root.expect("reverse-path-filter", "arrive on eth1", "uses eth0")
    assert nobody.causes == ["reverse-path-filter"] or says(nobody, "rp_filter discarded"), nobody
    lab.node.sysctl("ipv4/conf/eth1/rp_filter", 2)
    probe(lab.node, url).expect_healthy()


def test_reverse_path_drops_of_other_traffic(lab):
    faults.replies_come_by_another_link(lab, IPV4)
    drop_at_router(lab)
    lab.server.spawn("python3", "-c", f"""if True:
        import socket, time
        noise = socket.socket(type=socket.SOCK_DGRAM)
        for _ in range(100_000):
            noise.sendto(b"", ("{IPV4.node}", 9))
            time.sleep(0.0005)""")
    root, nobody = as_both(lab.node, target(IPV4.server))
    assert set(root.causes + nobody.causes) <= SILENCE, (root, nobody)
    assert says(nobody, "rp_filter discarded"), nobody


def test_ports_exhausted(lab, family):
    root, nobody = as_both(lab.node, faults.leaked_connections(lab, family))
    root.expect("ports-exhausted", "16 of the 16", "leaker (pid", confidence="proven")
    nobody.expect("ports-exhausted", "needs root")


def test_no_source_address_is_not_exhaustion(lab):
    lab.node.sh("ip -6 address flush dev lo; ip -6 address flush dev eth0;"
                "ip -6 route replace default dev eth0")
    probe(lab.node, target("2001:db8:2::2")).expect("no-route")


@pytest.mark.parametrize("kind", ["blackhole", "prohibit", "unreachable"])
def test_route_that_refuses(lab, family, kind):
    lab.node.run("ip", "route", "add", kind, family.server)
    for report in as_both(lab.node, target(family.server)):
        report.expect("no-route", f"type {kind}")


def test_wrong_bind_address(lab, family):
    root, nobody = as_both(lab.node, faults.bound_to_loopback(lab, family))
    root.expect("wrong-bind-address", "kube-apiserver (pid", confidence="proven")
    nobody.expect("wrong-bind-address", f"not on {family.node}", "needs root")


def test_listener_of_the_other_family(lab, family):
    listener(lab.node, "etcd", "::" if family is IPV4 else "0.0.0.0")
    other = "IPv6" if family is IPV4 else "IPv4"
    probe(lab.node, target(family.node)).expect("wrong-bind-address", f"takes {other} only")


def test_closed_local_port(lab, family):
    listener(lab.node, "etcd", family.node, port=2379)
    for report in as_both(lab.node, faults.local_port_closed(lab, family)):
        report.expect("not-listening", "not the network", confidence="proven")


def test_local_listener_says_nothing_of_a_remote_port(lab, family):
    bound = faults.bound_to_loopback(lab, family)
    report = probe(lab.node, bound, target(family.server))
    assert sorted(report.causes) == ["not-listening", "wrong-bind-address"], report
    assert report.path(cause="not-listening")["confidence"] == "likely"


def test_reset_by_a_rule_in_front_of_a_listener(lab, family):
    """The listener is on ::, and serves IPv4 too."""
    Server(lab.node, PORT, silent)
    probe(lab.node, target(family.node)).expect_healthy()
    lab.node.filter("input", f"tcp dport {PORT} reject with tcp reset")
    for report in as_both(lab.node, target(family.node)):
        assert report.causes in (["local-firewall"], ["unknown"]), report
        assert says(report, "listens on [::]:6443"), report


def test_accept_queue_full(lab, family):
    root, nobody = as_both(lab.node, faults.server_stops_accepting(lab, family))
    root.expect("accept-queue-full", "kube-apiserver (pid", "backlog is 1", confidence="proven")
    nobody.expect("accept-queue-full")


def test_queue_at_its_backlog_still_takes_one(lab):
    listener(lab.node, "etcd", IPV4.node, backlog=1)
    program(lab.node, "client", f"held = socket.create_connection({(IPV4.node, PORT)})")
    probe(lab.node, target(IPV4.node)).expect_healthy()


def test_stopped_server_is_named(lab):
    listener(lab.node, "etcd", IPV4.node).send_signal(signal.SIGSTOP)
    report = probe(lab.node, "--timeout", "2s", endpoint(IPV4.node, PORT))
    assert says(report, "etcd (pid") and says(report, "stopped by a signal"), report


def test_owner_of_a_port_that_does_not_speak_tls(lab):
    program(lab.node, "squatter", f"""if True:
        import threading
        server = socket.create_server(("", {PORT}))
        def greet():
            held = []
            for _ in range(100):
                held.append(server.accept()[0])
                held[-1].sendall(b"SSH-2.0-Lab\\r\\n")
        threading.Thread(target=greet).start()""")
    probe(lab.node, endpoint(IPV4.node, PORT)).expect("not-tls", "squatter (pid")


def test_duplicate_address(lab, family):
    root, nobody = as_both(lab.node, faults.two_hosts_one_address(lab, family))
    macs = [host.sh("ip -br link show eth1").split()[2] for host in lab.hosts[-2:]]
    root.expect("duplicate-address", *macs)
    nobody.expect("not-listening", "whether two hosts have the address", confidence="likely")


def test_one_claimant_is_no_duplicate(lab, family):
    address, _ = faults.add_switch(lab, family, 1)
    probe(lab.node, target(address)).expect("not-listening")


def test_two_faults_at_once(lab, family):
    report = probe(lab.node, faults.absent_neighbour(lab, family),
                   faults.server_stops_accepting(lab, family))
    assert sorted(report.causes) == ["accept-queue-full", "no-neighbour"], report


def test_full_conntrack_table_that_drops_nothing_of_ours(lab):
    """The limit is the machine's, so the node is only shown a lower one."""
    drop_at_router(lab)
    lab.node.filter("output", "ct state new accept")
    lab.node.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(b"", (IPV4.server, 9))
    lab.node.sh("echo 1 >/run/limit; mount -n --bind /run/limit "
                "/proc/sys/net/netfilter/nf_conntrack_max")
    report = probe(lab.node, target(IPV4.server))
    assert set(report.causes) <= SILENCE and says(report, "is at its limit"), report


def test_hundreds_of_failures_all_get_their_facts(lab):
    report = probe(lab.node, *(target(IPV4.node, port) for port in range(1000, 1500)))
    assert len(report.paths(cause="not-listening", confidence="proven")) == 500
