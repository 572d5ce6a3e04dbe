"""Naming the rule that stops a connection, and clearing those that do not."""

import json

import pytest

from harness import faults_firewall as faults
from harness.faults_firewall import chatter, iptables, serve, service_ip
from harness.faults_host import PORT, listener, target
from harness.lab import IPV4, IPV6
from harness.servers import Server, silent, tls
from harness.whyconn import probe

BRIEFLY = ["--timeout", "1.2s"]
CLEARED = "this host's firewall: "

# What root must be told, and the causes that are true enough for one who cannot read the rules.
EXPECTED = {
    "output_drop": (["table inet lab, chain output, handle 3", "daddr {server} tcp dport 6443 drop",
                     "nft -a list chain inet lab output"], ["local-firewall"]),
    "output_reject": (["tables-nft table filter, chain OUTPUT, rule 1", "rejects"],
                      ["local-firewall"]),
    "output_reset": (["tables-legacy table filter, chain OUTPUT", "tcp reset"], ["local-firewall"]),
    "input_forgets_replies": (["drops the replies", "chain INPUT: policy drop"], ["unknown"]),
    "calico_policy_denies": (["Calico drops", "chain cali-po-default.deny", "2379-2380, 6443"],
                             ["local-firewall"]),
    "agent_drops": (["Twistlock blocks", "queue 7 is read by defender (pid"], ["unknown"]),
    "agent_hangs": (["Twistlock", "gives no verdicts"], ["unknown"]),
    "agent_left_its_queue": (["no program reads queue 7"], ["local-firewall"]),
    "service_without_endpoints": (["The Service shop/cart", "-n shop describe service cart"],
                                  ["unknown"]),
    "security_group_beside_an_idle_agent": (["none of its rules touched"], ["port-filtered"]),
}


def said(report, section):
    return json.dumps([path[section] for path in report["paths"]])


def security_group(lab):
    lab.router.filter("forward", f"tcp dport {PORT} drop")


@pytest.mark.parametrize("fault, cause", faults.FAULTS, ids=[f.__name__ for f, _ in faults.FAULTS])
def test_fault(lab, family, fault, cause):
    phrases, wider = EXPECTED[fault.__name__]
    broken = fault(lab, family)
    probe(lab.node, *BRIEFLY, broken).expect(
        cause, *(phrase.format(**vars(family)) for phrase in phrases))
    report = probe(lab.node, *BRIEFLY, broken, nobody=True)
    assert report.causes[0] in [cause, *wider] and "needs root" in said(report, "unchecked"), report


@pytest.mark.parametrize("back_end", ["nft", "legacy"])
@pytest.mark.parametrize("chain, match", [("OUTPUT", "--dport"), ("INPUT", "--sport")])
def test_iptables_rule_on_a_busy_node(lab, family, back_end, chain, match):
    """The neighbouring rules' counters move much faster than the guilty one's."""
    iptables(lab.node, family, back_end, "filter", ":SITE -", f"-A {chain} -j SITE",
             "-A SITE -p udp -j DROP", "-A SITE -p tcp --dport 22 -j RETURN",
             f"-A SITE -p tcp {match} {PORT} -m comment --comment 'change-41' -j DROP",
             "-A SITE -p tcp -m multiport --ports 6000:7000 -j DROP")
    chatter(lab.node, family.server, 9)
    chatter(lab.server, family.node, 9)
    probe(lab.node, *BRIEFLY, serve(lab, family)).expect(
        "local-firewall", f"tables-{back_end} table filter, chain SITE, rule 3", "change-41",
        confidence="proven")


def test_security_group_on_a_busy_node(lab, family):
    """Both policies drop all the time, and let this connection through."""
    lab.node.filter("output", "meta l4proto { tcp, icmp, icmpv6 } accept", "counter drop")
    lab.node.filter("input", "ct state established,related accept", "meta l4proto icmpv6 accept",
                    "counter drop")
    chatter(lab.node, family.server, 9)
    chatter(lab.server, family.node, 9)
    security_group(lab)
    broken = serve(lab, family)
    for options in [], ["--no-capture"]:
        report = probe(lab.node, *BRIEFLY, *options, broken)
        report.expect("port-filtered")
        assert CLEARED + "no rule can stop" in said(report, "ruled_out"), report
    assert probe(lab.node, *BRIEFLY, broken, nobody=True).causes in (["unknown"], ["port-filtered"])


def test_rule_that_may_match_is_not_blamed_for_other_traffic(lab, family):
    """An ipset's members are not read, and another member keeps the rule's counter moving."""
    lab.node.sh(f"ipset create banned hash:ip family {'inet' if family is IPV4 else 'inet6'}\n"
                f"ipset add banned {family.elsewhere}")
    iptables(lab.node, family, "nft", "filter", "-A OUTPUT -m set --match-set banned dst -j DROP")
    chatter(lab.node, family.elsewhere, 9)
    security_group(lab)
    broken = serve(lab, family)
    probe(lab.node, *BRIEFLY, broken).expect("port-filtered")
    lab.node.run("ipset", "add", "banned", family.server)
    probe(lab.node, *BRIEFLY, broken).expect("local-firewall", "chain OUTPUT, rule 1: [set] drop")


def test_sets_maps_and_marks(lab, family):
    kind = "ipv4_addr" if family is IPV4 else "ipv6_addr"
    lab.node.nft(f"""
        table inet site {{
            set guarded {{
                type {kind} . inet_service; flags interval
                elements = {{ {family.server} . 6000-7000, {family.elsewhere} . 1-1000 }}
            }}
            chain early {{
                type route hook output priority -150
                {family.nft} daddr . tcp dport @guarded meta mark set 0x10
            }}
            chain late {{
                type filter hook postrouting priority 0
                oifname "eth*" meta mark vmap {{ 0x10 : goto last, 0x20 : drop }}
            }}
            chain last {{ tcp dport != {{ 1-1023, 6444 }} drop comment "\x1b[2Jclosed"; }}
        }}""")
    Server(lab.server, 6444, silent)
    report = probe(lab.node, *BRIEFLY, serve(lab, family), target(family.server, 7001))
    assert report.path(cause="not-listening")["address"].endswith(":7001")
    # A mark may change the route, so only nftrace can be sure that the link is eth0.
    assert "chain last" in str(report.path(cause="local-firewall", confidence="likely")), report
    probe(lab.node, *BRIEFLY, "--trace", target(family.server)).expect(
        "local-firewall", "chain last", "x1b[2Jclosed", confidence="proven")
    probe(lab.node, target(family.server, 6444)).expect_healthy()


def test_firewalld_rejects_a_port_of_this_host(lab, family):
    lab.node.nft("""
        table inet firewalld {
            chain filter_INPUT {
                type filter hook input priority 10
                ct state established,related accept
                tcp dport 22 accept
                meta l4proto tcp reject with icmpx admin-prohibited
            }
        }""")
    listener(lab.node, "kube-apiserver", family.node)
    probe(lab.node, target(family.node)).expect("local-firewall", "(firewalld)", "firewall-cmd",
                                                "chain filter_INPUT", confidence="proven")


@pytest.mark.parametrize("hook, match", [("egress", "dport"), ("ingress", "sport")])
def test_rule_on_a_device(lab, hook, match):
    lab.node.nft(f"table netdev edge {{ chain early {{ type filter hook {hook} device eth0 "
                 f"priority 0; tcp {match} {PORT} drop; }}; }}")
    broken = serve(lab, IPV4)
    for options in [], ["--no-capture"]:
        probe(lab.node, *BRIEFLY, *options, broken).expect("local-firewall", "table netdev edge")


@pytest.mark.parametrize("back_end, family", [("nft", IPV4), ("legacy", IPV6)])
def test_rule_that_sees_a_service_after_nat(lab, back_end, family):
    faults.kube_proxy_rules(lab.node, family, back_end, 100)
    serve(lab, family)
    service = target(service_ip(family, 77), 443)
    probe(lab.node, service).expect_healthy()
    lab.node.filter("output", f"{family.nft} daddr {service_ip(family, 77)} drop",
                    f"{family.nft} daddr {family.server} tcp dport {PORT} drop")
    probe(lab.node, *BRIEFLY, service).expect(
        "local-firewall", f"daddr {family.server} tcp dport 6443 drop", "NAT changes")


def test_service_without_endpoints_in_nftables_mode(lab, family):
    kind = "ipv4_addr" if family is IPV4 else "ipv6_addr"
    lab.node.nft(f"""
        table {family.nft} kube-proxy {{
            chain reject-chain {{ reject; }}
            map no-endpoint-services {{
                type {kind} . inet_proto . inet_service : verdict
                elements = {{
                    {service_ip(family, 1)} . tcp . 443 comment "shop/cart" : goto reject-chain,
                    {service_ip(family, 2)} . tcp . 443 comment "shop/till" : goto reject-chain
                }}
            }}
            chain filter-output {{
                type filter hook output priority -110
                ct state new {family.nft} daddr . meta l4proto . th dport vmap @no-endpoint-services
            }}
        }}""")
    probe(lab.node, target(service_ip(family, 2), 443)).expect(
        "service-no-endpoints", "The Service shop/till")


@pytest.mark.parametrize("outcomes, suspects", [(2, 1), (3, 2)])
def test_a_service_that_is_always_translated_misses_the_check_for_stray_ones(
        lab, outcomes, suspects):
    service = service_ip(IPV4, 1)
    lab.node.nft(f"""
        table ip kube-proxy {{
            chain endpoint {{ meta l4proto tcp dnat to {IPV4.server}:{PORT}; }}
            chain nat-output {{
                type nat hook output priority -100
                ip daddr {service} numgen random mod {outcomes} vmap {{
                    0 : goto endpoint, 1 : goto endpoint }}
            }}
            chain cluster-ips-check {{
                type filter hook output priority -90
                ip daddr {service} drop
            }}
        }}""")
    lab.node.filter("output", f"ct original ip daddr {service} drop")
    finding = probe(lab.node, *BRIEFLY, target(service, 443)).expect("local-firewall", "inet lab")
    assert sum(line.startswith("nftables table") for line in finding["evidence"]) == suspects


def test_one_rejection_among_many_connections_is_no_blocked_port(lab):
    lab.node.filter("output", f"tcp dport {PORT} tcp flags syn numgen inc mod 1000 == 0 reject")
    report = probe(lab.node, "--count", 3, serve(lab, IPV4), nobody=True)
    report.expect("intermittent", "1 of 9 connections", "rejects", status="degraded")


def test_dropped_replies_behind_a_security_group(lab, family):
    """Two faults: the SYN meets the far one first."""
    lab.node.filter("input", f"tcp sport {PORT} drop")
    security_group(lab)
    report = probe(lab.node, *BRIEFLY, serve(lab, family))
    report.expect("port-filtered", "a second fault", "tcp sport 6443 drop")
    assert CLEARED not in said(report, "ruled_out"), report


def test_a_local_rule_for_one_port_and_a_security_group_for_another(lab, family):
    lab.node.filter("output", "tcp dport 2379 drop")
    security_group(lab)
    for nobody in False, True:
        report = probe(lab.node, *BRIEFLY, serve(lab, family) if not nobody else
                       target(family.server), target(family.server, 2379), nobody=nobody)
        assert [path["cause"] for path in report["paths"]] == ["port-filtered", "local-firewall"]


def test_one_rule_for_many_paths_is_one_finding(lab):
    """Most of them get no follow-up connects, and the host answers on its other ports."""
    lab.node.filter("output", "tcp dport 7000-7099 drop")
    targets = [target(IPV4.server, port) for port in range(7000, 7030)]
    assert len(probe(lab.node, *BRIEFLY, *targets).expect("local-firewall")["paths"]) == 30
    assert set(probe(lab.node, *BRIEFLY, *targets, nobody=True).causes) <= {"local-firewall",
                                                                            "unknown"}


def test_rule_is_not_blamed_for_an_absent_neighbour(lab, family):
    lab.node.filter("output", "meta l4proto tcp limit rate over 100000/second drop")
    lab.node.filter("input", f"tcp sport {PORT} drop")
    probe(lab.node, target(family.absent_neighbour)).expect("no-neighbour")


def test_rule_that_drops_only_data(lab, family):
    Server(lab.server, PORT, tls(lab.ca.issue("server")))
    lab.node.filter("output", f"tcp dport {PORT} ct state established drop")
    report = probe(lab.node, "--timeout", "3s", target(family.server).replace("tcp:", "tls:"))
    report.expect("local-firewall", "then drops their data", "ct state established")


def test_closed_port_clears_the_firewall(lab, family):
    lab.node.filter("output", "tcp dport 9 reject with tcp reset")
    for nobody in False, True:
        report = probe(lab.node, target(family.server), nobody=nobody)
        report.expect("not-listening")
        assert CLEARED in said(report, "ruled_out"), report
