"""Jobs fail to call a Service by its name: do the name and the Service work from a pod?"""

import pytest

from harness.faults_firewall import (iptables, kube_proxy_rules, reject_service, serve,
                                     service_ip)
from harness.faults_handshake import nameserver
from harness.faults_host import PORT, target
from harness.pod import start_pod
from harness.whyconn import probe


@pytest.fixture
def from_pod(lab, family):
    """The Service `web` works, `cart` has no endpoints, and `till` does not exist."""
    serve(lab, family)
    lab.node.sysctl("ipv4/icmp_ratelimit", 0)
    lab.node.sysctl("ipv6/icmp/ratelimit", 0)
    kube_proxy_rules(lab.node, family, "nft", 1)
    reject_service(lab.node, family, "FORWARD")
    nameserver(lab.router, f"web.shop.svc.cluster.test,{service_ip(family, 0)}",
               f"cart.shop.svc.cluster.test,{service_ip(family)}")
    pid = start_pod(lab, f"nameserver {family.gateway}\nsearch shop.svc.cluster.test\n")
    return "--netns", f"/proc/{pid}/ns/net", "--timeout", "2.5s"


def test_incident_d_service_from_a_pod(lab, from_pod):
    probe(lab.node, *from_pod, "tcp://web:443").expect_healthy()
    probe(lab.node, *from_pod, "tcp://till.test:443").expect("dns-not-found")
    probe(lab.node, *from_pod, "tcp://cart:443").expect(
        "service-no-endpoints", "The Service shop/cart", "chain KUBE-SERVICES", confidence="proven")


def test_inside_the_pod_the_answer_is_wider(lab, family, from_pod):
    inside = ["nsenter", "--net=/run/netns/pod", "unshare", "--pid", "--fork", "--mount-proc"]
    probe(lab.node, target(service_ip(family), 443), prefix=inside,
          env={"KUBERNETES_SERVICE_HOST": service_ip(family, 0)}).expect(
        "unknown", "a Service with no endpoints, or a firewall", "--netns")


def test_another_rule_of_the_node_is_a_firewall(lab, family, from_pod):
    iptables(lab.node, family, "legacy", "filter",
             f"-A FORWARD -i pod -d {family.server} -p tcp --dport {PORT} -j REJECT")
    # NAT gives the ICMP error the Service's address, which hides who sent it.
    for broken, deed in (target(family.server), "stops"), ("tcp://web:443", "would stop"):
        probe(lab.node, *from_pod, broken).expect(
            "local-firewall", f"{deed} the SYN in", "legacy table filter, chain FORWARD, rule 1")


def test_a_firewall_further_out_is_no_service(lab, family, from_pod):
    lab.router.filter("forward", f"tcp dport {PORT} reject")
    finding = probe(lab.node, *from_pod, target(family.server)).expect("firewall-reject")
    assert "KUBE-SERVICES" not in str(finding)


def test_service_with_no_endpoints_when_icmp_is_held_back(lab, family, from_pod):
    lab.node.filter("output", "icmp type destination-unreachable drop",
                    "icmpv6 type destination-unreachable drop")
    probe(lab.node, *from_pod, "tcp://cart:443").expect("service-no-endpoints", confidence="likely")


def test_security_group_beyond_a_node_that_forwards(lab, family, from_pod):
    lab.node.filter("forward", "iifname pod tcp dport 9 drop")
    lab.router.filter("forward", f"tcp dport {PORT} drop")
    probe(lab.node, *from_pod, target(family.server)).expect("port-filtered")


def test_a_rule_of_the_node_drops(lab, family, from_pod):
    lab.node.filter("forward", f"iifname pod tcp dport {PORT} drop")
    probe(lab.node, *from_pod, target(family.server)).expect(
        "local-firewall", "would stop the SYN", "table inet lab, chain forward")
