"""Faults that one handshake shows. Each breaks a routed lab and returns the target, which is to be
probed with the CA in ca.crt."""

import socket
import ssl
import struct

from .daemon import require
from .lab import endpoint
from .pki import Authority
from .servers import Server, http, response, silent, tls

PORT = 6443


class Target(str):
    """A URL that needs a client certificate (NAME.crt and NAME.key) or a proxy."""

    def __new__(cls, url, identity=None, proxy=None):
        target = super().__new__(cls, url)
        target.identity, target.proxy = identity, proxy
        return target


def options_for(target):
    """The options for whyconn and curl, and their environment."""
    identity, proxy = getattr(target, "identity", None), getattr(target, "proxy", None)
    presented = ["--cert", f"{identity}.crt", "--key", f"{identity}.key"] if identity else []
    return ["--cacert", "ca.crt", *presented], {"HTTPS_PROXY": proxy} if proxy else {}


def url(address, port=PORT):
    return f"https://{endpoint(address, port)}/readyz"


def serve(lab, family, handle=None, **certificate):
    """The lab's server, healthy unless told otherwise."""
    identity = lab.ca.issue("server", **certificate)
    Server(lab.server, PORT, handle or tls(identity))
    return url(family.server)


def nameserver(host, *records):
    """dnsmasq, which knows all of .test. A record is "NAME,ADDRESS[,ADDRESS]"."""
    require("dnsmasq")
    host.spawn("dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts",
               "--local=/test/", *(f"--host-record={record}" for record in records))
    host.wait_listening(53, "udp")


def tinyproxy(host, *settings):
    require("tinyproxy")
    host.write("/run/tinyproxy.conf", "\n".join(["Port 3128", *settings, ""]))
    host.spawn("tinyproxy", "-d", "-c", "/run/tinyproxy.conf")
    host.wait_listening(3128)


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def replying(reply):
    """A handler that reads the client's first words, and answers with these bytes."""
    def handle(connection):
        connection.recv(65536)
        connection.sendall(reply)
        silent(connection)
    return handle


def name_unknown(lab, family):
    serve(lab, family)
    nameserver(lab.router)
    lab.node.write("/etc/resolv.conf", f"nameserver {family.gateway}\n")
    return url("server.test")


def nameserver_silent(lab, family):
    lab.router.filter("input", "udp dport 53 drop")
    name_unknown(lab, family)
    return url("server.test")


def default_route_gone(lab, family):
    lab.node.run("ip", f"-{family.version}", "route", "del", "default")
    return serve(lab, family)


def port_closed(lab, family):
    lab.ca.issue("server")
    return url(family.server)


def router_prohibits(lab, family):
    lab.router.filter("forward", f"tcp dport {PORT} reject with icmpx admin-prohibited")
    return serve(lab, family)


def server_rejects(lab, family):
    lab.server.filter("input", f"tcp dport {PORT} reject with icmpx port-unreachable")
    return serve(lab, family)


def balancer_without_backend(lab, family):
    require("haproxy")
    lab.ca.issue("server")
    lab.server.write("/run/haproxy.cfg", f"""
        global
            maxconn 100
        listen api
            mode tcp
            timeout connect 1s
            timeout client 30s
            timeout server 30s
            bind :::{PORT} v4v6
        """.rstrip(" "))
    lab.server.spawn("haproxy", "-db", "-f", "/run/haproxy.cfg")
    lab.server.wait_listening(PORT)
    return url(family.server)


def closes_after_hello(lab, family):
    return serve(lab, family, lambda connection: connection.recv(65536))


def server_frozen(lab, family):
    return serve(lab, family, silent)


def plain_http(lab, family):
    return serve(lab, family, replying(response(400)))


def no_serving_certificate(lab, family):
    return serve(lab, family, replying(b"\x15\x03\x03\x00\x02\x02\x50"))


def certificate_expired(lab, family):
    return serve(lab, family, days=(-30, -2))


def certificate_from_the_future(lab, family):
    return serve(lab, family, days=(2, 30))


def certificate_for_another_name(lab, family):
    return serve(lab, family, names=["other.test", "203.0.113.9"])


def cluster_rebuilt(lab, family):
    return serve(lab, family, tls(Authority(lab.shared, "new", "kubernetes").issue("rebuilt")))


def tls_inspection(lab, family):
    return serve(lab, family, tls(Authority(lab.shared, "other", "Inspector").issue("forged")))


def certificate_about_to_expire(lab, family):
    return serve(lab, family, days=(-360, 5))


def client_certificate_missing(lab, family, version=ssl.TLSVersion.TLSv1_3):
    return serve(lab, family, tls(lab.ca.issue("strict"), client_ca=lab.ca, version=version))


def answering(lab, family, status, body="", **options):
    inner = http(lambda request: response(status, body))
    return serve(lab, family, tls(lab.ca.issue("answering"), inner, **options))


def internal_error(lab, family):
    return answering(lab, family, 503, "upstream is down")


def request_hangs(lab, family):
    return serve(lab, family, tls(lab.ca.issue("hanging"), silent))


def client_certificate_expired(lab, family):
    lab.ca.issue("client", days=(-30, -1))
    return Target(client_certificate_missing(lab, family), identity="client")


def client_certificate_of_another_ca(lab, family, **options):
    Authority(lab.shared, "other", "etcd-ca").issue("client")
    return Target(client_certificate_missing(lab, family, **options), identity="client")


def identity_unknown(lab, family):
    lab.ca.issue("client")
    return Target(answering(lab, family, 401, client_ca=lab.ca), identity="client")


def proxy_down(lab, family):
    return Target(serve(lab, family), proxy=f"http://{endpoint(family.gateway, 3128)}")


def proxy_allows_443_only(lab, family):
    tinyproxy(lab.router, "ConnectPort 443")
    return proxy_down(lab, family)


FAULTS = [
    (name_unknown, "dns-not-found"),
    (nameserver_silent, "dns-failing"),
    (default_route_gone, "no-route"),
    (port_closed, "not-listening"),
    (router_prohibits, "firewall-reject"),
    (server_rejects, "firewall-reject"),
    (balancer_without_backend, "handshake-closed"),
    (closes_after_hello, "handshake-closed"),
    (server_frozen, "handshake-stalled"),
    (plain_http, "not-tls"),
    (no_serving_certificate, "tls-alert"),
    (certificate_expired, "cert-expired"),
    (certificate_from_the_future, "cert-not-yet-valid"),
    (certificate_for_another_name, "cert-name-mismatch"),
    (cluster_rebuilt, "cert-ca-replaced"),
    (tls_inspection, "cert-untrusted"),
    (certificate_about_to_expire, "cert-expiring"),
    (client_certificate_missing, "client-cert-rejected"),
    (internal_error, "http-error"),
    (request_hangs, "request-unanswered"),
]

# These return a Target.
CLIENT_FAULTS = [
    (client_certificate_expired, "client-cert-expired"),
    (client_certificate_of_another_ca, "client-cert-rejected"),
    (identity_unknown, "credential-rejected"),
    (proxy_down, "proxy-unreachable"),
    (proxy_allows_443_only, "proxy-denied"),
]
