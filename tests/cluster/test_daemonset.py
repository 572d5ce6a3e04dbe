"""The chart, installed with Helm: one release, one fault after another."""

import json
import re

import pytest
import yaml

from harness import whyconn
from harness.cluster import ADMIN_KUBECONFIG, SERVICE_IP
from harness.daemon import Daemon, curl, require
from harness.deployment import ADMIN, DEPLOY, Deployment, coredns
from harness.hosts import wait_until

EXTERNAL_IP = "203.0.113.7"
TARGET = "tcp://kubernetes.default:443"


def helm(cluster, *arguments):
    return cluster.control_plane.run("helm", "--namespace=whyconn", *arguments, env=ADMIN,
                                     timeout=180).stdout


def restart_kubelet(cluster, command):
    kubelet = cluster.daemon("kubelet")
    kubelet.stop()
    kubelet.command = command
    kubelet.start().wait_ready()


@pytest.fixture(scope="module")
def external_ip(shared_cluster):
    """As in a cloud: the router translates it to the control plane, whose Node names it."""
    cluster, node = shared_cluster.start_nodes(), shared_cluster.control_plane
    cluster.router.nft(f"""table ip cloud {{
        chain prerouting {{ type nat hook prerouting priority dstnat
                            ip daddr {EXTERNAL_IP} dnat to {node.address}; }}
        chain postrouting {{ type nat hook postrouting priority srcnat
                             ct status dnat masquerade; }}
    }}""")
    usual = cluster.daemon("kubelet").command
    restart_kubelet(cluster, [*usual, "--cloud-provider=external"])
    cluster.kubectl("patch", "node", node.name, "--subresource=status", "--type=json", "--patch",
                    json.dumps([{"op": "add", "path": "/status/addresses/-",
                                 "value": {"type": "ExternalIP", "address": EXTERNAL_IP}}]))
    yield
    restart_kubelet(cluster, usual)
    wait_until(lambda: EXTERNAL_IP not in str(cluster.get("node", node.name)["status"]),
               "the kubelet to take the ExternalIP back", 120, 0.5)
    cluster.router.nft("delete table ip cloud")


@pytest.fixture(scope="module")
def installed(shared_cluster, image, external_ip):
    require("helm")
    cluster, deployment = shared_cluster, Deployment(shared_cluster)
    coredns(cluster, "apply")
    repository, tag = image.split(":")
    helm(cluster, "install", "whyconn", DEPLOY / "chart", "--create-namespace",
         f"--set=image.repository={repository},image.tag={tag},interval=2s",
         f"--set=podNetwork.enabled=true,podNetwork.targets={{{TARGET}}}")
    try:
        deployment.wait_running()
        yield deployment
    finally:
        helm(cluster, "uninstall", "whyconn")
        coredns(cluster, "delete", "--wait=false")
        deployment.wait_gone()


@pytest.fixture
def release(installed, cluster):
    installed.wait_green()
    return installed


def after_two_rounds(release):
    release.wait_rounds(2)
    return release.matrix()


def failed(report):
    return {(path["from"], path["kind"]) for path in report.paths(status="failed")}


def test_the_matrix_is_green_from_a_node_and_from_a_laptop(release, cluster):
    laptop = cluster.router
    laptop.write("/run/kubeconfig", cluster.control_plane.path(ADMIN_KUBECONFIG).read_text())
    kinds = ["node-apiserver", "service-apiserver", "node-node", "pod-pod", "pod-dns", "custom"]
    for report in (after_two_rounds(release),
                   whyconn.report(laptop, "matrix", env={"KUBECONFIG": "/run/kubeconfig"})):
        report.expect_healthy()
        working = {(path["from"], path["kind"]) for path in report.paths(status="ok")}
        assert working >= {*((host.name, kind) for host in cluster.hosts for kind in kinds),
                           ("cp-1", "apiserver-etcd"), ("cp-1", "self-external")}, report
        assert report.paths(kind="self-external", address=f"{EXTERNAL_IP}:6443", status="ok")
        assert not report["notices"], report


def test_what_listens_is_closed_and_holds_nothing(release, cluster):
    for pod in release.pods:
        for path in "/metrics", "/report", "/roster":
            for headers in {}, {"Authorization": f"Bearer {release.token[:-1]}"}:
                response = pod.request(path, headers)
                assert (response.status, response.body) == (401, "")

    listener, collector = release.pod(cluster.control_plane).processes()
    for process in listener, collector:
        status = dict(re.findall(r"(\w+):\s+(\w+)", (process / "status").read_text()))
        assert (int(status["CapBnd"], 16), status["NoNewPrivs"]) == (0, "1")
        assert (status["Uid"] == "0") == (process == collector)
    assert not (listener / "root/host").exists()
    assert not (collector / "root/secrets").exists()
    assert not (collector / "root/var/run/secrets").exists()
    keys = (collector / "root/host/etc/kubernetes").rglob("*.key")
    assert {key.name for key in keys} == {"peer.key", "apiserver-etcd-client.key"}
    mounts = re.findall(r" /host/\S+ \S+ (r[ow])", (collector / "mounts").read_text())
    assert set(mounts) == {"ro"}


def test_a_security_group_between_a_worker_and_the_apiserver(release, cluster):
    cluster.router.filter("forward", 'iifname "worker-1" tcp dport 6443 ct state new drop')
    report = after_two_rounds(release)
    report.expect("port-filtered", "worker-1", "6443", status="failed")
    assert failed(report) >= {("worker-1", "node-apiserver"), ("worker-1", "service-apiserver")}
    assert {source for source, kind in failed(report)} == {"worker-1"}


def test_a_one_way_block_between_two_nodes(release, cluster):
    cluster.router.filter("forward", 'iifname "worker-1" oifname "worker-2" ct state new drop')
    report = after_two_rounds(release)
    finding = report.expect("host-silent", "worker-1 cannot reach worker-2", status="failed")
    assert finding["scope"] == "direction"
    assert failed(report) == {("worker-1", "node-node"), ("worker-1", "pod-pod")}


def test_a_broken_hairpin(release, cluster):
    cluster.router.filter("forward", 'iifname "cp-1" oifname "cp-1" ct state new drop')
    # Nothing in this cluster dials the ExternalIP.
    after_two_rounds(release).expect("hairpin-broken", "cp-1", EXTERNAL_IP, status="degraded")


def test_pod_dns_down(release, cluster):
    try:
        cluster.kubectl("delete", "--namespace=kube-system", "pod/coredns")
        report = after_two_rounds(release)
    finally:
        coredns(cluster, "apply")
    report.expect("dns-failing", "198.18.0.10", status="failed")
    assert failed(report) == {(host.name, kind) for host in cluster.hosts
                              for kind in ("pod-dns", "custom")}


@pytest.fixture
def prometheus(release, cluster):
    """Asks a Prometheus that runs on tools/deploy/prometheus.yaml.

    Debian builds it without discovery for Kubernetes, so it gets the labels of that in a list.
    """
    require("prometheus", "promtool")
    host, url = cluster.control_plane, "http://127.0.0.1:9090"
    config = yaml.safe_load((DEPLOY / "prometheus.yaml").read_text())
    config["global"] = {"scrape_interval": "2s", "evaluation_interval": "2s"}
    config["rule_files"] = [str(DEPLOY / "chart/files" / name) for name in config["rule_files"]]
    [job] = config["scrape_configs"]
    del job["kubernetes_sd_configs"]
    job["static_configs"] = [{"targets": [f"{pod.address}:{pod.port}"],
                              "labels": {"__meta_kubernetes_pod_container_port_name": "https",
                                         "__meta_kubernetes_pod_node_name": pod.host.name}}
                             for pod in release.pods]
    host.write("/run/lab/prometheus.yaml", yaml.safe_dump(config))
    server = Daemon(host, "prometheus", ["prometheus", "--config.file=prometheus.yaml",
                                         "--storage.tsdb.path=/var/lib/prometheus",
                                         "--web.listen-address=127.0.0.1:9090"],
                    curl(f"{url}/-/ready"))

    def ask(page, *options):
        return json.loads(host.run(*curl(f"{url}/api/v1/{page}", *options)).stdout)["data"]
    try:
        server.start().wait_ready()
        yield ask
    finally:
        server.stop()


def test_prometheus_scrapes_the_cause_and_the_dashboard_has_data(release, cluster, prometheus):
    def query(expression):
        expression = expression.replace("$node", ".+").replace("$__rate_interval", "5m")
        return prometheus("query", "--data-urlencode", f"query={expression}")["result"]

    def wait_for(expression):
        return wait_until(lambda: query(expression), expression, 120, 0.5)

    # Faults, so that the panels that count them have something to count.
    cluster.router.filter("forward", 'iifname "cp-1" oifname "cp-1" ct state new drop',
                          'iifname "worker-1" oifname "worker-2" tcp dport 9753 ct state new drop')
    wait_for('count(up{job="whyconn", node=~".+"} == 1) == 6')
    wait_for('whyconn_path_up{status="degraded", cause="hairpin-broken"}')
    wait_for('whyconn_path_up{kind="node-node", from="worker-1", to="worker-2", '
             'cause="port-filtered"} == 0')
    wait_for('whyconn:path_up{from="worker-1", to="worker-2"} == 0')
    for pod in release.pods:
        pod.host.run("promtool", "check", "metrics", input=pod.page("/metrics"))

    dashboard = json.loads((DEPLOY / "chart/files/dashboard.json").read_text())
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            # Without what a panel shows when there is no data.
            wait_for(re.sub(r" or (on \(\) label_replace\()?vector.*", "", target["expr"]))
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)",
                                 dashboard["templating"]["list"][1]["query"]).groups()
    assert {series["metric"][label] for series in query(metric)} == {
        host.name for host in cluster.hosts}

    [group] = prometheus("rules")["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}
    for name in set(re.findall(r"whyconn_\w+", str([rule["query"] for rule in group["rules"]]))):
        assert query(name), f"the alerts read {name}, which no agent serves"


def test_etcds_port_blocked(release, cluster):
    # Between two rounds: a connection that is cut in mid-handshake says little.
    pod = release.pod(cluster.control_plane)
    last = pod.collector_round()
    wait_until(lambda: pod.collector_round() != last, "the end of a round", 120)
    cluster.control_plane.filter("output", "tcp dport 2379 drop")
    report = after_two_rounds(release)
    report.expect("local-firewall", "cp-1", "2379", status="failed")
    assert failed(report) >= {("cp-1", "apiserver-etcd"), ("worker-1", "node-apiserver")}


def test_an_upgrade_keeps_the_token_and_needs_no_service_ip(release, cluster):
    """It also turns on the options that take capabilities."""
    worker, secret = cluster.workers[0], release.secret()
    worker.filter("output", f'ct original ip daddr {SERVICE_IP} drop comment "no-services"')
    helm(cluster, "upgrade", "whyconn", DEPLOY / "chart", "--reuse-values",
         "--set=collector.packetEvidence=true,collector.ruleNames=true")
    # All at once, which is quicker than the rolling update.
    release.kubectl("delete", "pods", "--selector=app.kubernetes.io/component=agent")
    release.wait_running()
    assert release.secret() == secret
    after_two_rounds(release).expect("local-firewall", worker.name, "table inet lab",
                                     "no-services", "no SYN on any link")


def test_with_the_apiserver_stopped_and_an_agent_restarted(release, cluster):
    worker = cluster.workers[0]
    pod = release.pod(worker)
    cluster.daemon("kube-apiserver").stop()
    before = pod.processes()
    worker.run("kill", "-KILL", *(process.name for process in before))
    wait_until(lambda: not any(process.exists() for process in before), "the agent to die")
    pod.roster()
    release.wait_rounds(2)
    assert pod.metrics().value("roster_synced") == 0
    report = release.matrix(worker)
    report.expect("not-listening", "cp-1", "6443", status="failed")
    assert [entry["report"] for entry in report["reporters"]] == ["fresh"] * 6
    assert failed(report) >= {(host.name, "node-apiserver") for host in cluster.hosts}
    assert len(report.paths(kind="node-node", status="ok")) == 6

    # The new collector learns what only the API knows as soon as that is back.
    cluster.heal()
    pod.wait(pod.report, lambda seen: seen.paths(origin="services/kubernetes", status="ok"), 120)
