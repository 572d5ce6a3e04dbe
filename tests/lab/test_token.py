"""A token goes only to the server that it was configured for, after verification."""

import json

import pytest

from harness import whyconn
from harness.faults_handshake import PORT
from harness.lab import IPV4
from harness.pki import Authority
from harness.servers import Server, http, response, tls

TOKEN = "sesame-0123456789"


def sweep(lab, scheme="https", **cluster):
    """All that whyconn prints, in every format."""
    cluster = cluster or {"certificate-authority": str(lab.ca.crt.name)}
    (lab.shared / "config").write_text(json.dumps({
        "current-context": "lab", "users": [{"name": "me", "user": {"token": TOKEN}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "me"}}],
        "clusters": [{"name": "lab",
                      "cluster": {"server": f"{scheme}://{IPV4.server}:{PORT}", **cluster}}]}))
    report = whyconn.sweep(lab.node, "--kubeconfig", "config")
    wide = whyconn.run(lab.node, "--kubeconfig", "config", "-o", "wide")
    assert TOKEN not in repr(report) + wide.stdout + wide.stderr
    return report


def test_a_verified_server_gets_it(lab):
    pages = http()
    Server(lab.server, PORT, tls(lab.ca.issue("server"), pages))
    sweep(lab).expect_healthy()
    assert all(f"Authorization: Bearer {TOKEN}\r\n" in request for request in pages.requests)


@pytest.mark.parametrize("cause, issue", [
    ("cert-untrusted", lambda lab: Authority(lab.shared, "other", "other").issue("server")),
    ("cert-ca-replaced", lambda lab: Authority(lab.shared, "new", "kubernetes").issue("server")),
    ("cert-name-mismatch", lambda lab: lab.ca.issue("server", names=["other.test"])),
    ("cert-expired", lambda lab: lab.ca.issue("server", days=(-9, -1))),
    ("cert-not-yet-valid", lambda lab: lab.ca.issue("server", days=(1, 9))),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_server_that_fails_verification_does_not(lab, cause, issue):
    pages = http()
    Server(lab.server, PORT, tls(issue(lab), pages))
    sweep(lab).expect(cause, "the token: it goes only to a server that was verified")
    assert pages.requests and TOKEN not in str(pages.requests)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_an_unverified_server_does_not(lab, scheme):
    pages = http()
    Server(lab.server, PORT, tls(lab.ca.issue("server"), pages) if scheme == "https" else pages)
    sweep(lab, scheme, **{"insecure-skip-tls-verify": True}).expect_healthy()
    assert pages.requests and TOKEN not in str(pages.requests)


def test_it_follows_no_redirect(lab):
    identity = lab.ca.issue("server")
    elsewhere = Server(lab.server, 443, tls(identity))
    moved = response(307, headers={"Location": f"https://{IPV4.server}/"})
    Server(lab.server, PORT, tls(identity, http(lambda request: moved)))
    sweep(lab).expect_healthy()
    assert not elsewhere.peers


@pytest.mark.parametrize("status, cause", [(401, "credential-rejected"), (500, "http-error")])
def test_an_error_page_that_quotes_it_is_blotted(lab, status, cause):
    echo = http(lambda request: response(status, request.replace("\r\n", " ")[-60:]))
    Server(lab.server, PORT, tls(lab.ca.issue("server"), echo))
    sweep(lab).expect(cause)
