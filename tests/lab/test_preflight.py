"""Before kubeadm init: can this node reach itself at its external address, and if not, why?"""

import pytest

from harness import whyconn
from harness.daemon import require
from harness.faults_handshake import replying, tinyproxy
from harness.faults_host import listener
from harness.hosts import wait_until
from harness.lab import IPV4, endpoint
from harness.servers import Server, http, response

BALANCER = "--balancer", IPV4.server


def preflight(lab, *arguments, **options):
    return whyconn.sweep(lab.node, "--preflight", *arguments, **options)


def hairpin(lab, family):
    """The router gives the node an external address, which works from inside too."""
    lab.router.nft(f"""
        table {family.nft} nat {{
            chain prerouting {{
                type nat hook prerouting priority dstnat
                {family.nft} daddr {family.elsewhere} dnat to {family.node}
            }}
            chain postrouting {{
                type nat hook postrouting priority srcnat
                ct status dnat masquerade
            }}
        }}""")
    return "--external-ip", family.elsewhere


def haproxy(lab, *servers):
    require("haproxy")
    lines = ["global", "maxconn 100", "listen api", "mode tcp", "timeout connect 1s",
             "timeout client 30s", "timeout server 30s", "bind :6443",
             *(f"server s{number} {server}" for number, server in enumerate(servers)), ""]
    lab.server.write("/run/haproxy.cfg", "\n".join(lines))
    process = lab.server.spawn("haproxy", "-db", "-f", "/run/haproxy.cfg")
    lab.server.wait_listening(6443)
    return process


def test_a_working_hairpin(lab, family):
    report = preflight(lab, *hairpin(lab, family), nobody=True)
    report.expect_healthy()
    assert len(report.paths(status="ok")) == 5
    assert report.path(origin="--external-ip")["evidence"] == [
        f"the token came back to this process, from {family.gateway}"]
    listener(lab.node, "kube-apiserver", "::")


@pytest.mark.parametrize("nobody", [False, True], ids=["root", "nobody"])
def test_incident_e_no_hairpin(lab, family, nobody):
    lab.router.filter("prerouting", f"{family.nft} daddr {family.elsewhere} drop")
    preflight(lab, "--external-ip", family.elsewhere, nobody=nobody).expect(
        "hairpin-broken", f"answers on {endpoint(family.node, 6443)}")


def test_incident_e_the_router_takes_the_address_for_its_own(lab, family):
    lab.router.run("ip", "address", "add", family.elsewhere, "dev", "lo")
    preflight(lab, "--external-ip", family.elsewhere).expect("hairpin-broken", "RST")


def test_incident_e_security_group(lab, family):
    lab.router.filter("forward", "tcp dport 6443 drop")
    preflight(lab, *hairpin(lab, family)).expect(
        "port-filtered", "a broken hairpin: another port comes back")


def test_incident_e_proxy_variables(lab):
    tinyproxy(lab.server, "ConnectPort 443")
    env = {"HTTPS_PROXY": f"http://{IPV4.server}:3128", "NO_PROXY": IPV4.node}
    preflight(lab, *hairpin(lab, IPV4), env=env).expect(
        "proxy-denied", "without the proxy, the connection works",
        f"NO_PROXY={IPV4.node},{IPV4.elsewhere}")


def test_the_address_is_someone_elses(lab):
    Server(lab.server, 6443, replying(response(400)))
    preflight(lab, "--external-ip", IPV4.server).expect("wrong-destination", "HTTP/1.1 400")


def test_the_address_from_the_cloud(lab):
    hairpin(lab, IPV4)
    Server(lab.server, 80, http(lambda request: response(body=IPV4.elsewhere)))
    report = preflight(lab, "--cloud", "gcp", "--metadata-url", f"http://{IPV4.server}")
    report.expect_healthy()
    assert report.path(origin="--cloud gcp")["address"] == f"{IPV4.elsewhere}:6443"


def test_a_port_in_use_is_left_alone(lab):
    listener(lab.node, "kubelet", "0.0.0.0", 10250)
    report = preflight(lab)
    report.expect_healthy()
    assert "in use by kubelet" in repr(report.path(status="skipped"))


def test_a_balancer_that_passes_it_on(lab):
    Server(lab.router, 6443, replying(response(400)))
    haproxy(lab, f"{IPV4.node}:6443", f"{IPV4.gateway}:6443")
    report = preflight(lab, *BALANCER)
    report.expect_healthy()
    assert "came back" in repr(report.path(kind="node-apiserver"))


def test_a_balancer_needs_time(lab):
    balancer = haproxy(lab, f"{IPV4.node}:6443 check inter 1s rise 4")
    wait_until(lambda: "is DOWN" in balancer.log.read_text(), "the first check")
    report = preflight(lab, *BALANCER)
    assert report.path(kind="node-apiserver")["status"] == "unknown"
    assert not report["findings"] and not report.returncode and "--wait" in report["notices"][0]
    preflight(lab, *BALANCER, "--wait", "40s").expect_healthy()


def test_a_balancer_that_never_admits_the_node(lab):
    haproxy(lab)
    preflight(lab, *BALANCER, "--wait", "1s").expect("wrong-destination")


def test_a_balancer_that_only_an_apiserver_can_satisfy(lab):
    balancer = haproxy(lab, f"{IPV4.node}:6443 check check-ssl verify none inter 200ms")
    wait_until(lambda: "is DOWN" in balancer.log.read_text(), "the first check")
    report = preflight(lab, *BALANCER, "--wait", "2s")
    assert not report["findings"] and f"health check from {IPV4.server}" in report["notices"][0]


def test_a_balancer_that_sends_a_proxy_header(lab):
    haproxy(lab, f"{IPV4.node}:6443 send-proxy-v2")
    preflight(lab, *BALANCER).expect("proxy-protocol-mismatch")


def test_a_balancers_name_fails_without_waiting(lab):
    preflight(lab, "--balancer", "api.test:443").expect("dns-failing")


def test_options_that_do_not_go_together(lab):
    for arguments, message in [(BALANCER, "--balancer needs --preflight"),
                               (["--preflight", "--wait", "1s"], "--wait needs --balancer"),
                               (["--preflight", "--nodes"], "needs no cluster"),
                               (["--preflight", "--external-ip", "api.test"], "--balancer")]:
        done = whyconn.run(lab.node, *arguments)
        assert done.returncode == 2 and message in done.stderr
