"""whyconn analyze on one capture: what tcpdump records in the lab, in the forms people have."""

import fcntl
import gzip
import json
import signal
import ssl
import subprocess
import sys
import termios

import pytest

from harness import clients, servers, whyconn
from harness.captures import analyze, catches_ctrl_c, process_status, tcpdump, tshark
from harness.hosts import wait_until
from harness.lab import IPV4, Lab, endpoint

PORT, CLOSED = 6443, 2379


def serve(lab, port=PORT, **options):
    return servers.Server(lab.server, port, servers.tls(lab.ca.issue(f"server{port}"), **options))


def summary(report):
    return sorted((path["address"], path["cause"] or path["status"], path["connections"])
                  for path in report["paths"])


MIXED = [(f"{IPV4.server}:{CLOSED}", "not-listening", 2),
         (f"{IPV4.server}:{PORT}", "client-aborted", 1), (f"{IPV4.server}:{PORT}", "ok", 5)]


def mixed_traffic(lab, address=IPV4.server):
    for _ in range(2):
        clients.refused(lab.node, address, CLOSED)
    assert not clients.fetch(lab.node, address, PORT, clients.context())
    for version in [ssl.TLSVersion.TLSv1_2] * 2 + [ssl.TLSVersion.TLSv1_3] * 3:
        assert clients.fetch(lab.node, address, PORT, clients.context(lab.ca, version=version))


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """One piece of traffic, as several interfaces saw it."""
    with Lab(tmp_path_factory.mktemp("recorded")) as lab:
        serve(lab.routed())
        with tcpdump(lab.node, "ethernet.pcap", "tcp", interface="eth0"), \
                tcpdump(lab.node, "cooked.pcap", "-y", "LINUX_SLL"), \
                tcpdump(lab.router, "twice.pcap", "--nano"):
            mixed_traffic(lab)
        yield lab


def test_connections_are_grouped_with_their_filter(recorded):
    report = analyze(recorded.node, "ethernet.pcap")
    assert summary(report) == MIXED and report.returncode == 1
    refusals = report.path(cause="not-listening")
    assert refusals["from"] == IPV4.node and refusals["first"] <= refusals["last"]
    packets = tshark(recorded.shared / "ethernet.pcap", "tcp.flags.reset",
                     display=refusals["filter"])
    assert [flag in ("1", "True") for [flag] in packets] == [False, True] * 2


def test_every_form_gives_the_same_result(recorded):
    recorded.node.sh("""
        editcap -F pcapng ethernet.pcap next.pcapng
        editcap -F pcap -C 14 -L -T rawip ethernet.pcap raw.pcap
        mergecap -w merged.pcapng ethernet.pcap cooked.pcap raw.pcap
        gzip -k twice.pcap next.pcapng""")
    for name in ("cooked.pcap", "twice.pcap", "next.pcapng", "raw.pcap", "merged.pcapng",
                 "twice.pcap.gz", "next.pcapng.gz"):
        report = analyze(recorded.node, name)
        assert summary(report) == MIXED and not report["notices"], name
        assert not any("retransmissions" in path for path in report["paths"]), name
    for name in "ethernet.pcap", "next.pcapng.gz":
        piped = analyze(recorded.node, "-", prefix=["sh", "-c", f'cat {name} | "$@"', "sh"])
        assert summary(piped) == MIXED


def test_headers_alone_raise_no_false_alarm(recorded):
    recorded.node.run("editcap", "-s", "68", "ethernet.pcap", "headers.pcapng")
    assert analyze(recorded.node, "headers.pcapng").causes == ["not-listening"]


def test_a_file_that_is_cut_off_gives_its_results_and_a_notice(recorded):
    whole = (recorded.shared / "ethernet.pcap").read_bytes()
    recorded.node.run("editcap", "-F", "pcapng", "ethernet.pcap", "whole.pcapng")
    for content, phrase in [(whole[:-5], "cut off"), (gzip.compress(whole)[:-200], "cut off"),
                            ((recorded.shared / "whole.pcapng").read_bytes()[:-150], "cut off"),
                            (whole + bytes(4096), "damaged")]:
        (recorded.shared / "cut").write_bytes(content)
        report = analyze(recorded.node, "cut")
        assert sorted(report.causes) == ["client-aborted", "not-listening"]
        assert [phrase in notice for notice in report["notices"]] == [True], report


def unread(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


@pytest.mark.parametrize("form", ["pcap", "pcapng", "pcap.gz"])
@pytest.mark.parametrize("behind", [False, True], ids=["waiting", "behind"])
def test_ctrl_c_reports_all_that_came_through_a_pipe(recorded, form, behind):
    """The writer keeps the pipe open. When whyconn is behind, the rest is still in the pipe."""
    recorded.node.run("editcap", "-F", form.removesuffix(".gz"), "ethernet.pcap", "piped")
    content = (recorded.shared / "piped").read_bytes()
    content = gzip.compress(content) if form.endswith(".gz") else content
    process = whyconn.start(recorded.node, "analyze", "-o", "json", "-", bufsize=0,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    first = 100 if behind else len(content)
    process.stdin.write(content[:first])
    wait_until(lambda: not unread(process.stdin), "whyconn to read")
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: process_status(process)["State"].startswith("T"), "whyconn to stop")
    process.stdin.write(content[first:])
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGCONT)
    assert process.wait(60) == 1
    report = whyconn.Report(process.stdout.read())
    assert summary(report) == MIXED and report["interrupted"] and not report["notices"], report
    assert report["captures"][0]["packets"] == len(tshark(recorded.shared / "piped", "frame.len"))


def test_ctrl_c_waits_for_what_tcpdump_writes_as_it_ends(lab):
    """Without -U it holds a few packets, and even the file's header, until then."""
    writer = lab.node.popen("tcpdump", "-Z", "root", "-ni", "eth0", "--immediate-mode", "-w", "-",
                            "tcp", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert b"listening on" in writer.stderr.readline()
    process = whyconn.start(lab.node, "analyze", "-o", "json", "-", stdin=writer.stdout,
                            stdout=subprocess.PIPE)
    clients.refused(lab.node, IPV4.server, CLOSED)
    wait_until(lambda: catches_ctrl_c(process), "whyconn to read")
    wait_until(lambda: process_status(writer)["State"].startswith("S"), "tcpdump to catch up")
    process.send_signal(signal.SIGINT)
    writer.send_signal(signal.SIGINT)
    report = whyconn.Report(process.communicate(timeout=60)[0])
    assert summary(report) == [(f"{IPV4.server}:{CLOSED}", "not-listening", 1)]


def test_what_is_no_capture_is_a_clear_error(recorded):
    recorded.node.sh("""
        tcpdump -Z root -nr ethernet.pcap >text.txt
        editcap -T ieee-802-11 ethernet.pcap wifi.pcapng
        : >empty.pcap""")
    for arguments, phrase in [(["text.txt"], "text.txt is not a pcap or pcapng file"),
                              (["empty.pcap"], "empty.pcap is empty"),
                              (["missing.pcap"], "No such file"), (["."], "Is a directory"),
                              (["wifi.pcapng"], "802.11"), ([], "give one capture file"),
                              (["cooked.pcap", "cooked.pcap"], "given twice")]:
        done = whyconn.run(recorded.node, "analyze", *arguments)
        assert (done.returncode, done.stdout) == (2, "") and phrase in done.stderr, done


def test_inside_vxlan(lab):
    for host, own, remote in (lab.node, 1, IPV4.server), (lab.server, 2, IPV4.node):
        host.sh(f"ip link add overlay up type vxlan id 1 remote {remote} dstport 8472\n"
                f"ip address add 198.18.0.{own}/24 dev overlay")
    serve(lab)
    with tcpdump(lab.router, "outside.pcap", interface="node"), tcpdump(lab.node, "both.pcap"):
        mixed_traffic(lab, "198.18.0.2")
    expected = [(address.replace(IPV4.server, "198.18.0.2"), *rest) for address, *rest in MIXED]
    for name in "outside.pcap", "both.pcap":
        assert summary(analyze(lab.node, name)) == expected


def test_tls_inside_connect(lab, family):
    secured = servers.tls(lab.ca.issue("server"))

    def proxy(connection):
        servers.read_request(connection)
        connection.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        secured(connection)
    servers.Server(lab.server, 3128, proxy)
    with tcpdump(lab.node, "tunnel.pcap"):
        for context in clients.context(lab.ca), clients.context():
            connection = clients.connect(lab.node, family.server, 3128)
            connection.sendall(b"CONNECT server.test:443 HTTP/1.1\r\n\r\n")
            servers.read_request(connection)
            clients.fetch_over(connection, context)
    report = analyze(lab.node, "tunnel.pcap")
    report.expect("client-aborted", "asks for the name server.test")
    assert report.path(status="ok")["address"] == endpoint(family.server, 3128)


def test_what_tls_12_shows_in_the_clear(lab):
    """The name is the sender's own text, and must stay text."""
    expired = lab.ca.issue("old", days=(-30, -2), common_name="old\x1b[2J")
    servers.Server(lab.server, PORT, servers.tls(expired))
    serve(lab, 2379, client_ca=lab.ca)
    context = clients.context(lab.ca, version=ssl.TLSVersion.TLSv1_2)
    with tcpdump(lab.node, "old.pcap"):
        for port in PORT, 2379:
            assert not clients.fetch(lab.node, IPV4.server, port, context)
    report = analyze(lab.node, "old.pcap")
    assert sorted(report.causes) == ["cert-expired", "client-cert-rejected"]
    assert "expired on" in json.dumps(report.path(cause="cert-expired"))
    out = whyconn.run(lab.node, "analyze", "-o", "wide", "old.pcap").stdout
    assert "CN=old" in out and "\x1b" not in out and "fatal alert" in out


def test_clients_that_leave(lab):
    """One bare connection is nobody's check, and no failure."""
    serve(lab)
    with tcpdump(lab.node, "left.pcap"):
        clients.connect(lab.node, IPV4.server, PORT).close()
        with clients.connect(lab.node, IPV4.server, PORT) as connection:
            connection.sendall(clients.client_hello())
            connection.recv(1)
    report = analyze(lab.node, "left.pcap")
    # On a busy machine the client may seem to have waited for more.
    assert report.causes in (["client-aborted"], ["unknown"]), report
    assert "in mid-handshake" in report["findings"][0]["summary"]
    assert report.path(status="ok")["connections"] == 1


def test_answers_that_never_reach_the_client(lab):
    serve(lab)
    lab.router.filter("forward", f"tcp sport {PORT} drop")
    with tcpdump(lab.server, "server.pcap"):
        clients.knock(lab.node, IPV4.server, PORT)
    analyze(lab.node, "server.pcap").expect("unknown", f"the answers do not get to {IPV4.node}")
