"""whyconn capture: other programs' connections, live."""

import signal
import socket
import stat

import pytest

from harness import clients, servers, whyconn
from harness.captures import Capture, analyze, process_status, tshark
from harness.daemon import require
from harness.hosts import really_root, wait_until
from harness.lab import IPV4, endpoint

PORT = 6443
BALANCER = "198.51.100.1"

HAPROXY = """
global
    maxconn 100
listen apiserver
    mode tcp
    timeout connect 10s
    timeout client 30s
    timeout server 30s
    bind :{port}
    server one {server}:{port} {options}
"""


def serve(lab):
    return servers.Server(lab.server, PORT, servers.tls(lab.ca.issue("server")))


def start_balancer(lab, options):
    require("haproxy")
    lab.router.write("/run/haproxy.cfg",
                     HAPROXY.format(port=PORT, server=IPV4.server, options=options))
    lab.router.spawn("haproxy", "-db", "-f", "/run/haproxy.cfg")
    lab.router.wait_listening(PORT)


def fetch(lab, address=IPV4.server, trusting=True):
    return clients.fetch(lab.node, address, PORT, clients.context(lab.ca if trusting else None))


def test_health_checks_are_set_apart_from_a_client_that_really_fails(lab):
    """The apiserver's log is full of "TLS handshake error ... EOF"."""
    serve(lab)
    capture = Capture(lab.server, "-w", "server.pcapng", output="table")
    start_balancer(lab, "check inter 500ms")
    for _ in range(3):
        assert fetch(lab, IPV4.gateway) and fetch(lab) and not fetch(lab, trusting=False)
    for cause in "client-aborted", "health-check-noise":
        wait_until(lambda: f"({cause})" in capture.out.read_text(), f"{cause} to appear", 60, 0.1)
    assert capture.stop() == 1
    assert f"{BALANCER} checks the port" in capture.out.read_text()

    report = analyze(lab.server, "server.pcapng")
    assert report.causes == ["client-aborted", "health-check-noise"], report
    checks = report.path(cause="health-check-noise", status="ok")
    assert checks["from"] == BALANCER and 450 < checks["period_ms"] < 900, report
    failing = report.path(status="failed")
    assert (failing["from"], failing["connections"]) == (IPV4.node, 3)
    working = {path["from"]: path["connections"] for path in report.paths(status="ok", cause=None)}
    assert working == {BALANCER: 3, IPV4.node: 3}, report


@pytest.mark.parametrize("option", ["send-proxy", "send-proxy-v2"])
def test_a_proxy_header_that_the_server_does_not_expect(lab, option):
    serve(lab)
    start_balancer(lab, option)
    capture = Capture(lab.server)
    assert not fetch(lab, IPV4.gateway)
    capture.report().expect("proxy-protocol-mismatch", BALANCER)


def test_a_packet_on_two_interfaces_is_no_retransmission(lab, family):
    serve(lab)
    capture = Capture(lab.router)
    assert fetch(lab, family.server)
    report = capture.report()
    report.expect_healthy()
    assert report.path(connections=1, address=endpoint(family.server, PORT))
    assert "retransmissions" not in report.path()


def test_a_connection_that_hangs_is_shown_while_it_does(lab):
    lab.router.filter("forward", f"tcp dport {PORT} drop")
    capture = Capture(lab.node, output="table")
    clients.refused(lab.node, IPV4.server, 2379)
    clients.knock(lab.node, IPV4.server, PORT)
    wait_until(lambda: "(port-filtered)" in capture.out.read_text(), "the finding", 60, 0.1)
    assert capture.stop() == 1


def test_options_choose_the_connections(lab):
    lab.router.filter("forward", "tcp dport 81 reject with icmpx admin-prohibited")
    choices = {(): {PORT}, ("--port", "80,81"): {80, 81}, ("--host", IPV4.server): {80, 81, PORT},
               ("--host", IPV4.gateway): {22}, ("--port", "80", "--host", IPV4.gateway): set(),
               ("-i", "lo"): set(), ("-i", "eth0", "tcp", "port 81 or 22"): {81, 22}}
    captures = {arguments: Capture(lab.node, *arguments) for arguments in choices}
    for port in 80, 81, PORT:
        clients.open_socket(lab.node, IPV4.server).connect_ex((IPV4.server, port))
    clients.refused(lab.node, IPV4.gateway, 22)
    for arguments, ports in choices.items():
        report = captures[arguments].report()
        failed = {int(path["address"].split(":")[1]) for path in report.paths(status="failed")}
        assert failed == ports and len(report["paths"]) == len(ports), (arguments, report)


def test_it_gives_up_its_privileges(lab):
    capture = Capture(lab.node)
    status = process_status(capture.process)
    assert int(status["CapPrm"], 16) == int(status["CapEff"], 16) == 0
    if really_root():
        assert set(status["Uid"].split() + status["Gid"].split()) == {"65534"}
        assert not status["Groups"]
    assert capture.stop() == 0


def test_it_stops_at_the_duration(lab):
    report = whyconn.report(lab.node, "capture", "--duration", "200ms")
    assert report.returncode == 0 and report["duration_ms"] >= 200 and not report["paths"]


def pour(lab, megabytes, port=PORT):
    """Sends that much over one connection, in frames that are all kept whole."""
    with clients.connect(lab.node, IPV4.server, port) as connection:
        connection.sendall(b"secret, " * (megabytes << 17))
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1)


def test_the_ring_is_bounded_and_private(lab):
    """Its folder is closed to the user that whyconn becomes."""
    servers.Server(lab.server, PORT, servers.silent)
    (lab.shared / "ring").mkdir(0o700)
    capture = Capture(lab.node, "-w", "ring/whole", "--payload", "--file-size=1", "--files=3")
    headers = Capture(lab.node, "-w", "headers")
    pour(lab, 5)
    clients.refused(lab.node, IPV4.server, 2379)
    assert "the oldest in ring/whole.2" in capture.report()["notices"][-1]
    files = sorted((lab.shared / "ring").iterdir())
    assert [file.name for file in files] == ["whole", "whole.1", "whole.2"]
    for file in files:
        assert file.stat().st_size <= 1 << 20 and stat.S_IMODE(file.stat().st_mode) == 0o600
    assert b"secret" in files[1].read_bytes() and tshark(files[1], "frame.number")
    lab.node.sh("cat ring/whole.2 ring/whole.1 ring/whole >joined")
    analyze(lab.node, "joined").expect("not-listening")
    headers.report().expect("not-listening")
    assert b"secret" not in (lab.shared / "headers").read_bytes()


def test_what_the_kernel_dropped_is_reported_and_blames_nobody(lab):
    serve(lab)
    servers.Server(lab.server, 2379, servers.silent)
    capture = Capture(lab.node, "-w", "lossy.pcapng")
    capture.process.send_signal(signal.SIGSTOP)
    for _ in range(20):
        pour(lab, 8, 2379)
        assert fetch(lab)
    capture.process.send_signal(signal.SIGCONT)
    for report in capture.report(), analyze(lab.node, "lossy.pcapng"):
        assert report["captures"][0]["dropped"] and not report["findings"], report
        assert any("no fault of the network" in notice for notice in report["notices"])


def test_bad_requests_are_clear_errors(lab):
    for arguments, phrase in [(["--port", "https"], "not a port"),
                              (["--host", "server.test"], "not an IP address"),
                              (["-i", "eth9"], "no interface eth9"),
                              (["tcp prot 80"], "the filter is not valid"),
                              (["-w", "missing/file"], "cannot write missing/file"),
                              (["--payload"], "-w")]:
        done = whyconn.run(lab.node, "capture", "--duration=1s", *arguments)
        assert (done.returncode, done.stdout) == (2, "") and phrase in done.stderr, done
    done = whyconn.run(lab.node, "capture", "--duration=1s", nobody=True)
    assert done.returncode == 2 and "CAP_NET_RAW" in done.stderr
