"""Security agents, BPF programs and security modules: blamed only for what they did."""

import json
import os
import subprocess

import pytest

from harness import cluster_node, guards
from harness.faults_firewall import iptables, serve, twistlock
from harness.faults_host import PORT, program, target
from harness.hosts import really_root
from harness.lab import IPV4
from harness.node_files import start_kubelet, write_control_plane
from harness.whyconn import probe, sweep

BRIEFLY = ["--timeout", "1.2s"]


def ruled_out(report):
    return json.dumps(report["findings"][0]["ruled_out"])


def test_incident_a_apiserver_down_beside_twistlock(lab, family):
    """The agent sees every SYN, and is suspected of the refusals."""
    write_control_plane(lab, family.node)
    start_kubelet(lab)
    twistlock(lab, family, "")
    report = sweep(lab.node, "--only", "node-apiserver")
    report.expect("not-listening", "it is not the network")
    assert "Twistlock (installed, but its queue 7 stopped none" in ruled_out(report), report
    sweep(lab.node, "--only", "node-apiserver", nobody=True).expect("not-listening")


def test_security_group_behind_an_agent_that_lets_it_pass(lab, family):
    twistlock(lab, family, f"--dport {PORT}")
    healthy = serve(lab, family)
    probe(lab.node, healthy).expect_healthy()
    lab.router.filter("forward", f"tcp dport {PORT} drop")
    report = probe(lab.node, *BRIEFLY, healthy)
    report.expect("port-filtered")
    assert "Twistlock (installed, but its queue 7 stopped none" in ruled_out(report), report
    assert probe(lab.node, *BRIEFLY, healthy, nobody=True).causes in (["port-filtered"],
                                                                      ["unknown"])


def test_rule_behind_an_agent_that_lets_it_pass(lab, family):
    twistlock(lab, family, f"--dport {PORT}")
    lab.node.filter("output", f"tcp dport {PORT} drop")
    report = probe(lab.node, *BRIEFLY, serve(lab, family))
    report.expect("local-firewall", "table inet lab")
    assert "Twistlock" in ruled_out(report), report


def test_unknown_program_drops_the_replies(lab, family):
    iptables(lab.node, family, "nft", "filter",
             f"-A INPUT -p tcp --sport {PORT} -j NFQUEUE --queue-num 3")
    guards.queue_reader(lab.node, "watchdog", 3, accepts=False)
    probe(lab.node, *BRIEFLY, serve(lab, family)).expect("agent-blocked", "watchdog (pid",
                                                         "blocks the replies")


def test_queue_that_is_bypassed_is_no_fault(lab):
    iptables(lab.node, IPV4, "legacy", "filter", ":AQUA-OUT -", "-A OUTPUT -j AQUA-OUT",
             "-A AQUA-OUT -j NFQUEUE --queue-num 3 --queue-bypass")
    lab.router.filter("forward", f"tcp dport {PORT} drop")
    report = probe(lab.node, *BRIEFLY, serve(lab, IPV4))
    report.expect("port-filtered")
    assert "Aqua (installed" in ruled_out(report), report


def test_agent_that_works_outside_netfilter_is_not_cleared_by_its_rules(lab):
    program(lab.node, "cilium-agent", "")
    lab.router.filter("forward", f"tcp dport {PORT} drop")
    report = probe(lab.node, *BRIEFLY, serve(lab, IPV4))
    report.expect("port-filtered", "Cilium, which is installed")
    assert "Cilium" not in ruled_out(report), report


@pytest.fixture
def landlock():
    """It stands in for the other security modules: each makes connect() fail with EACCES."""
    if not guards.landlock_limits_tcp():
        pytest.skip("Landlock limits TCP from Linux 6.7")
    return guards.IN_LANDLOCK


def test_incident_e_security_module(lab, family, landlock):
    for options, nobody in ([], True), (["--preflight"], False):
        report = sweep(lab.node, *options, "--external-ip", family.elsewhere, prefix=landlock,
                       nobody=nobody)
        report.expect("agent-blocked", "security module", "no packet was sent")
        assert report.paths(kind="self-external", cause="agent-blocked"), report


@pytest.mark.parametrize("posing, phrases", [
    (guards.AS_IF_SELINUX, ["SELinux forbids", "runs as system_u:system_r:lab_t:s0", "ausearch"]),
    (guards.AS_IF_APPARMOR, ["AppArmor forbids", "the profile lab"]),
], ids=["SELinux", "AppArmor"])
def test_security_module_is_named_only_if_it_refuses(lab, landlock, posing, phrases):
    broken = serve(lab, IPV4)
    probe(lab.node, broken, prefix=posing + landlock).expect("agent-blocked", *phrases)
    probe(lab.node, broken, prefix=posing).expect_healthy()
    lab.router.filter("forward", f"tcp dport {PORT} drop")
    report = probe(lab.node, *BRIEFLY, broken, prefix=posing)
    report.expect("port-filtered")
    assert ("SELinux (enforcing, but" in ruled_out(report)) == (posing is guards.AS_IF_SELINUX)


def test_prohibit_route_is_no_security_module(lab, family):
    lab.node.run("ip", "route", "add", "prohibit", family.server)
    probe(lab.node, target(family.server)).expect("no-route", "prohibit")


@pytest.fixture
def cgroup(empty_lab, tmp_path):
    """A routed lab whose hosts see the cgroup tree, and a cgroup of the test's own."""
    tree = cluster_node.cgroup_tree()
    if not really_root() or not tree or not os.access(tree, os.W_OK):
        pytest.skip("cgroup BPF needs root and a writable cgroup v2 tree")
    (tmp_path / "cgroups").mkdir()
    subprocess.run(["mount", "--bind", tree, tmp_path / "cgroups"], check=True)
    try:
        empty_lab.routed()
    finally:
        subprocess.run(["umount", "--lazy", tmp_path / "cgroups"], check=True)
    with cluster_node.scratch_cgroup() as made:
        yield made


def probe_within(cgroup, lab, *arguments, **options):
    return probe(lab.node, *arguments, **options,
                 preexec_fn=lambda: (cgroup / "cgroup.procs").write_text("0"))


def test_bpf_program_refuses_connect(cgroup, empty_lab, family):
    guards.attach_bpf(cgroup, f"connect{family.version}", "cil_sock_conn", allows=False)
    broken = serve(empty_lab, family)
    probe_within(cgroup, empty_lab, broken).expect("agent-blocked", "of Cilium", "cil_sock_conn",
                                                   cgroup.name)
    probe_within(cgroup, empty_lab, broken, nobody=True).expect("agent-blocked", "needs root")


@pytest.mark.parametrize("hook, deed", [("egress", "drops the SYNs"),
                                        ("ingress", "drops the replies")])
def test_bpf_program_drops_packets(cgroup, empty_lab, hook, deed):
    guards.attach_bpf(cgroup, hook, "sd_fw", allows=False)
    probe_within(cgroup, empty_lab, *BRIEFLY, serve(empty_lab, IPV4)).expect(
        "agent-blocked", deed, "sd_fw (id")


def test_security_group_beside_idle_bpf_programs(cgroup, empty_lab):
    for hook in guards.BPF_HOOKS:
        guards.attach_bpf(cgroup, hook, "idle", allows=True)
    empty_lab.router.filter("forward", f"tcp dport {PORT} drop")
    probe_within(cgroup, empty_lab, *BRIEFLY, serve(empty_lab, IPV4)).expect("port-filtered")
