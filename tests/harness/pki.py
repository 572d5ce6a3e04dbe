"""Certificates for the lab. Each is written as NAME.crt and NAME.key in the shared directory."""

import datetime
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import NameOID

LAB_NAMES = ["server.test", "localhost", "127.0.0.1", "::1", "192.0.2.2", "2001:db8:1::2",
             "198.51.100.2", "2001:db8:2::2"]


def _alternative_name(name):
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


class Identity:
    """`days` is the validity, counted from now. Without an issuer it signs itself."""

    def __init__(self, directory, name, common_name, issuer=None, names=(), days=(-1, 365),
                 authority=False, use_rsa=False, private=None, digest=hashes.SHA256(),
                 key_format=serialization.PrivateFormat.TraditionalOpenSSL):
        self.directory = directory
        self.digest = digest
        self.private = private or (rsa.generate_private_key(65537, 2048) if use_rsa
                                   else ec.generate_private_key(ec.SECP256R1()))
        self.subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
        issuer = issuer or self
        start, end = (datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(days=day)
                      for day in days)
        builder = x509.CertificateBuilder(issuer.subject, self.subject, self.private.public_key(),
                                          x509.random_serial_number(), start, end)
        builder = builder.add_extension(x509.BasicConstraints(authority, None), True)
        if names:
            builder = builder.add_extension(
                x509.SubjectAlternativeName(map(_alternative_name, names)), False)
        pem = serialization.Encoding.PEM
        self.crt, self.key = directory / f"{name}.crt", directory / f"{name}.key"
        self.crt.write_bytes(builder.sign(issuer.private, issuer.digest).public_bytes(pem))
        self.key.write_bytes(
            self.private.private_bytes(pem, key_format, serialization.NoEncryption()))


class Authority(Identity):
    def __init__(self, directory, name, common_name, days=(-100, 3650), **options):
        super().__init__(directory, name, common_name, days=days, authority=True, **options)

    def issue(self, name, names=LAB_NAMES, common_name=None, **options):
        return Identity(self.directory, name, common_name or name, self, names, **options)
