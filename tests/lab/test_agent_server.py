"""The agent's server is closed by default, and no client can keep it from its work."""

import contextlib
import datetime
import json
import ssl

import pytest

from harness import agents, servers, whyconn
from harness.agents import TOKEN
from harness.hosts import wait_until

PAGES = ["/metrics", "/report", "/roster"]
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def host(empty_lab):
    return empty_lab.host("node")


@pytest.fixture
def agent(fleet, host):
    servers.Server(host, 8080, servers.http())
    made = fleet.agent(host, "--target", "http://127.0.0.1:8080/")
    made.report().expect_healthy()
    return made


def read_all(connection):
    """What comes until the agent closes."""
    received = b""
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        while more := connection.recv(65536):
            received += more
    return received


def test_without_the_right_token_there_is_only_health(agent):
    wrong = [{}, {"Authorization": "Bearer "}, {"Authorization": TOKEN},
             {"Authorization": f"Basic {TOKEN}"}, {"Authorization": f"Bearer {TOKEN[:-1]}"},
             {"Authorization": f"Bearer {TOKEN}x"}, {"X-Whyconn-Token": ""},
             {"X-Whyconn-Token": TOKEN.upper()}]
    requests = [(path, headers) for path in PAGES for headers in wrong]
    requests += [(path, {}) for path in ["/", "/nothing", "/healthz/../report", "/%72eport",
                                         f"/report?token={TOKEN}", "//healthz/report"]]
    for path, headers in requests:
        response = agent.request(path, headers)
        assert (response.status, response.body) == (401, ""), (path, headers)
    assert agent.metrics().value("unauthorized_requests_total") == len(requests)

    health = agent.request("/healthz")
    assert (health.status, health.body) == (200, "ok\n")
    for path in PAGES:
        for headers in BEARER, {"X-Whyconn-Token": TOKEN, "Authorization": "Bearer other"}:
            response = agent.request(path, headers, address="::1")
            assert response.status == 200 and response.body and TOKEN not in response.body
    assert TOKEN not in agent.text()


def test_the_token_is_no_good_without_tls(agent):
    connection = agent.dial()
    connection.sendall(f"GET /report HTTP/1.0\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode())
    assert b"HTTP" not in read_all(connection)


def test_a_request_chooses_nothing_but_a_page(agent, host):
    bait = servers.Server(host, 8081, servers.http())
    for path in PAGES:
        assert agent.request(f"{path}?target=http://127.0.0.1:8081/", BEARER).status == 200
        assert agent.request(path, BEARER, "POST").status == 405
    assert agent.request("/probe?target=127.0.0.1:8081", BEARER).status == 404
    assert len(agent.wait_rounds(2)["paths"]) == 1 and not bait.peers


@pytest.mark.parametrize("request_text, status", [
    ("GET /healthz HTTP/1.1\r\nLong: " + "x" * 20000 + "\r\n\r\n", b"400"),
    ("POST /healthz HTTP/1.1\r\nContent-Length: 1000000000\r\n\r\n", b"413"),
    ("\0\xff nonsense\r\n\r\n", b"400"),
], ids=["head", "body", "nonsense"])
def test_a_bad_request_is_refused(agent, request_text, status):
    with agent.secure(agent.dial()) as connection:
        connection.sendall(request_text.encode("latin-1"))
        # Closing with bytes unread is a reset, which may overtake the answer.
        assert read_all(connection)[9:12] in (status, b"")
    agent.report().expect_healthy()


def descriptors(agent):
    return len(agent.host.sh(f"ss -Htn state established 'sport = :{agent.port}'").splitlines())


def test_idle_clients_stall_neither_rounds_nor_other_clients(agent, host):
    patient = host.socket()
    patient.bind(("127.0.0.2", 0))
    patient.connect(("127.0.0.1", agent.port))
    idle = [agent.dial() for _ in range(400)]
    assert read_all(idle[0]) == b""
    with agent.secure(patient) as connection:
        connection.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        assert read_all(connection).endswith(b"\r\n\r\nok\n")
    agent.wait_rounds(2).expect_healthy()
    wait_until(lambda: descriptors(agent) <= 64, "the surplus to be closed")


def test_a_client_that_trickles_is_shown_out(agent):
    with agent.secure(agent.dial()) as connection:
        def refused():
            try:
                connection.sendall(b"x")
            except OSError:
                return True
        connection.sendall(b"GET /healthz HTTP/1.1\r\nSlow: ")
        wait_until(refused, "the agent to hang up", 60, 0.5)


def test_the_listener_holds_no_capability(agent):
    assert [int(agent.status(name), 16) for name in ("CapEff", "CapPrm", "NoNewPrivs")] == [0, 0, 1]


def test_renewed_secrets_count_without_a_restart(agent, fleet):
    (fleet.secrets / "tls.key").write_text("half written")
    agent.wait(agent.report, lambda report: "old secrets stay in use" in str(report["notices"]))

    fresh = agents.make_secrets(fleet.lab, "fresh", "the-new-token")
    for name in "ca.crt", "tls.crt", "token", "tls.key":
        (fleet.secrets / name).write_bytes((fresh / name).read_bytes())

    def renewed():
        with contextlib.suppress(ssl.SSLCertVerificationError):
            return agent.request("/report", {"X-Whyconn-Token": "the-new-token"}).status == 200
    wait_until(renewed, "the new secrets", 60, 0.2)
    assert agent.request("/report", BEARER).status == 401


def test_secrets_as_windows_saves_them(fleet, host):
    for file in fleet.secrets.iterdir():
        if file.name != "ca.crt":
            file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert fleet.agent(host).roster() == {}


def test_metrics_carry_the_cause_and_stale_series_go(fleet, host):
    name = 'a "node" \\ \x1b[2J\n'
    server = servers.Server(host, 8443, servers.tls(fleet.lab.ca.issue("web", days=(-1, 100))))
    agent = fleet.agent(host, "--node-name", name, "--cacert", "ca.crt",
                        "--target", "https://127.0.0.1:8443/")
    agent.report()
    metrics = agent.metrics()
    labels = {"from": 'a "node" \\ \\x1b[2J\\x0a', "kind": "custom", "address": "127.0.0.1:8443"}
    assert metrics.value("path_up", status="ok", **labels) == 1
    for stage in "tcp", "tls", "health":
        assert 0 <= metrics.value("path_stage_duration_seconds", stage=stage) < 60
    expiry = datetime.datetime.fromtimestamp(
        metrics.value("path_certificate_expiry_timestamp_seconds"))
    assert (expiry - datetime.datetime.now()).days == 99

    server.stop()
    metrics = agent.wait(agent.metrics, lambda seen: seen.values("path_up", cause="not-listening"))
    assert metrics.value("path_up") == 0
    assert metrics.value("path_probes_total") > metrics.value("path_failures_total") > 0
    assert not metrics.values("path_stage_duration_seconds", stage="tls")

    servers.Server(host, 8443, server.handle)
    report = agent.wait(agent.report, lambda seen: not seen.causes)
    assert "not-listening" in json.dumps(report["outages"]) and "not-listening" in agent.text()
    assert "not-listening" not in agent.metrics().text


def test_bad_options_are_named(fleet, host):
    stranger = agents.make_secrets(fleet.lab, "stranger")
    fleet.lab.ca.issue("stranger/tls")
    (agents.make_secrets(fleet.lab, "blank") / "token").write_text("\n")
    servers.Server(host, 9000, servers.silent)
    good = ["--secrets", "secrets"]
    for arguments, phrase in [
        ([], "pass --secrets DIR"),
        (["--secrets", "nowhere"], "nowhere/token: No such file"),
        (["--secrets", "blank"], "blank/token: the token is empty"),
        (["--secrets", stranger.name], "lack whyconn-agent"),
        ([*good, "--listen", "9753"], "is not like :9753"),
        ([*good, "--listen", ":9000"], "cannot listen on :9000: Address already in use"),
        ([*good, "--state", "nowhere"], "--state nowhere: No such file"),
        ([*good, "--target", "ftp://a.test"], "ftp"),
        ([*good, "--root", "/"], "--root needs --collect"),
        ([*good, "--network", "pod"], "needs --node-name"),
        ([*good, "--kubeconfig", "nowhere"], "nowhere"),
        ([*good, "--apiserver", "192.0.2.2:6443"], "needs a service account"),
        ([*good, "--collect", "/run"], "--secrets is for the listener"),
        (["--collect", "/run", "--root", "nowhere"], "--root nowhere: No such file"),
    ]:
        done = whyconn.run(host, "agent", *arguments)
        assert done.returncode == 2 and phrase in done.stderr, (arguments, done.stderr)
