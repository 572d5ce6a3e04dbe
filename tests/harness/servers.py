"""Scriptable servers on real sockets. They run as threads of the test, on a host's network."""

import contextlib
import email.utils
import socket
import ssl
import threading


class Server:
    """Calls `handle(connection)` on a thread for each connection, then closes it.

    The default address takes both families.
    """

    def __init__(self, host, port, handle, address="::", backlog=1024):
        self.listener = host.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        self.listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.listener.bind((address, port))
        self.listener.listen(backlog)
        self.handle = handle
        self.peers = []
        self.errors = []
        self.thread = threading.Thread(target=self._accept, daemon=True)
        self.thread.start()
        host.cleanups.append(self.stop)

    def stop(self):
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, peer = self.listener.accept()
                self.peers.append(peer)
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection):
        connection.settimeout(30)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            with connection:
                self.handle(connection)
        except OSError as error:
            self.errors.append(error)


def read_request(connection):
    """The head of an HTTP request, or what came of it before the client left."""
    request = b""
    while b"\r\n\r\n" not in request and (more := connection.recv(65536)):
        request += more
    return request.decode("latin-1")


def response(status=200, body="ok", headers=None):
    body = body.encode() if isinstance(body, str) else body
    fields = {"Content-Length": len(body), "Date": email.utils.formatdate(usegmt=True),
              "Connection": "close", **(headers or {})}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} Lab\r\n{head}\r\n".encode() + body


def http(answer=lambda request: response()):
    """A handler that sends `answer(request)`. It keeps the requests in `.requests`."""
    def handle(connection):
        if request := read_request(connection):
            handle.requests.append(request)
            connection.sendall(answer(request))
    handle.requests = []
    return handle


def tls(identity, inner=None, client_ca=None, require=True, version=None):
    """A handler that speaks TLS, then runs `inner` (by default, HTTP 200) inside it."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(identity.crt, identity.key)
    if client_ca:
        context.load_verify_locations(client_ca.crt)
        context.verify_mode = ssl.CERT_REQUIRED if require else ssl.CERT_OPTIONAL
    if version:
        context.minimum_version = context.maximum_version = version
    inner = inner or http()

    def handle(connection):
        with context.wrap_socket(connection, server_side=True) as secured:
            inner(secured)
    handle.context = context
    return handle


def silent(connection):
    """A handler that reads until the client leaves and never answers."""
    while connection.recv(65536):
        pass
