"""whyconn's own trouble is never a verdict about the network."""

import os
import signal
import subprocess
import time

import pytest

from harness import whyconn
from harness.faults_handshake import PORT, nameserver, serve, url
from harness.hosts import wait_until
from harness.lab import IPV4
from harness.servers import Server, read_request, response, silent

CA = "--cacert", "ca.crt"


def assert_no_verdict(done):
    """It does the job, or says that it could not."""
    assert done.returncode == 0 or (done.returncode == 2 and done.stderr), done
    assert not done.stdout or not whyconn.Report(done.stdout)["findings"], done.stdout


def test_a_low_descriptor_limit(lab):
    serve(lab, IPV4)
    nameserver(lab.router, f"server.test,{IPV4.server}")
    lab.node.write("/etc/resolv.conf", f"nameserver {IPV4.gateway}\n")
    targets = [f"{url('server.test')}?{number}" for number in range(30)]
    statuses = []
    for limit in [*range(5, 13), 30]:
        done = whyconn.run(lab.node, "probe", *CA, *targets, "-o", "json",
                           prefix=["prlimit", f"--nofile={limit}"],
                           env={"ASAN_OPTIONS": "exitcode=99:detect_leaks=0"})
        assert_no_verdict(done)
        statuses.append(done.returncode)
    assert statuses[0] == 2 and statuses[-1] == 0


@pytest.mark.parametrize("call, error", [("socket", "ENOBUFS"), ("connect", "ENOMEM"),
                                         ("sendto", "ENOBUFS"), ("recvfrom", "ENOMEM"),
                                         ("epoll_ctl", "ENOSPC")])
def test_a_kernel_that_is_short_of_memory(lab, call, error):
    inject = ["strace", "-o", "/dev/null", f"--trace={call}",
              f"--inject={call}:error={error}:when={2 if call == 'epoll_ctl' else 1}+"]
    done = whyconn.run(lab.node, "probe", *CA, serve(lab, IPV4), "-o", "json", prefix=inject,
                       env={"ASAN_OPTIONS": "exitcode=99:detect_leaks=0"})
    assert_no_verdict(done)
    assert done.returncode == 2


def test_a_full_disk_and_a_closed_pipe(lab):
    target = serve(lab, IPV4)
    reading, writing = os.pipe()
    os.close(reading)
    for out in open("/dev/full", "w"), open(writing, "w"):
        with out:
            process = whyconn.start(lab.node, "probe", *CA, target, stdout=out,
                                    stderr=subprocess.PIPE)
            assert b"cannot write the output" in process.communicate(timeout=60)[1]
            assert process.returncode == 2


def test_being_stopped_is_not_a_slow_or_silent_server(lab):
    """As with Ctrl-Z, a paused machine, or a node that swaps."""
    def answer_once_stopped(connection):
        read_request(connection)
        wait_until(lambda: started, "the process")
        started[0].send_signal(signal.SIGSTOP)
        time.sleep(0.2)
        connection.sendall(response())
        time.sleep(4)
        started[0].send_signal(signal.SIGCONT)
    started = []
    Server(lab.server, 80, answer_once_stopped)
    started.append(whyconn.start(lab.node, "probe", f"http://{IPV4.server}/", "-o", "json",
                                 stdout=subprocess.PIPE))
    whyconn.Report(started[0].communicate(timeout=60)[0]).expect_healthy()


def test_an_interface_that_vanishes(lab):
    frozen = Server(lab.server, PORT, silent)
    process = whyconn.start(lab.node, "probe", "--timeout", "4s", url(IPV4.server), "-o", "json",
                            stdout=subprocess.PIPE)
    wait_until(lambda: frozen.peers, "the connection")
    lab.node.run("ip", "link", "del", "eth0")
    report = whyconn.Report(process.communicate(timeout=60)[0], process.returncode)
    assert report.path()["status"] == "failed" and process.returncode == 1


def test_sigterm_at_any_moment(lab):
    target = serve(lab, IPV4)
    for delay in range(0, 200, 10):
        process = whyconn.start(lab.node, "probe", *CA, "--count", 50, target, "-o", "json",
                                stdout=subprocess.PIPE)
        time.sleep(delay / 1000)
        process.terminate()
        out = process.communicate(timeout=60)[0]
        assert process.returncode in (0, 2, -signal.SIGTERM)
        assert not out or "failed" not in [path["status"] for path in whyconn.Report(out)["paths"]]
