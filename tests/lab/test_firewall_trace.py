"""--trace, and the promise that whyconn leaves a host as it found it."""

import pytest

from harness import whyconn
from harness.faults_firewall import iptables, kube_proxy_rules, serve, service_ip, twistlock
from harness.faults_host import PORT, target
from harness.hosts import wait_until
from harness.lab import IPV4
from harness.node_files import write_control_plane
from harness.whyconn import probe, sweep

TRACE = ["--timeout", "1.2s", "--trace"]

# Two rules that whyconn cannot decide, with no counters. Only the second ever matches.
UNDECIDED = ["tcp {0} 6443 limit rate over 100000/second drop",
             "tcp {0} 6443 limit rate 100000/second drop"]

STATE = r"""
nft --stateless list ruleset
cat /proc/net/ip_tables_names /proc/net/ip6_tables_names
for family in 4 6; do ip -$family route show table all; ip -$family rule; done
grep -r . /proc/sys/net 2>/dev/null | grep -v 'nf_conntrack_count:'
"""


@pytest.mark.parametrize("hook, port", [("output", "dport"), ("input", "sport")])
def test_trace_decides_between_rules_without_counters(lab, family, hook, port):
    lab.node.filter(hook, *(rule.format(port) for rule in UNDECIDED))
    broken = serve(lab, family)
    probe(lab.node, *TRACE[:2], broken).expect("local-firewall", "one of 2 rules", "--trace",
                                               confidence="likely")
    finding = probe(lab.node, *TRACE, broken).expect("local-firewall", "handle 3", "nftrace saw",
                                                     confidence="proven")
    assert "handle 2" not in str(finding)


def test_trace_clears_them(lab, family):
    lab.node.filter("output", UNDECIDED[0].format("dport"))
    lab.node.filter("input", UNDECIDED[0].format("sport"))
    twistlock(lab, family, "")
    lab.router.filter("forward", f"tcp dport {PORT} drop")
    probe(lab.node, *TRACE, "--no-capture", serve(lab, family)).expect("port-filtered")


@pytest.mark.parametrize("capture", [[], ["--no-capture"]], ids=["capture", "no capture"])
def test_trace_does_not_clear_rules_for_a_reply_that_it_missed(lab, capture):
    """Behind NAT, the first reply is back before the trace knows its port."""
    kube_proxy_rules(lab.node, IPV4, "nft", 2)
    lab.node.filter("input", *(rule.format("sport") for rule in UNDECIDED))
    serve(lab, IPV4)
    report = probe(lab.node, *TRACE, *capture, target(service_ip(IPV4), 443))
    assert report.causes in (["local-firewall"], ["unknown"]), report
    assert "limit" in repr(report) and "this host's firewall: " not in str(
        report.path()["ruled_out"]), report


def test_trace_names_a_policy_of_iptables_nft(lab, family):
    iptables(lab.node, family, "nft", "filter", ":OUTPUT DROP", "-A OUTPUT -p ipv6-icmp -j ACCEPT")
    probe(lab.node, *TRACE, serve(lab, family)).expect(
        "local-firewall", "chain OUTPUT: policy drop", "nftrace saw")


def test_trace_does_not_clear_what_it_cannot_see(lab):
    iptables(lab.node, IPV4, "legacy", "filter", f"-A OUTPUT -p tcp --dport {PORT} -j DROP")
    twistlock(lab, IPV4, "--dport 2379", accepts=False)
    report = probe(lab.node, *TRACE, "--no-capture", serve(lab, IPV4), target(IPV4.server, 2379))
    assert [path["cause"] for path in report["paths"]] == ["local-firewall", "agent-blocked"]


def test_trace_needs_root(lab):
    done = whyconn.run(lab.node, "probe", "--trace", target(IPV4.server), nobody=True)
    assert done.returncode == 2 and "--trace needs root" in done.stderr


@pytest.mark.parametrize("rules", [False, True], ids=["no rules", "rules"])
def test_nothing_changes(lab, rules):
    """Without rules, it shows that asking about tables creates none."""
    write_control_plane(lab, IPV4.server)
    lab.router.filter("forward", "meta l4proto tcp drop")
    if rules:
        kube_proxy_rules(lab.node, IPV4, "legacy", 3)
        lab.node.filter("output", f"tcp dport {PORT} counter drop")
    before = lab.node.sh(STATE)
    for options in TRACE[:2], TRACE:
        assert sweep(lab.node, *options).causes
        assert lab.node.sh(STATE) == before

    process = whyconn.start(lab.node, "sweep", "--trace", "--timeout", "50s")
    wait_until(lambda: "nftrace set 1" in lab.node.sh("nft list ruleset"), "the trace table")
    process.kill()
    process.wait()
    assert lab.node.sh(STATE) == before
