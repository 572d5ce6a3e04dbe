"""`whyconn explain --probe`: what it sends, and what it adds to the log's findings."""

import pytest

from harness import servers, whyconn
from harness.logs import bare_connect, explain, klog, refused, request
from harness.pki import Authority

SERVER = "198.51.100.2"
API, ETCD = f"{SERVER}:6443", f"{SERVER}:2379"


def timed_out(endpoint):
    return klog(request(endpoint, f"dial tcp {endpoint}: i/o timeout"))


def test_only_with_probe_is_anything_sent_and_never_the_logged_request(lab):
    requests = []
    server = servers.Server(lab.server, 6443, servers.tls(lab.ca.issue("server"), servers.http(
        lambda request: requests.append(request) or servers.response())))
    lines = [klog(refused(API)), timed_out(API), bare_connect(f"{SERVER}:6443")]
    explain(lab.node, lines)
    assert not server.peers

    report = explain(lab.node, lines, "--probe")
    assert [request.split()[:2] for request in requests] == [["GET", "/readyz"]]
    probe = report.path(kind="custom", address=API, status="ok")
    assert "--cacert" in probe["unchecked"][0]
    for symptom in "refused", "connect-timeout":
        assert f"probed now from node: {API} answers" in report.path(symptom=symptom)["evidence"]


def test_a_probe_settles_what_the_log_leaves_open(lab):
    lab.router.filter("forward", "tcp dport 6443 drop")
    report = explain(lab.node, [timed_out(API)], "--probe")
    assert report.causes == ["unknown", "port-filtered"], report
    assert "(port-filtered)" in report["findings"][0]["evidence"][-1]
    [index] = report["findings"][1]["paths"]
    assert report["paths"][index]["origin"] == "standard input:1"


def test_a_credential_that_was_not_given_is_no_fault(lab):
    servers.Server(lab.server, 2379, servers.tls(lab.ca.issue("etcd"), client_ca=lab.ca))
    lines = [klog(request(ETCD, "x509: certificate signed by unknown authority"))]
    report = explain(lab.node, lines, "--probe")
    assert report.path(kind="custom")["cause"] is None, report
    assert "give --cacert" in " ".join(report.expect("cert-untrusted")["unchecked"])

    stranger = Authority(lab.shared, "stranger", "stranger")
    report = explain(lab.node, lines, "--probe", "--cacert", stranger.crt.name)
    assert report.path(kind="custom")["cause"] == "cert-untrusted", report


def test_what_is_not_probed_is_named(empty_lab):
    lines = [klog(refused("x.x.x.x:6443")), "dial unix /run/a.sock: connect: connection refused"]
    report = explain(empty_lab.host("laptop"), lines, "--probe")
    assert not report.paths(kind="custom")
    assert report["notices"] == ["x.x.x.x:6443 was not probed: the address is redacted",
                                 "/run/a.sock was not probed: it is not a TCP endpoint",
                                 "the log names no endpoint that can be probed"]


@pytest.mark.parametrize("arguments, message", [
    (["--cacert", "ca.crt"], "--cacert needs --probe"),
    (["--timeout", "1s"], "--timeout needs --probe"),
    (["--probe", "port-filtered"], "--probe needs a log"),
    (["--probe", "--cacert", "absent.crt"], "absent.crt")])
def test_bad_options(empty_lab, arguments, message):
    done = whyconn.run(empty_lab.host("laptop"), "explain", *arguments, input="")
    assert done.returncode == 2 and message in done.stderr and not done.stdout
