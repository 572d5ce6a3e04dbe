"""--watch: outages with their length and cause, while faults come and go."""

import contextlib
import fcntl
import os
import pty
import signal
import struct
import subprocess
import termios
import threading
import time

import pytest
import yaml

from harness import servers, static_pods, whyconn
from harness.hosts import wait_until
from harness.pki import Authority
from harness.watching import Watcher

SERVER = "198.51.100.2"
API, ETCD = f"{SERVER}:6443", f"{SERVER}:2379"


def serve(lab, port, **options):
    return servers.Server(lab.server, port, servers.tls(lab.ca.issue(f"s{port}"), **options))


def watch(lab, *arguments, interval="200ms"):
    return Watcher(lab.node, "probe", "--cacert", lab.ca.crt.name, "--interval", interval,
                   *arguments)


def unblock(lab):
    lab.router.nft("flush chain inet lab forward")


def timed(action):
    """The earliest and the latest moment at which it took effect."""
    before = time.monotonic()
    action()
    return before, time.monotonic()


def assert_length(outage, began, ended, interval):
    """tests/unit/test_history.c holds it to one interval exactly. A busy machine adds a second."""
    margin = interval + 1
    seconds = outage["duration_ms"] / 1000
    assert ended[0] - began[1] - margin <= seconds <= ended[1] - began[0] + margin, outage


def test_a_twelve_second_outage(lab):
    serve(lab, 6443)
    other = serve(lab, 2379)
    lab.router.nft("table inet count {\nchain forward {\ntype filter hook forward priority -1\n"
                   "tcp dport 22 counter\n}\n}\n")
    watcher = watch(lab, API, ETCD, interval="500ms")
    watcher.wait_for(address=ETCD, status="ok")
    began = timed(lambda: lab.router.filter("forward", "tcp dport 6443 drop"))
    served = len(other.peers)
    time.sleep(12)
    ended = timed(lambda: unblock(lab))
    # A silent path takes 3.5 s to fail, which would leave four rounds for the other one.
    assert len(other.peers) - served >= 12
    failure = watcher.wait_for(address=API, status="failed")
    recovery = watcher.wait_for(address=API, status="ok")
    summary = watcher.stop()

    assert (failure["cause"], failure["previous"]["status"]) == ("port-filtered", "ok")
    assert failure["next"]
    assert summary["outages"] == [recovery["outage"]]
    outage = recovery["outage"]
    assert_length(outage, began, ended, 0.5)
    assert (outage["cause"], outage["start"]) == ("port-filtered", failure["time"])
    assert outage["exceeds_renew_deadline"]
    assert summary["renew_deadline"] == {"duration_ms": 10000, "source": "Kubernetes' default"}
    assert len(watcher.changes(address=API, status="failed")) == 1
    assert summary.returncode == 1 and not summary["findings"]

    hit, spared = summary.path(address=API), summary.path(address=ETCD)
    assert hit["lost"] >= 12 and hit["loss"] == pytest.approx(hit["lost"] / hit["connections"])
    assert (hit["outage_count"], spared["outage_count"]) == (1, 0)
    assert 0 < spared["p50_ms"] <= spared["p99_ms"]
    # The control ports were tried for the outage, not for each of its 24 rounds.
    counted = lab.router.run("nft", "list", "table", "inet", "count").stdout
    assert 1 <= int(counted.split("packets ")[1].split()[0]) <= 4, counted


def test_connections_that_outwait_a_freeze_do_not_shorten_it(lab):
    awake = threading.Event()
    awake.set()
    serve(lab, 6443, inner=servers.http(lambda request: awake.wait() and servers.response()))
    watcher = watch(lab, f"https://{API}/readyz", "--timeout", "4s", interval="500ms")
    watcher.wait_for(status="ok")
    began = timed(awake.clear)
    watcher.wait_for(status="failed")
    time.sleep(1)
    ended = timed(awake.set)
    assert_length(watcher.wait_for(status="ok")["outage"], began, ended, 0.5)


def test_the_cause_follows_a_fault_that_changes(lab):
    server = serve(lab, 6443)
    watcher = watch(lab, API, interval="500ms")
    watcher.wait_for(status="ok")
    server.stop()
    watcher.wait_for(cause="not-listening")
    lab.router.filter("forward", "tcp dport 6443 drop")
    watcher.wait_for(cause="port-filtered")
    unblock(lab)
    watcher.wait_for(cause="not-listening")
    summary = watcher.stop()
    [outage] = summary["outages"]
    assert (outage["cause"], outage["end"]) == ("not-listening", None)
    assert summary.causes == ["not-listening"]


def test_a_name_that_comes_and_goes(lab):
    serve(lab, 6443)
    watcher = watch(lab, "server.test:6443")
    watcher.wait_for(cause="dns-failing")
    lab.node.write("/etc/hosts", f"{SERVER} server.test\n")
    watcher.wait_for(address=API, status="ok")
    outage = watcher.wait_for(address=None, status="skipped")["outage"]
    assert outage["began_earlier"] and outage["end"] and not outage["abandoned"]


def test_a_rotated_certificate_is_picked_up(lab):
    serve(lab, 2379, client_ca=lab.ca)
    Authority(lab.shared, "other", "other").issue("client")
    watcher = watch(lab, f"https://{ETCD}/health", "--cert", "client.crt", "--key", "client.key",
                    interval="100ms")
    watcher.wait_for(cause="client-cert-rejected")
    lab.ca.issue("client")
    watcher.wait_for(status="ok")


def test_a_file_that_breaks_leaves_the_old_plan(lab):
    server = serve(lab, 6443)
    watcher = watch(lab, API, interval="50ms")
    watcher.wait_for(status="ok")
    lab.ca.crt.write_text("half written")
    served = len(server.peers)
    wait_until(lambda: len(server.peers) > served + 65, "the plan to be read again", 90)
    summary = watcher.stop()
    assert summary.returncode == 0 and not summary["outages"]
    assert any("could not be read again" in notice and "ca.crt" in notice
               for notice in summary["notices"])


def test_the_renew_deadline_comes_from_the_manifests(lab):
    lab.node.write("/etc/kubernetes/pki/scheduler.conf", yaml.safe_dump({
        "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "k"}}],
        "clusters": [{"name": "k", "cluster": {"server": f"https://{API}",
                                               "certificate-authority": "ca.crt"}}]}))
    lab.node.write("/etc/kubernetes/pki/ca.crt", lab.ca.crt.read_bytes())
    for program, deadline in ("kube-scheduler", "1500ms"), ("kube-controller-manager", "40s"):
        static_pods.write_manifest(lab.node, program, {
            "kubeconfig": "/etc/kubernetes/pki/scheduler.conf",
            "leader-elect-renew-deadline": deadline})
    done = whyconn.run(lab.node, "--watch", "--interval", "250ms", "--duration", "4s", "-o", "wide")
    assert done.returncode == 1
    assert ("renew deadline of 1.5 s (kube-scheduler, "
            "/etc/kubernetes/manifests/kube-scheduler.yaml") in done.stdout
    assert "not over !" in done.stdout and "Nothing listens on " + API in done.stdout


def test_a_healthy_watch_ends_by_itself_and_says_little(lab):
    serve(lab, 6443)
    watcher = watch(lab, API, "--duration", "2s", "--count", "2")
    summary = watcher.summary()
    summary.expect_healthy()
    path = summary.path()
    assert 1 <= path["rounds"] <= 10 and path["connections"] == 2 * path["rounds"]
    assert summary["outages"] == [] and not watcher.changes(status="failed")


def test_a_short_duration_still_gives_a_silent_path_its_verdict(lab):
    lab.router.filter("forward", "tcp dport 6443 drop")
    watch(lab, API, "--duration", "100ms").summary().expect("port-filtered")


def test_a_terminal_gets_a_live_table_and_then_the_summary(lab):
    server = serve(lab, 6443)
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 30, 120, 0, 0))
    process = whyconn.start(lab.node, "probe", "--cacert", "ca.crt", API, "--watch", "--interval",
                            "200ms", stdout=theirs, env={"TERM": "xterm", "NO_COLOR": "1"})
    os.close(theirs)
    screen = bytearray()

    def read():
        with contextlib.suppress(OSError), open(ours, "rb", 0) as terminal:
            while more := terminal.read(65536):
                screen.extend(more)

    def last_frame():
        return screen.decode(errors="replace").rpartition("\033[J")[2]

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    wait_until(lambda: "✓ ok" in last_frame(), "a healthy frame", 60)
    server.stop()
    wait_until(lambda: "✗ not-listening" in last_frame(), "a failed frame", 60)
    serve(lab, 6443)
    wait_until(lambda: "✓ ok" in last_frame(), "a healthy frame", 60)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 1
    reader.join()
    summary = last_frame()
    assert "Ctrl-C" not in summary and "renew deadline" not in summary
    for phrase in "LOSS", "P50", "P99", "LENGTH", "Z: Nothing listens on " + API:
        assert phrase in summary


def test_it_ends_when_its_reader_does(lab):
    server = serve(lab, 6443)
    process = whyconn.start(lab.node, "probe", "-k", API, "--watch", "--interval", "100ms",
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.readline()
    process.stdout.close()
    server.stop()
    assert process.wait(60) == 2 and b"cannot write" in process.stderr.read()


@pytest.mark.parametrize("arguments, message", [
    (["--interval", "1s"], "--interval needs --watch"),
    (["--duration", "1s"], "--duration needs --watch"),
    (["--watch", "--interval", "10us"], "at least 1ms"),
    (["--watch", "--cacert", "absent.crt"], "absent.crt")])
def test_bad_options(empty_lab, arguments, message):
    done = whyconn.run(empty_lab.host("node"), "probe", API, *arguments)
    assert done.returncode == 2 and message in done.stderr and not done.stdout


@pytest.mark.parametrize("option", ["--preflight", "--dry-run"])
def test_what_cannot_be_watched(empty_lab, option):
    done = whyconn.run(empty_lab.host("node"), option, "--watch")
    assert done.returncode == 2 and not done.stdout
    assert option in done.stderr and "none of --watch" in done.stderr


def test_the_capture_keeps_a_failure_and_not_every_round(lab):
    server = serve(lab, 6443)
    watcher = watch(lab, API, "--capture", "watch.pcapng", interval="100ms")
    wait_until(lambda: len(server.peers) >= 30, "thirty rounds", 90)
    lab.router.filter("forward", "tcp dport 6443 reject with tcp reset")
    watcher.wait_for(status="failed")
    unblock(lab)
    watcher.wait_for(status="ok")
    watcher.stop()

    def count(flag):
        return lab.node.sh(f"tcpdump -nr - 'src port 6443 and tcp[tcpflags] & {flag} != 0' "
                           "<watch.pcapng").count("\n")
    assert count("tcp-rst") >= 1
    assert 2 <= count("tcp-syn") < 20
