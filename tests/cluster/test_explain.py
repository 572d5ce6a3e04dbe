"""`whyconn explain` on what the real kubelet, scheduler, apiserver and etcd log during faults."""

import signal

from harness import whyconn
from harness.hosts import wait_until
from harness.logs import symptoms

APISERVER = "192.0.2.2:6443"


class NewLines:
    """What a daemon logs from now on."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.start = len(daemon.text())

    def text(self):
        return self.daemon.text()[self.start:]

    def explain_after(self, phrase):
        wait_until(lambda: phrase in self.text(), f"{phrase} in {self.daemon.log}", 90, 0.2)
        name = f"/run/{self.daemon.name}.log"
        self.daemon.host.write(name, self.text())
        return whyconn.report(self.daemon.host, "explain", name)


def test_a_kubelet_that_cannot_start_and_the_refusals_around_it(cluster):
    kubelet = cluster.daemon("kubelet")
    scheduler = NewLines(cluster.daemon("kube-scheduler"))
    kubelet.stop()
    cluster.daemon("kube-apiserver").stop()
    lines, command = NewLines(kubelet), kubelet.command
    try:
        kubelet.command = [*command, "--system-reserved=memory=1000Ti"]
        kubelet.start().process.wait(120)
    finally:
        kubelet.command = command

    report = lines.explain_after("Failed to start ContainerManager")
    assert report.causes[0] == "kubelet-down", report
    assert symptoms(report)[0] == ["kubelet-exited", "refused"], report
    assert "Node Allocatable" in " ".join(report["findings"][0]["evidence"])

    row = scheduler.explain_after("connection refused").path(symptom="refused")
    assert (row["from"], row["address"]) == ("kube-scheduler", APISERVER)
    assert "first_logged" in row and "first" not in row


def test_frozen_etcd_is_not_called_a_network_fault(api_cluster):
    scheduler = api_cluster.daemon("kube-scheduler")
    wait_until(lambda: scheduler.text().rfind("successfully acquired lease") >
               scheduler.text().rfind("attempting to acquire"), "the scheduler to lead", 90, 0.2)
    lines, apiserver = NewLines(scheduler), NewLines(api_cluster.daemon("kube-apiserver"))
    api_cluster.daemon("etcd").signal(signal.SIGSTOP)

    report = lines.explain_after("Leaderelection lost")
    assert "lease-lost" in symptoms(report)[0][1:], report
    assert set(report.causes) == {"unknown"}, report
    assert "no sign of a network fault" in report["findings"][0]["evidence"][-1], report

    report = apiserver.explain_after("retrying of unary invoker failed")
    assert report.paths(symptom="etcd-timeout"), report
    assert {row["cause"] for row in report.paths(status="failed")} == {"unknown"}, report


def test_the_servers_logs_show_balancer_checks_as_harmless(api_cluster):
    logs = [NewLines(api_cluster.daemon(name)) for name in ("kube-apiserver", "etcd")]
    balancer = api_cluster.workers[0]
    # Without linger, HAProxy resets the connection before the server can accept it.
    balancer.write("/run/haproxy.cfg", "defaults\n timeout check 5s\nbackend checked\n"
                   " option tcp-check\n tcp-check connect linger\n"
                   f" server apiserver {APISERVER} check inter 700ms\n"
                   " server etcd 192.0.2.2:2379 check inter 700ms\n"
                   "frontend unused\n bind /run/haproxy.sock\n")
    haproxy = balancer.spawn("haproxy", "-db", "-f", "/run/haproxy.cfg")
    try:
        for lines in logs:
            def period():
                report = lines.explain_after(balancer.address)
                rows = report.paths(cause="health-check-noise", **{"from": balancer.address})
                return rows and rows[0]["period_ms"]
            assert 650 < wait_until(period, "a steady period", 120, 1) < 750
    finally:
        haproxy.terminate()
