"""Trouble with a capture itself ends in a clear error, and never in a verdict on the network."""

import gzip
import signal
import struct
import subprocess

import pytest

from harness import clients, servers, whyconn
from harness.captures import Capture, analyze
from harness.lab import IPV4

PORT = 6443


def test_a_gzip_bomb_is_refused(empty_lab):
    """gzip members can be joined, so 12 MB make this file of 10 GB."""
    header = struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1)
    packet = struct.pack("<IIII", 1, 0, 65535, 65535) + bytes(65535)
    (empty_lab.shared / "bomb.gz").write_bytes(
        gzip.compress(header) + gzip.compress(packet * 160) * 1000)
    done = whyconn.run(empty_lab.host("node"), "analyze", "bomb.gz")
    assert (done.returncode, done.stdout) == (2, "")
    assert "bomb.gz expands more than 200 times" in done.stderr


def fetch(lab):
    assert clients.fetch(lab.node, IPV4.server, PORT, clients.context(lab.ca))


def expect_trouble(capture, phrase):
    """It stops by itself, and still reports what it saw."""
    assert capture.process.wait(60) == 2
    assert phrase in capture.err.read_text()
    report = whyconn.Report(capture.out.read_text())
    assert not report["findings"] and report.paths(status="ok"), report


@pytest.fixture
def small_disk(lab):
    servers.Server(lab.server, PORT, servers.tls(lab.ca.issue("server")))
    lab.node.sh("mkdir /run/disk; mount -t tmpfs -o size=8k tmpfs /run/disk")
    return "/run/disk/packets.pcapng"


def test_a_full_disk_ends_a_capture(lab, small_disk):
    capture = Capture(lab.node, "-w", small_disk)
    for _ in range(10):
        fetch(lab)
    expect_trouble(capture, f"cannot write {small_disk}: No space left on device")
    report = analyze(lab.node, small_disk)
    assert not report["findings"] and "cut off" in report["notices"][0], report


def test_a_full_disk_fails_a_probe_but_not_its_path(lab, small_disk):
    done = whyconn.run(lab.node, "probe", "--cacert=ca.crt", "--count=10", "--capture", small_disk,
                       "-o", "json", f"{IPV4.server}:{PORT}")
    assert done.returncode == 2 and "No space left on device" in done.stderr, done
    whyconn.Report(done.stdout).expect_healthy()


def test_an_interface_that_vanishes(lab):
    """With a handshake under way. A capture of all interfaces goes on."""
    server = servers.Server(lab.server, PORT, servers.tls(lab.ca.issue("server")))
    one, every = Capture(lab.node, "-i", "eth0", "-w", "one.pcapng"), Capture(lab.node)
    fetch(lab)
    server.handle = servers.silent
    clients.connect(lab.node, IPV4.server, PORT).sendall(clients.client_hello())
    lab.node.run("ip", "link", "delete", "eth0")
    expect_trouble(one, "The interface disappeared")
    for report in analyze(lab.node, "one.pcapng"), every.report():
        assert not report["findings"] and len(report["paths"]) == 2, report


@pytest.mark.parametrize("nohup", [False, True], ids=["plain", "nohup"])
def test_a_terminal_that_hangs_up_loses_no_packet(lab, nohup):
    """As when ssh is cut. Under nohup the capture goes on."""
    servers.Server(lab.server, PORT, servers.tls(lab.ca.issue("server")))
    capture = Capture(lab.node, "-w", "kept.pcapng", prefix=["nohup"] * nohup)
    fetch(lab)
    capture.process.send_signal(signal.SIGHUP)
    if nohup:
        with pytest.raises(subprocess.TimeoutExpired):
            capture.process.wait(1)
        fetch(lab)
        capture.stop()
    assert capture.process.wait(60) == 0
    for report in whyconn.Report(capture.out.read_text()), analyze(lab.node, "kept.pcapng"):
        assert report.path(status="ok")["connections"] == 1 + nohup, report
