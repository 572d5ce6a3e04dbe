"""Clients other than whyconn, whose connections a capture is to explain."""

import contextlib
import errno
import socket
import ssl
import struct

from .hosts import wait_until
from .servers import read_request


def open_socket(host, address):
    connection = host.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    connection.settimeout(30)
    return connection


def connect(host, address, port):
    connection = open_socket(host, address)
    connection.connect((address, port))
    return connection


def context(ca=None, identity=None, version=None):
    """Without a CA it trusts nobody."""
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca:
        made.load_verify_locations(ca.crt)
    if identity:
        made.load_cert_chain(identity.crt, identity.key)
    if version:
        made.maximum_version = version
    return made


def fetch_over(connection, tls, request=b"GET / HTTP/1.1\r\nHost: server.test\r\n\r\n"):
    """A request inside TLS. Returns the answer, or None if anything fails."""
    with contextlib.suppress(OSError), \
            tls.wrap_socket(connection, server_hostname="server.test") as secured:
        secured.sendall(request)
        return read_request(secured)


def fetch(host, address, port, tls):
    return fetch_over(connect(host, address, port), tls)


def client_hello():
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context().wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="server.test").do_handshake()
    return outgoing.read()


def wait_for_retransmissions(connection, count):
    def retransmissions():
        info = connection.getsockopt(socket.SOL_TCP, socket.TCP_INFO, 104)
        return struct.unpack("100xI", info)[0]
    wait_until(lambda: retransmissions() >= count, f"{count} retransmissions", 40)


def knock(host, address, *ports):
    """Sends SYNs until each has gone unanswered three times."""
    connections = [open_socket(host, address) for _ in ports]
    for connection, port in zip(connections, ports):
        connection.setblocking(False)
        connection.connect_ex((address, port))
    for connection in connections:
        wait_for_retransmissions(connection, 2)
        connection.close()


def refused(host, address, port):
    with open_socket(host, address) as connection:
        assert connection.connect_ex((address, port)) == errno.ECONNREFUSED
