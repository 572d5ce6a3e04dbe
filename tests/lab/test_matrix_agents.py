"""whyconn matrix on a node, with real agents and collectors, and real faults between them."""

import json
import signal

import pytest

from harness import agents, configs, mock_api, servers, static_pods, whyconn
from harness.agents import roster_entry
from harness.daemon import Daemon, require
from harness.hosts import wait_until
from harness.lab import SPOKES

NODES = dict(zip(["cp-1", "worker-1", "worker-2"], SPOKES))
PODS = {"pod-1": "198.19.1.2", "pod-2": "198.19.2.2"}
API, EXTERNAL, SERVICE_IP = SPOKES[0], "203.0.113.7", "198.18.0.1"
NOT_READY = servers.response(500, "[+]ping ok\n[-]etcd failed: reason withheld\n")


def settled(host, condition, *arguments):
    """The first matrix that meets the condition."""
    def met():
        done = whyconn.run(host, "matrix", *arguments, "-o", "json")
        report = done.returncode != 2 and whyconn.Report(done.stdout, done.returncode)
        return report and condition(report) and report
    try:
        return wait_until(met, "the matrix", 90, 0.7)
    except TimeoutError as error:
        now = whyconn.run(host, "matrix", *arguments)
        raise TimeoutError(f"{error}; now:\n{now.stdout}{now.stderr}") from None


def failing(cause, count):
    """Every agent has seen the fault, and they make one finding of it."""
    return lambda report: report.causes == [cause] and len(report.paths(status="failed")) == count


def green(count):
    return lambda report: len(report.paths(status="ok")) == len(report["paths"]) == count


def presence(report):
    return {entry["node"]: entry["report"] for entry in report["reporters"]}


def start_mesh(fleet, *arguments, nodes=NODES, names=None):
    """Agents that know each other from a saved roster. `names` gives their Nodes."""
    hosts = fleet.lab.star(nodes)
    names = names or list(nodes)
    for host in hosts:
        agents.save_roster(host, [roster_entry(name, address, zone="a")
                                  for name, address in zip(names, nodes.values())])
    return [fleet.agent(host, "--node-name", name, *arguments, interval="1s")
            for host, name in zip(hosts, names)]


class ControlPlane:
    """kubeadm's files on three nodes with collectors, and stand-ins for cp-1's servers."""

    def __init__(self, fleet, *arguments, address="::"):
        lab = self.lab = fleet.lab
        self.node, *self.workers = lab.star(NODES)
        self.readiness = servers.response()
        identity = lab.ca.issue("api", [API, EXTERNAL, "127.0.0.1"])
        self.api = servers.Server(self.node, 6443, servers.tls(identity, servers.http(self.answer)),
                                  address)
        servers.Server(self.node, 2379, servers.tls(identity, servers.http(
            lambda request: servers.response(body='{"health":"true"}'))))
        static_pods.write_etcd_pki(self.node, lab.ca)
        static_pods.write_manifest(self.node, "kube-apiserver", {
            **static_pods.apiserver_etcd_flags([]), "etcd-servers": "https://127.0.0.1:2379",
            "advertise-address": API, "secure-port": 6443})
        configs.start_process(self.node, "kubelet")
        for host in self.node, *self.workers:
            host.write("/etc/kubernetes/kubelet.conf",
                       configs.kubeconfig(f"https://{API}:6443", lab.ca))
            agents.save_roster(host, [roster_entry(*entry) for entry in NODES.items()])
            fleet.collector(host, "--interval", "1s", *(arguments if host is self.node else ()))
            fleet.agent(host, "--collected", "/run/handover", interval="1s")

    def answer(self, request):
        return self.readiness if "/readyz" in request else servers.response(404)


def heal(*hosts):
    for host in hosts:
        host.nft("table inet lab\ndelete table inet lab\n")


def test_faults_of_the_control_planes_paths(fleet):
    plane = ControlPlane(fleet, "--external-ip", EXTERNAL)
    router, worker = fleet.lab.router, plane.workers[1]
    router.nft(f"""table ip nat {{
        chain prerouting {{ type nat hook prerouting priority dstnat
                            ip daddr {EXTERNAL} dnat to {API}; }}
        chain postrouting {{ type nat hook postrouting priority srcnat
                             ct status dnat masquerade; }}
    }}""")
    report = settled(worker, green(12))
    report.expect_healthy()
    assert {path["kind"] for path in report["paths"]} == {
        "node-apiserver", "apiserver-etcd", "self-external", "node-node"}

    router.filter("forward", 'iifname "worker-1" tcp dport 6443 drop')
    finding = settled(worker, failing("port-filtered", 1)).expect(
        "port-filtered", "worker-1 cannot reach cp-1 on TCP 6443", "from worker-2 get through",
        f"cp-1 itself reaches {API}:6443")
    assert finding["scope"] == "source"
    heal(router)

    plane.node.filter("output", "tcp dport 2379 drop")
    plane.readiness = NOT_READY
    report = settled(worker, failing("local-firewall", 6))
    finding = report.expect("local-firewall", "cp-1: ", "2379", "what worker-1 and worker-2 see")
    assert len(finding["paths"]) == 6
    heal(plane.node)
    plane.readiness = servers.response()

    router.filter("prerouting", f'iifname "cp-1" ip daddr {EXTERNAL} drop')
    router.nft("delete table ip nat")
    settled(worker, failing("hairpin-broken", 1)).expect("hairpin-broken", "cp-1: ", EXTERNAL)


def test_refused_and_bound_to_loopback_are_one_finding(fleet):
    plane = ControlPlane(fleet, address="127.0.0.1")
    report = settled(plane.workers[0], failing("wrong-bind-address", 4))
    report.expect("wrong-bind-address", "cp-1: ", "127.0.0.1", "what worker-1 and worker-2 see")
    assert {path["from"] for path in report.paths(cause="not-listening")} == {
        "worker-1", "worker-2"}

    for host in plane.node, *plane.workers:
        (fleet.lab.shared / f"{host.name}.json").write_text(
            whyconn.run(host, "sweep", "-o", "json").stdout)
    whyconn.report(fleet.lab.router, "matrix", ".").expect(
        "wrong-bind-address", "what worker-1 and worker-2 see")


def test_a_one_way_block_and_then_a_lost_node(fleet):
    first, second, third = start_mesh(fleet)
    router = fleet.lab.router
    settled(first.host, green(6))
    router.filter("forward", 'iifname "worker-1" oifname "worker-2" tcp dport 9753 drop')
    finding = settled(first.host, failing("port-filtered", 1)).expect(
        "port-filtered", "worker-1 cannot reach worker-2", "the other direction works")
    assert finding["scope"] == "direction"
    heal(router)

    third.host.filter("input", f"ip saddr {SPOKES[1]} tcp dport 9753 reject with tcp reset")
    settled(first.host, failing("not-listening", 1)).expect(
        "not-listening", "on worker-2 is open to others, and refused to worker-1", "a firewall")

    router.filter("forward", 'iifname "worker-2" drop', 'oifname "worker-2" drop')
    report = settled(first.host, failing("host-silent", 2), "--timeout", "3s")
    report.expect("host-silent", "cannot reach worker-2: it is down, or cut off")
    assert presence(report) == {"cp-1": "fresh", "worker-1": "fresh", "worker-2": "silent"}
    assert "worker-2: no report; no neighbour reaches the agent" in report["notices"][0]


def test_a_dead_agent_is_not_the_network(fleet):
    first, second, third = start_mesh(fleet)
    settled(first.host, green(6))
    third.finish()
    report = settled(third.host, failing("not-listening", 2), "--secrets", "secrets",
                     "--agent", "127.0.0.1,cp-1")
    report.expect("not-listening", "agent does not listen on worker-2; it is not the network")
    assert report["reporters"][2]["neighbours"] == {"working": 0, "refused": 2, "failing": 0}
    table = whyconn.run(first.host, "matrix", "--timeout=60s").stdout
    assert [line.split() for line in table.splitlines() if line.startswith("worker-2")] == [
        ["worker-2", "a", "silent"]]


def test_pod_dns_down(fleet):
    require("dnsmasq")
    pods = start_mesh(fleet, "--network", "pod", nodes=PODS, names=["worker-1", "worker-2"])
    router = fleet.lab.router
    dns = Daemon(router, "dnsmasq",
                 ["dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts",
                  f"--host-record={configs.SERVICE_NAME},{SERVICE_IP}"], None).start()
    for pod in pods:
        pod.host.write("/etc/resolv.conf", "nameserver 198.19.1.1\n")
    assert all(path["network"] == "pod" for path in settled(pods[0].host, green(4))["paths"])
    dns.stop()
    settled(pods[0].host, failing("dns-failing", 2)).expect(
        "dns-failing", "Pods on worker-1 and worker-2: ", "198.19.1.1")


def test_with_the_apiserver_down_and_an_agent_restarted(fleet):
    hosts = fleet.lab.star(NODES)
    api = mock_api.MockApi(fleet.lab, hosts[0], API)
    api.enlist(*(agents.slice_entry(*entry) for entry in NODES.items()))
    running = [fleet.agent(host, interval="1s", env=agents.give_service_account(
        host, api.token, fleet.lab.ca.crt.read_text(), API, 6443)) for host in hosts]
    settled(hosts[1], green(9))
    api.stop()
    running[1].stop()
    running[1].start()
    report = settled(hosts[1], failing("not-listening", 3))
    report.expect("not-listening", "cp-1: ", "6443", "what worker-1 and worker-2 see")
    assert presence(report) == dict.fromkeys(NODES, "fresh")


@pytest.fixture
def lone(fleet):
    """An agent whose roster has a peer at 127.0.0.1:9754, and no round to come."""
    host = fleet.lab.host("node")
    agents.save_roster(host, [roster_entry("node", "127.0.0.1"),
                              {**roster_entry("peer", ""), "address": "127.0.0.1:9754"}])
    agent = fleet.agent(host, interval="1h")
    agent.report()
    return agent


def test_answers_that_are_no_report(fleet, lone):
    own = lone.report()
    old = {**own, "node": "peer", "time": "2020-01-01T00:00:00Z"}
    answers = [(servers.response(body=json.dumps(own)), "silent", "answers in its place"),
               (servers.response(body=json.dumps(own)[:99]), "silent", "cut short"),
               (servers.response(body=b" " * (5 << 20)), "silent", "limit"),
               (servers.response(401, ""), "silent", "token was refused"),
               (servers.response(body=json.dumps(old)), "old", "by that node's clock")]
    identity = type("Secret", (), {"crt": fleet.secrets / "tls.crt",
                                   "key": fleet.secrets / "tls.key"})
    for answer, state, phrase in answers:
        peer = servers.Server(lone.host, 9754,
                              servers.tls(identity, servers.http(lambda request: answer)))
        report = whyconn.report(lone.host, "matrix", "--timeout", "60s")
        assert presence(report)["peer"] == state and phrase in report["notices"][0], report
        peer.stop()


def test_the_token_goes_to_no_stranger(fleet, lone):
    handler = servers.http()
    stranger = fleet.lab.ca.issue("stranger", ["whyconn-agent"])
    servers.Server(lone.host, 9754, servers.tls(stranger, handler))
    report = whyconn.report(lone.host, "matrix", "--timeout", "60s")
    assert presence(report)["peer"] == "silent" and "certificate" in report["notices"][0]
    assert not handler.requests and agents.TOKEN not in repr(report)


def test_errors_name_their_cause(fleet, lone):
    (agents.make_secrets(fleet.lab, "other", "another-token-of-some-length") / "ca.crt").write_text(
        (fleet.secrets / "ca.crt").read_text())
    bare = fleet.lab.host("laptop")
    for host, arguments, phrase in [
            (lone.host, ["--secrets", "other"], "the token was refused"),
            (lone.host, ["--secrets", "nowhere"], "nowhere/token"),
            (lone.host, ["--agent", "https://127.0.0.1/"], "is not HOST or HOST:PORT"),
            (lone.host, ["--agent", "127.0.0.1:9"], "--agent HOST"),
            (lone.host, ["--agent", "127.0.0.1", "saved.json"], "choose one source"),
            (bare, ["--agent", "127.0.0.1"], "--secrets DIR"),
            (bare, [], "no kubeconfig")]:
        done = whyconn.run(host, "matrix", "--timeout=60s", *arguments)
        assert (done.returncode, done.stdout) == (2, "") and phrase in done.stderr, done

    lone.signal(signal.SIGSTOP)
    done = whyconn.run(lone.host, "matrix", "--timeout", "200ms")
    lone.signal(signal.SIGCONT)
    assert done.returncode == 2 and "127.0.0.1:9753" in done.stderr
