"""Servers that misbehave get a verdict in time and in bounded memory."""

import contextlib
import itertools
import select
import time

import pytest

from harness import whyconn
from harness.faults_handshake import PORT, reset, serve, url
from harness.lab import IPV4
from harness.servers import Server, read_request, tls

HEAD = b"HTTP/1.1 200 OK\r\n"


def probe(lab, *targets):
    return whyconn.probe(lab.node, "--cacert", "ca.crt", "--timeout", "3s", *targets)


def answers_with(pieces, pause=0):
    def handle(connection):
        read_request(connection)
        for piece in pieces():
            connection.sendall(piece)
            time.sleep(pause)
    return handle


def endless(start, piece):
    return lambda: itertools.chain([start], itertools.repeat(piece, 10**6))


@pytest.mark.parametrize("handle, cause, phrase", [
    (answers_with(endless(HEAD, b"x"), pause=1), "request-unanswered", "finish its answer"),
    (answers_with(endless(HEAD, b"X-Again: " + b"x" * 999 + b"\r\n")), "request-unanswered",
     "longer than 64 KiB"),
    (answers_with(endless(b"", b"HTTP/1.1 100 Continue\r\n\r\n" * 99)), "request-unanswered",
     "longer than 64 KiB"),
    (answers_with(endless(HEAD + b"Transfer-Encoding: chunked\r\n\r\n", b"\r\n" * 8000)),
     "request-unanswered", "more than 4 MiB"),
    (answers_with(endless(HEAD + b"\r\n", b"x" * 16000)), None, None),
], ids=["a-byte-a-second", "headers", "continues", "empty-chunks", "body"])
def test_an_answer_without_end(lab, handle, cause, phrase):
    report = probe(lab, serve(lab, IPV4, tls(lab.ca.issue("endless"), handle)))
    report.expect(cause, phrase) if cause else report.expect_healthy()


def test_a_handshake_at_a_byte_a_second(lab):
    def drip(connection):
        for byte in b"\x16\x03\x03\x10\x00" + bytes(20):
            connection.send(bytes([byte]))
            time.sleep(1)
    probe(lab, serve(lab, IPV4, drip)).expect("unknown", "stopped after")


@pytest.mark.parametrize("copies, healthy", [(100, True), (1000, False)])
def test_a_huge_certificate_chain(lab, copies, healthy):
    """Like Go, whyconn takes 256 KiB."""
    identity = lab.ca.issue("huge")
    identity.crt.write_bytes(identity.crt.read_bytes() + lab.ca.crt.read_bytes() * copies)
    report = probe(lab, serve(lab, IPV4, tls(identity)))
    report.expect_healthy() if healthy else report.expect("unknown", "excessive message size")


@pytest.mark.parametrize("abrupt", [False, True], ids=["fin", "rst"])
def test_a_close_at_every_point(lab, abrupt):
    """Port 10000 + N passes on N bytes of a healthy server's side, and closes."""
    serve(lab, IPV4)

    def cut(client):
        left = client.getsockname()[1] - 10000
        with contextlib.closing(upstreams.pop()) as server:
            server.connect(("127.0.0.1", PORT))
            while left:
                source = select.select([client, server], [], [], 20)[0][0]
                if not (data := source.recv(65536 if source is client else left)):
                    break
                left -= len(data) if source is server else 0
                (server if source is client else client).sendall(data)
        if abrupt:
            reset(client)
    points = [*range(0, 1700, 7), 9000]
    upstreams = [lab.server.socket() for _ in range(len(points) + 200)]
    for point in points:
        Server(lab.server, 10000 + point, cut)
    report = whyconn.probe(lab.node, "--cacert", "ca.crt",
                           *(url(IPV4.server, 10000 + point) for point in points))
    causes = [cause for cause, _ in itertools.groupby(path["cause"] for path in report["paths"])]
    assert causes[0] == "handshake-closed" and causes[-1] in (None, "server-slow")
    assert set(causes) <= {"handshake-closed", "unknown", "request-unanswered", "intermittent",
                           "server-slow", None}
