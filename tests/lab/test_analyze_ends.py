"""whyconn analyze on the captures of both ends."""

import contextlib

import pytest

from harness import clients, servers
from harness.captures import analyze, tcpdump
from harness.lab import IPV4, IPV6, endpoint

WORKING, GROUP, WAY_BACK, TARGET, REJECTED, CLOSED = 443, 2379, 2380, 6443, 10250, 10257


def start_servers(lab):
    secured = servers.tls(lab.ca.issue("server"))
    for port in WORKING, GROUP, WAY_BACK, TARGET, REJECTED:
        servers.Server(lab.server, port, secured)


def work(lab, family):
    assert clients.fetch(lab.node, family.server, WORKING, clients.context(lab.ca))


@contextlib.contextmanager
def both_ends(lab, family, *server_filter):
    with tcpdump(lab.node, "client.pcap", interface="eth0"), \
            tcpdump(lab.server, "server.pcap", *server_filter):
        work(lab, family)
        yield
        work(lab, family)


def verdicts(report):
    return {int(path["address"].rpartition(":")[2]): (path["cause"], path["confidence"])
            for path in report["paths"] if path["cause"]}


@pytest.mark.parametrize("family, nat", [(IPV4, True), (IPV6, False)], ids=["ipv4-nat", "ipv6"])
def test_where_packets_vanish(lab, family, nat):
    start_servers(lab)
    lab.router.filter("forward", f"tcp dport {GROUP} drop", f"tcp sport {WAY_BACK} drop",
                      f"tcp dport {REJECTED} reject with tcp reset")
    lab.server.filter("input", f"tcp dport {TARGET} drop")
    if nat:
        lab.router.nft("table ip nat { chain out { type nat hook postrouting priority 100\n"
                       "masquerade fully-random; }; }")
    with both_ends(lab, family):
        clients.refused(lab.node, family.server, REJECTED)
        clients.refused(lab.node, family.server, CLOSED)
        clients.knock(lab.node, family.server, GROUP, WAY_BACK, TARGET)
    lab.node.run("editcap", "-t", "-7200", "server.pcap", "late.pcapng")

    expected = {GROUP: ("dropped-in-transit", "proven"), WAY_BACK: ("dropped-in-transit", "proven"),
                TARGET: ("dropped-at-target", "proven"), REJECTED: ("firewall-reject", "proven"),
                CLOSED: ("not-listening", "likely")}
    for files in ["client.pcap", "late.pcapng"], ["late.pcapng", "client.pcap"]:
        report = analyze(lab.node, "--unfiltered", *files)
        assert verdicts(report) == expected, report
        assert report.path(status="ok")["connections"] == 2, "each is counted once"
        assert len(report["paths"]) == len(expected) + 1, report
        there, back = (endpoint(family.server, port) for port in (GROUP, WAY_BACK))
        assert f"from {family.node} to {there}" in report.path(address=there)["summary"]
        assert f"from {back} to {family.node}" in report.path(address=back)["summary"]

    # Nothing in the files shows that the server's capture would have held these two ports.
    expected |= {GROUP: ("dropped-in-transit", "likely"), REJECTED: ("firewall-reject", "likely")}
    assert verdicts(analyze(lab.node, "client.pcap", "server.pcap")) == expected


def test_a_port_that_one_capture_left_out_proves_nothing(lab):
    start_servers(lab)
    lab.server.filter("input", f"tcp dport {TARGET} drop")
    with both_ends(lab, IPV4, f"port {WORKING}"):
        clients.knock(lab.node, IPV4.server, TARGET)
    analyze(lab.node, "client.pcap", "server.pcap").expect("port-filtered", "nothing shows")


def test_a_time_that_one_capture_left_out_proves_nothing(lab):
    start_servers(lab)
    lab.server.filter("input", f"tcp dport {TARGET} drop")
    with tcpdump(lab.node, "client.pcap"):
        with tcpdump(lab.server, "before.pcap"):
            work(lab, IPV4)
        clients.knock(lab.node, IPV4.server, TARGET)
        with tcpdump(lab.server, "after.pcap"):
            work(lab, IPV4)
    with tcpdump(lab.server, "unrelated.pcap"):
        work(lab, IPV4)
    for other in "before.pcap", "after.pcap", "unrelated.pcap":
        report = analyze(lab.node, "--unfiltered", "client.pcap", other)
        assert report.causes in (["port-filtered"], ["unknown"]), report
    assert any("share no connection" in notice for notice in report["notices"])


def test_a_capture_of_one_direction_does_not_accuse_the_target(lab):
    start_servers(lab)
    lab.router.filter("forward", f"tcp sport {WAY_BACK} drop")
    with both_ends(lab, IPV4, f"dst host {IPV4.server}"):
        clients.knock(lab.node, IPV4.server, WAY_BACK)
    analyze(lab.node, "client.pcap", "server.pcap").expect("port-filtered")


def test_a_hello_that_is_dropped_or_reset_on_the_way(lab):
    start_servers(lab)
    lab.router.filter("forward", f"tcp dport {GROUP} meta length > 150 drop",
                      f"tcp dport {REJECTED} meta length > 150 reject with tcp reset")
    with both_ends(lab, IPV4):
        assert not clients.fetch(lab.node, IPV4.server, REJECTED, clients.context(lab.ca))
        connection = clients.connect(lab.node, IPV4.server, GROUP)
        connection.sendall(clients.client_hello())
        clients.wait_for_retransmissions(connection, 3)
    report = analyze(lab.node, "client.pcap", "server.pcap")
    assert verdicts(report) == {GROUP: ("dropped-in-transit", "proven"),
                                REJECTED: ("reset-in-path", "proven")}, report
    assert verdicts(analyze(lab.node, "client.pcap")) == {
        GROUP: ("unknown", "likely"), REJECTED: ("reset-in-path", "likely")}
