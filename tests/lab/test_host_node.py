"""Faults of a node's own components, as a sweep finds them from kubeadm's files."""

import json

import pytest

from harness.faults_host import add_bridge, listener, on_link, program
from harness.hosts import wait_until
from harness.lab import IPV4, endpoint
from harness.node_files import start_kubelet, write_control_plane, write_kubelet_conf
from harness.servers import Server, http, response, tls
from harness.whyconn import sweep

FATAL = ('F0104 12:00:03.120000    812 kubelet.go:1383] Failed to start ContainerManager failed to '
         'initialize top level QOS containers: failed to find subsystem mount for required '
         'subsystem: pids')
SYSLOG = f"""\
Jan  4 12:00:01 node kubelet: I0104 12:00:01.000000     812 server.go:416] Version: v1.19.3
Jan  4 12:00:02 node kubelet: E0104 12:00:02.000000     812 reflector.go:127] connection refused
Jan  4 12:00:03 node kubelet: {FATAL}
Jan  4 12:00:03 node kubelet: goroutine 1 [running]:
Jan  4 12:00:04 node containerd: F0104 12:00:04.000000 7 main.go:1] another program's trouble
"""


def serve(lab, host, port, address, answer=lambda request: response()):
    identity = lab.ca.issue(f"server-{port}", [address, "127.0.0.1"])
    return Server(host, port, tls(identity, http(answer)))


def healthy_etcd(request):
    return response(body='{"health":"true"}')


def test_kubelet_that_dies_on_a_missing_cgroup(lab, family):
    write_control_plane(lab, family.node)
    lab.node.write("/var/log/messages", SYSLOG, 0o600)
    report = sweep(lab.node)
    finding = report.expect("kubelet-down", "required subsystem: pids", "/var/log/messages",
                            "consequences", "not the network", confidence="proven")
    kinds = {report["paths"][index]["kind"] for index in finding["paths"]}
    assert {"node-apiserver", "apiserver-etcd"} <= kinds, report
    sweep(lab.node, nobody=True).expect("kubelet-down")


@pytest.mark.parametrize("script, phrase", [
    (f"echo '{FATAL}'", "in the journal"),
    ("exec sleep 600", "no readable log"),
], ids=["answers", "hangs"])
def test_journal(lab, script, phrase):
    write_control_plane(lab, IPV4.node)
    lab.node.write("/run/bin/journalctl", f"#!/bin/sh\n{script}\n", 0o755)
    sweep(lab.node).expect("kubelet-down", phrase)


def test_running_kubelet_is_not_blamed(lab):
    """The apiserver waits for etcd, so the two are one finding."""
    write_control_plane(lab, IPV4.node)
    start_kubelet(lab)
    report = sweep(lab.node, "--only", "node-apiserver", "--only", "apiserver-etcd")
    report.expect("not-listening", "127.0.0.1:2379", "no etcd process runs", "crictl logs",
                  confidence="proven")


def test_kubelet_down_while_a_static_pod_still_runs(lab):
    write_control_plane(lab, IPV4.node)
    serve(lab, lab.node, 2379, IPV4.node, healthy_etcd)
    report = sweep(lab.node, "--only", "node-apiserver")
    report.expect("not-listening", "no kube-apiserver process runs", "the kubelet is down too")


def test_balancer_on_the_port_of_a_server_that_is_down(lab):
    write_control_plane(lab, IPV4.node)
    start_kubelet(lab)
    lab.node.sh("ip address add 192.0.2.100/32 dev eth0")
    listener(lab.node, "haproxy", "192.0.2.100", port=2379)
    sweep(lab.node, "--only", "apiserver-etcd").expect("not-listening", "haproxy (pid")


def test_node_whose_address_changed(lab, family):
    write_control_plane(lab, family.absent_neighbour)
    start_kubelet(lab)
    for nobody in False, True:
        report = sweep(lab.node, "--only", "node-apiserver", "--only", "apiserver-etcd",
                       nobody=nobody)
        report.expect("stale-address", f"no longer has {family.absent_neighbour}", "etcd.yaml",
                      f"now have {family.node}")


def test_virtual_address_that_may_be_bound_is_not_stale(lab, family):
    write_control_plane(lab, family.absent_neighbour)
    start_kubelet(lab)
    lab.node.sysctl(f"ipv{family.version}/ip_nonlocal_bind", 1)
    sweep(lab.node, "--only", "apiserver-etcd").expect("not-listening")


def test_pod_bridge_hides_an_apiserver_that_cannot_be_asked(lab, family):
    write_kubelet_conf(lab, family.elsewhere)
    add_bridge(lab.node, "cni0", family.elsewhere + "0")
    sweep(lab.node).expect("route-shadowed", "cni0", confidence="likely")


def test_service_holds_the_address_of_the_apiserver(lab, family):
    write_kubelet_conf(lab, family.server)
    lab.node.sh(f"""ip link add kube-ipvs0 up type bridge
                    ip address add {on_link(family.server)} dev kube-ipvs0""")
    sweep(lab.node).expect("route-shadowed", "kube-ipvs0", "find the Service")


def service_ip(family):
    return "198.18.0.1" if family is IPV4 else "2001:db8:96::1"


@pytest.fixture
def worker(lab, family):
    """A node whose apiserver names its Service and endpoint. The router drops the Service IP."""
    ip = service_ip(family)
    service = {"kind": "Service", "metadata": {"name": "kubernetes", "namespace": "default"},
               "spec": {"clusterIP": ip, "clusterIPs": [ip],
                        "ports": [{"name": "https", "port": 443, "targetPort": 6443}]}}
    endpoints = {"kind": "Endpoints", "subsets": [{"addresses": [{"ip": family.server}],
                                                   "ports": [{"name": "https", "port": 6443}]}]}
    objects = {"/services/kubernetes": service, "/services": {"items": [service]},
               "/endpoints/kubernetes": endpoints, "/readyz": "ok"}

    def answer(request):
        place = request.split()[1].split("?")[0]
        found = [body for end, body in objects.items() if place.endswith(end)]
        return response(body=json.dumps(found[0])) if found else response(404, "{}")

    identity = lab.ca.issue("apiserver", [family.server, ip, "kubernetes.default.svc"])
    Server(lab.server, 6443, tls(identity, http(answer)))
    write_kubelet_conf(lab, family.server)
    lab.node.sh("chmod a+r /var/lib/kubelet/pki/client.key")
    lab.router.run("ip", "route", "add", "blackhole", ip)
    return lab.node


def translate(node, family, port, to):
    node.nft(f"""table inet proxy {{ chain output {{
        type nat hook output priority -100
        {family.nft} daddr {service_ip(family)} tcp dport {port} dnat {family.nft} to {to}
    }}; }}""")


def test_no_kube_proxy(worker, family):
    """The node may not be meant to have one. A pod on its network depends on the Service."""
    sweep(worker).expect_healthy()
    in_pod = {"KUBERNETES_SERVICE_HOST": service_ip(family)}
    for nobody in False, True:
        finding = sweep(worker, nobody=nobody, env=in_pod).expect(
            "service-not-translated", service_ip(family), family.server)
        assert "no kube-proxy process" not in str(finding), "a pod cannot see the node's processes"


def test_kube_proxy_lacks_the_service(worker, family):
    program(worker, "kube-proxy", "")
    translate(worker, family, 53, endpoint(family.server, 53))
    sweep(worker).expect("service-not-translated", "no DNAT")
    translate(worker, family, 443, endpoint(family.server, 6443))
    sweep(worker).expect_healthy()


def test_translation_to_a_dead_endpoint(worker, family):
    program(worker, "kube-proxy", "")
    translate(worker, family, 443, endpoint(family.absent_neighbour, 6443))
    sweep(worker).expect("no-neighbour", "translates")
    assert "service-not-translated" not in sweep(worker, nobody=True).causes


def test_replacement_for_kube_proxy_is_not_accused(worker, family):
    program(worker, "cilium-agent", "")
    worker.run("ip", "link", "add", "cilium_host", "type", "veth", "peer", "name", "cilium_net")
    report = sweep(worker)
    assert "service-not-translated" not in report.causes, report
    assert "what Cilium does" in json.dumps(report["findings"]), report


def forget_connection(lab, family, name):
    """A process whose connection to the apiserver the router no longer forwards."""
    lab.router.filter("forward", "tcp sport 30000 tcp flags & psh == psh drop")
    program(lab.node, name, f"""if True:
        held = socket.create_connection({(family.server, 6443)}, source_address=("", 30000))
        held.sendall(b"lease")""")
    wait_until(lambda: any(f"backoff:{n}" in lab.node.sh("ss -Htni sport = :30000")
                           for n in range(4, 9)), "the connection to back off")


def test_stuck_connection(lab, family):
    write_kubelet_conf(lab, family.server)
    serve(lab, lab.server, 6443, family.server)
    forget_connection(lab, family, "kubelet")
    only = "--only", "node-apiserver"
    sweep(lab.node, *only).expect("stuck-connection", "kubelet (pid", "sport = :30000")
    report = sweep(lab.node, *only, nobody=True)
    report.expect_healthy()
    assert "belongs to kubelet (needs root)" in json.dumps(report["paths"]), report


def test_idle_socket_and_a_strangers_stuck_one(lab):
    write_kubelet_conf(lab, IPV4.server)
    serve(lab, lab.server, 6443, IPV4.server)
    program(lab.node, "kubelet", f"idle = socket.create_connection({(IPV4.server, 6443)})")
    forget_connection(lab, IPV4, "curl")
    sweep(lab.node, "--only", "node-apiserver").expect_healthy()
