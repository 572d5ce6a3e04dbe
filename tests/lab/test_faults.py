"""Every fault of a handshake or of the way gets its cause, as root and as nobody."""

import pytest

from harness import faults_handshake, faults_network
from harness.faults_handshake import options_for
from harness.lab import IPV4
from harness.whyconn import probe

FAULTS = faults_handshake.FAULTS + faults_handshake.CLIENT_FAULTS + faults_network.FAULTS
DEGRADED = {"cert-expiring", "packet-loss"}

# What the finding must say beyond its cause; {} stands for the addresses of the family.
PHRASES = {
    "name_unknown": ["server.test", "nameserver {gateway}"],
    "nameserver_silent": ["nameserver {gateway} does not answer"],
    "router_prohibits": ["A firewall at {gateway}", "prohibited"],
    "server_rejects": ["A firewall at {server}", "port unreachable"],
    "plain_http": ["plain HTTP"],
    "no_serving_certificate": ["alert 80", "internal error"],
    "certificate_expired": ["CN=server", "Date header agrees"],
    "certificate_for_another_name": ["other.test", "203.0.113.9"],
    "tls_inspection": ["CN=Inspector"],
    "internal_error": ["503", "upstream is down"],
    "client_certificate_expired": ["client.crt"],
    "client_certificate_of_another_ca": ["CN=etcd-ca"],
    "proxy_down": ["without the proxy, the connection works", "NO_PROXY="],
    "proxy_allows_443_only": ["403", "without the proxy, the connection works", "NO_PROXY="],
    "security_group": ["allow TCP 6443 from {node} to {server}"],
    "host_down": ["the last router that answers is {gateway}"],
    "router_has_no_route": ["The router {gateway}"],
    "small_mtu_outbound": ["Packets to {server}", "1300"],
    "small_mtu_inbound": ["Packets from {server}", "1300"],
    "middlebox_reads_one_segment": ["as large as Go's"],
    "server_name_blocked": ["only when they name server.test"],
    "one_of_two_links_dead": ["4 of 7 connections"],
}


@pytest.mark.parametrize("fault, cause", FAULTS, ids=[fault.__name__ for fault, _ in FAULTS])
def test_fault(lab, family, fault, cause):
    """Root takes one family and nobody the other, and they swap from one fault to the next."""
    target = fault(lab, family)
    options, env = options_for(target)
    nobody = (FAULTS.index((fault, cause)) % 2 == 0) == (family is IPV4)
    phrases = [phrase.format(**vars(family)) for phrase in PHRASES.get(fault.__name__, [])]
    probe(lab.node, *options, target, env=env, nobody=nobody).expect(
        cause, *phrases, status="degraded" if cause in DEGRADED else "failed")
