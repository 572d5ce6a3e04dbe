"""Each fault of the lab, probed under tcpdump: the packets must never contradict the probe."""

import pytest

from harness import faults_handshake, faults_host, faults_network, whyconn
from harness.captures import analyze, tcpdump
from harness.faults_handshake import options_for
from harness.lab import IPV4, IPV6

# These send no packet to the target.
UNSENT = {"dns-not-found", "dns-failing", "no-route", "ports-exhausted"}

# These happen inside TLS, or after it in the client, and leave no trace on the wire.
SEALED = {"cert-name-mismatch", "cert-expiring", "http-error", "request-unanswered",
          "credential-rejected"}

# What packets may show in place of a cause that takes more than packets.
WIDER = {
    "cert-expired": {"client-aborted"},
    "cert-not-yet-valid": {"client-aborted"},
    "cert-ca-replaced": {"client-aborted"},
    "cert-untrusted": {"client-aborted"},
    "client-cert-expired": {"client-cert-rejected"},
    "proxy-unreachable": {"not-listening"},
    "wrong-bind-address": {"not-listening"},
    "duplicate-address": {"not-listening"},
    "hello-filtered": {"handshake-closed"},
    "mtu-blackhole": {"unknown"},
    "host-silent": {"unknown"},
    "no-neighbour": {"unknown"},
    "route-shadowed": {"unknown"},
    "reverse-path-filter": {"unknown"},
    "accept-queue-full": {"unknown"},
    "intermittent": {"unknown"},
}

FAULTS = [(fault, cause) for fault, cause in [
    *faults_handshake.FAULTS, *faults_handshake.CLIENT_FAULTS, *faults_network.FAULTS,
    *faults_host.FAULTS] if cause not in UNSENT]


@pytest.mark.parametrize("fault, cause", FAULTS, ids=[fault.__name__ for fault, _ in FAULTS])
def test_the_capture_agrees_with_the_probe(lab, fault, cause):
    families = getattr(fault, "families", [IPV4, IPV6])
    target = fault(lab, families[FAULTS.index((fault, cause)) % len(families)])
    options, env = options_for(target) if target.startswith("https") else ([], {})
    with tcpdump(lab.node, "fault.pcap"):
        live = whyconn.probe(lab.node, *options, target, env=env)
        # whyconn finishes a handshake with a server that it distrusts; other clients do not.
        if cause.startswith("cert-"):
            lab.node.run("curl", *options, target, check=False)
    live.expect(cause)

    report = analyze(lab.node, "fault.pcap")
    paths = report.paths(address=live.path()["address"])
    causes = {path["cause"] for path in paths} - {None}
    if cause in SEALED:
        assert not causes and "what was said inside TLS" in paths[0]["unchecked"], report
    else:
        fitting = {cause, *WIDER.get(cause, ())}
        assert causes & fitting and causes <= fitting | {"unknown"}, report
