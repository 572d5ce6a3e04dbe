"""Every key, cipher and curve that Go's TLS takes works in whyconn too."""

import ssl

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import PrivateFormat

from harness.daemon import Daemon
from harness.lab import IPV4
from harness.pki import Authority
from harness.servers import Server, tls
from harness.whyconn import probe

KEYS = {
    "rsa": (lambda: rsa.generate_private_key(65537, 2048), hashes.SHA512()),
    "p256": (lambda: ec.generate_private_key(ec.SECP256R1()), hashes.SHA256()),
    "p384": (lambda: ec.generate_private_key(ec.SECP384R1()), hashes.SHA384()),
    "p521": (lambda: ec.generate_private_key(ec.SECP521R1()), hashes.SHA512()),
    "ed25519": (ed25519.Ed25519PrivateKey.generate, None),
}
FILES = [(kind, key_format) for kind in KEYS
         for key_format in (PrivateFormat.PKCS8, PrivateFormat.TraditionalOpenSSL)
         if (kind, key_format) != ("ed25519", PrivateFormat.TraditionalOpenSSL)]

SERVERS = [
    *(["-tls1_3", "-ciphersuites", suite] for suite in (
        "TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256")),
    *(["-tls1_2", "-cipher", f"ECDHE-RSA-{cipher}"] for cipher in (
        "AES128-GCM-SHA256", "AES256-GCM-SHA384", "CHACHA20-POLY1305", "AES128-SHA", "AES256-SHA")),
    *([version, "-groups", group] for version, group in (
        ("-tls1_3", "P-256"), ("-tls1_3", "P-521"), ("-tls1_2", "P-384"))),
    ["-tls1_2", "-sigalgs", "RSA+SHA384"],
]


@pytest.mark.parametrize("kind, key_format", FILES, ids=lambda it: getattr(it, "name", it))
def test_keys_of_authority_server_and_client(lab, kind, key_format):
    generate, digest = KEYS[kind]
    ca = Authority(lab.shared, "own", "own", private=generate(), digest=digest,
                   key_format=key_format)
    server, _ = (ca.issue(name, private=generate(), key_format=key_format)
                 for name in ("server", "client"))
    Server(lab.server, 12, tls(server, client_ca=ca, version=ssl.TLSVersion.TLSv1_2))
    Server(lab.server, 13, tls(server, client_ca=ca, version=ssl.TLSVersion.TLSv1_3))
    probe(lab.node, "--cacert", "own.crt", "--cert", "client.crt", "--key", "client.key",
          f"https://{IPV4.server}:12", f"https://{IPV4.server}:13").expect_healthy()


def test_a_key_behind_its_curve_parameters(lab):
    """As `openssl ecparam -genkey` writes it."""
    client = lab.ca.issue("client")
    parameters = lab.node.run("openssl", "ecparam", "-name", "prime256v1").stdout
    client.key.write_text(parameters + client.key.read_text())
    Server(lab.server, 443, tls(lab.ca.issue("server"), client_ca=lab.ca))
    probe(lab.node, "--cacert", "ca.crt", "--cert", "client.crt", "--key", "client.key",
          f"https://{IPV4.server}").expect_healthy()


def test_servers_that_take_one_cipher_or_curve(lab):
    lab.ca.issue("server", use_rsa=True)
    ports = range(1, len(SERVERS) + 1)
    started = [
        Daemon(lab.server, f"server-{port}",
               ["openssl", "s_server", "-www", "-port", str(port), "-cert", "server.crt",
                "-key", "server.key", *options],
               ["sh", "-c", f"ss -Hltn sport {port} | grep -q ."]).start()
        for port, options in zip(ports, SERVERS)]
    for server in started:
        server.wait_ready()
    probe(lab.node, "--cacert", "ca.crt",
          *(f"https://{IPV4.server}:{port}" for port in ports)).expect_healthy()
