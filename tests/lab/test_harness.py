"""The lab itself: what the other tests rely on, as root or not and wherever the checkout is."""

import pathlib

from harness import servers, whyconn
from harness.etcd import EtcdCluster
from harness.lab import endpoint


def test_the_tests_have_no_link_to_the_machines_network():
    links = pathlib.Path("/proc/net/dev").read_text().splitlines()[2:]
    routes = pathlib.Path("/proc/net/route").read_text().splitlines()[1:]
    assert not routes and not [link for link in links if "eth" in link]


def test_a_rule_on_the_router_is_a_security_group(lab, family):
    servers.Server(lab.server, 80, servers.http())
    url = f"http://{endpoint(family.server, 80)}"
    assert lab.node.run("curl", "-s", url, nobody=True).stdout == "ok"
    lab.router.filter("forward", "tcp dport 80 drop")
    assert lab.node.run("curl", "--connect-timeout", "0.3", url, check=False).returncode == 28


def test_a_host_has_its_own_files(empty_lab):
    host, other = empty_lab.host("one"), empty_lab.host("other")
    for name in ["/etc/os-release.d/x", "/etc/default/kubelet", "/etc/shells", "/var/lib/x/y",
                 "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf", "/etc/resolv.conf"]:
        host.write(name, "only on one")
        assert host.run("cat", name).stdout == "only on one"
        assert other.run("cat", name, check=False).stdout != "only on one"


def test_a_host_sees_the_checkout_and_anyone_there_can_run_whyconn(empty_lab):
    host = empty_lab.host("one")
    host.run("test", "-f", __file__)
    assert "whyconn" in whyconn.run(host, "--version", nobody=True).stdout


def test_etcd_elects_another_leader(empty_lab):
    cluster = EtcdCluster(empty_lab).start()
    first = cluster.leader()
    first.stop()
    assert cluster.leader() is not first
