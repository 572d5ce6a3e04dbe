"""Probes through proxies, chosen by Go's rules."""

import select
import socket

import pytest

from harness import whyconn
from harness.faults_handshake import PORT, serve, tinyproxy, url
from harness.lab import IPV4
from harness.servers import Server, http, read_request, silent, tls

PROXY = f"{IPV4.gateway}:3128"


def probe(lab, target, **env):
    return whyconn.probe(lab.node, "--cacert", "ca.crt", target, env=env)


def relay(lab, client):
    """Joins the client to the lab's server."""
    server = lab.router.socket()
    server.connect((IPV4.server, PORT))
    while ready := select.select([client, server], [], [], 20)[0]:
        if not (data := ready[0].recv(65536)):
            return
        (server if ready[0] is client else client).sendall(data)


@pytest.fixture
def target(lab):
    """Only a proxy on the router gets there."""
    lab.router.filter("forward", "reject with icmpx admin-prohibited")
    return serve(lab, IPV4)


def test_a_tunnel(lab, target):
    tinyproxy(lab.router)
    report = probe(lab, target, HTTPS_PROXY=PROXY)
    report.expect_healthy()
    assert list(report.path()["timings_ms"]) == ["tcp", "proxy", "tls", "health"]


def test_the_proxy_resolves_the_name(lab, target):
    lab.router.write("/etc/hosts", f"{IPV4.server} server.test\n")
    tinyproxy(lab.router)
    probe(lab, url("server.test"), https_proxy=PROXY).expect_healthy()


def test_plain_http_is_forwarded(lab, target):
    Server(lab.server, 80, http())
    tinyproxy(lab.router)
    probe(lab, f"http://{IPV4.server}/", HTTP_PROXY=PROXY).expect_healthy()


def test_a_password_is_used_and_never_shown(lab, target):
    tinyproxy(lab.router, "BasicAuth me sesame")
    good = probe(lab, target, HTTPS_PROXY=f"http://me:sesame@{PROXY}")
    good.expect_healthy()
    bad = probe(lab, target, HTTPS_PROXY=f"http://me:barley@{PROXY}")
    bad.expect("proxy-denied", "without the proxy, the connection fails too")
    assert "sesame" not in repr(good) and "barley" not in repr(bad)


def test_a_proxy_that_speaks_tls(lab, target):
    def tunnel(client):
        read_request(client)
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        relay(lab, client)
    Server(lab.router, 3128, tls(lab.ca.issue("proxy", names=[IPV4.gateway]), tunnel))
    probe(lab, target, HTTPS_PROXY=f"https://{PROXY}").expect_healthy()


@pytest.mark.parametrize("code, cause", [(0, None), (2, "proxy-denied")])
def test_socks(lab, target, code, cause):
    asked = []

    def socks(client):
        client.recv(16)
        client.sendall(b"\5\0")
        asked.append(client.recv(10, socket.MSG_WAITALL))
        client.sendall(bytes([5, code, 0, 1]) + bytes(6))
        relay(lab, client)
    Server(lab.router, 3128, socks)
    report = probe(lab, target, HTTPS_PROXY=f"socks5://{PROXY}")
    report.expect(cause, "not allowed") if cause else report.expect_healthy()
    assert asked[0] == b"\5\1\0\1" + socket.inet_aton(IPV4.server) + PORT.to_bytes(2, "big")


def test_a_silent_proxy(lab, target):
    Server(lab.router, 3128, silent)
    probe(lab, target, HTTPS_PROXY=PROXY).expect("proxy-denied", "silent", confidence="likely")


@pytest.mark.parametrize("env", [
    {"HTTPS_PROXY": PROXY, "NO_PROXY": "198.51.100.0/24"}, {"ALL_PROXY": PROXY},
    {"HTTP_PROXY": PROXY}, {"KUBERNETES_HTTPS_PROXY": PROXY},
], ids=lambda env: list(env)[-1])
def test_a_dead_proxy_that_go_would_not_use(lab, env):
    report = probe(lab, serve(lab, IPV4), **env)
    report.expect_healthy()
    assert ("KUBERNETES" in str(report["notices"])) == ("KUBERNETES_HTTPS_PROXY" in env)
