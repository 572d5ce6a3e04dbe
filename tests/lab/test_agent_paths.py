"""What agents probe: each other, the pod network, and with a collector the node's own paths."""

import json

import pytest

from harness import agents, mock_api, servers
from harness.agents import roster_entry
from harness.daemon import Daemon, require
from harness.lab import IPV4, IPV6, SPOKES


def healthy_with(count):
    return lambda report: len(report.paths(status="ok")) == len(report["paths"]) == count


def pair(fleet, lab, family, *arguments):
    """Agents on the lab's node and server, which know each other. Returns the node's."""
    for host in lab.server, lab.node:
        agents.save_roster(host, [roster_entry("node", family.node),
                                  roster_entry("server", family.server)])
        agent = fleet.agent(host, "--node-name", host.name, *arguments, interval="1s")
        agent.roster()
    return agent


def test_a_one_way_block_is_seen_from_one_side(fleet):
    hosts = fleet.lab.star(dict(zip("xyz", SPOKES)))
    for host in hosts:
        agents.save_roster(host, [roster_entry(other.name, other.address) for other in hosts])
    x, y, z = (fleet.agent(host, interval="1s") for host in hosts)
    for agent in x, y, z:
        report = agent.wait(agent.report, healthy_with(2))
        assert {path["to"] for path in report.paths(kind="node-node")} == (
            set("xyz") - {agent.host.name})

    fleet.lab.router.filter("forward", 'iifname "x" oifname "y" tcp dport 9753 drop')
    report = x.wait(x.report, lambda seen: seen.causes == ["port-filtered"])
    assert report.path(status="failed")["to"] == "y"
    assert x.metrics().value("path_retransmissions_total", to="y") > 0
    for agent in y, z:
        agent.wait(agent.report, healthy_with(2))


def test_a_large_roster_gives_ten_paths(fleet, empty_lab):
    host = empty_lab.host("node-0")
    agents.save_roster(host, [roster_entry(f"node-{n}", f"127.1.{n // 250}.{n % 250 + 1}",
                                           zone=f"zone-{n % 3}") for n in range(5000)])
    agent = fleet.agent(host, interval="1h")
    report = agent.wait(agent.report, healthy_with(10))
    assert {int(path["to"].removeprefix("node-")) % 3 for path in report["paths"]} == {0, 1, 2}
    assert len(agent.roster()) == 5000 and len(agent.metrics().values("path_up")) == 10


def test_peers_over_ipv6(fleet, lab):
    agent = pair(fleet, lab, IPV6)
    assert agent.wait(agent.report, healthy_with(1)).path(address=f"[{IPV6.server}]:9753")


@pytest.mark.parametrize("towards", ["server", "node"])
def test_pod_pod_sends_full_size_packets_both_ways(fleet, lab, towards):
    # With jumbo frames, a handshake alone fills no packet.
    for host, device in [(lab.node, "eth0"), (lab.server, "eth0"), (lab.router, "node"),
                         (lab.router, "server")]:
        host.run("ip", "link", "set", device, "mtu", "9000", "gso_max_segs", "1")
    for host in lab.node, lab.server:
        host.write("/etc/hosts", "198.18.0.1 kubernetes.default.svc\n")
    agent = pair(fleet, lab, IPV4, "--network", "pod")
    agent.wait(agent.report, healthy_with(2))
    lab.router.filter("forward", f'oifname "{towards}" meta length > 8950 drop')
    report = agent.wait(agent.report, lambda seen: seen.causes == ["mtu-blackhole"])
    assert report.path(status="failed")["kind"] == "pod-pod" and report["network"] == "pod"


def test_a_pod_agent_tells_dns_from_the_service(fleet, lab):
    require("dnsmasq")
    dns = Daemon(lab.server, "dnsmasq",
                 ["dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts",
                  "--local=/test/", "--host-record=web.shop.svc.cluster.test,198.51.100.2",
                  "--host-record=kubernetes.default.svc.cluster.test,198.18.0.1"], None).start()
    lab.server.wait_listening(53, "udp")
    lab.node.write("/etc/resolv.conf", "nameserver 198.51.100.2\noptions ndots:5\n"
                                       "search svc.cluster.test cluster.test\n")
    servers.Server(lab.server, 8080, servers.http())
    api = mock_api.MockApi(lab, lab.server, "198.51.100.2")
    lab.router.nft("table ip proxy { chain nat { type nat hook prerouting priority dstnat\n"
                   "ip daddr 198.18.0.1 tcp dport 443 dnat to 198.51.100.2:6443; }; }")
    env = agents.give_service_account(lab.node, api.token, lab.ca.crt.read_text(), "198.18.0.1")
    agent = fleet.agent(lab.node, "--network", "pod", "--target", "http://web.shop:8080/",
                        env={**env, "NODE_NAME": "worker"}, interval="1s")
    report = agent.wait(agent.report, healthy_with(4))
    assert [path["kind"] for path in report.paths(**{"from": "worker"})] == [
        "node-apiserver", "service-apiserver", "pod-dns", "custom"]
    assert report.path(kind="pod-dns")["timings_ms"].keys() == {"dns"}
    assert "component=pod-agent" in api.lists()[0]

    dns.stop()
    report = agent.wait(agent.report, lambda seen: len(seen.paths(cause="dns-failing")) == 2)
    report.expect("dns-failing", "198.51.100.2")
    assert report.path(kind="service-apiserver")["status"] == "ok"


def test_the_collector_hands_over_paths_and_a_way_to_the_api(fleet, lab):
    api = mock_api.MockApi(lab, lab.server, "198.51.100.2")
    api.enlist(agents.slice_entry("worker", "192.0.2.2"))
    (lab.shared / "root").mkdir()
    collector = fleet.collector(lab.node, "--node-name", "worker", "--root", agents.NODE_ROOT)
    env = agents.give_service_account(lab.node, api.token, lab.ca.crt.read_text(), "203.0.113.7")
    agent = fleet.agent(lab.node, "--collected", "/run/handover", "--node-name", "worker", env=env)
    agent.wait(agent.report, lambda seen: "collector found no Kubernetes" in str(seen["notices"]))
    assert agent.roster() == {}

    agents.give_kubelet_config(lab, lab.node, "198.51.100.2")
    agent.wait(agent.roster, lambda roster: roster == {"worker": "ready"})
    assert agent.report().path(component="kubelet")["from"] == "worker"
    metrics = agent.metrics()
    assert metrics.value("collector_up") == metrics.value("path_up", component="kubelet") == 1
    assert lab.node.sh("ss -Hltun").count("\n") == 1

    # Both processes see this, and it is one finding.
    agent.wait(agent.report, lambda seen: seen.paths(origin="endpointslices/kubernetes"))
    api.stop()
    report = agent.wait(agent.report, lambda seen: len(seen.paths(cause="not-listening")) == 2)
    assert report.causes.count("not-listening") == 1
    assert "kubelet" in json.dumps(report["outages"])

    collector.finish()
    file = lab.node.path("/run/handover/report.json")
    old = json.dumps({**json.loads(file.read_text()), "time": "2020-01-01T00:00:00Z"})
    for content, phrase in (old, "not reported since 2020-01-01"), (old[:99], "report.json"):
        file.write_text(content)
        report = agent.report()
        assert phrase in str(report["notices"]) and not report.paths(component="kubelet")
        metrics = agent.metrics()
        assert metrics.value("collector_up") == 0 and "kubelet" not in metrics.text
