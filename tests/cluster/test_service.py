"""The real kube-proxy's rules, from a node and from a pod on it."""

from harness import whyconn
from harness.cluster import SERVICE_IP
from harness.cluster_node import BUSYBOX
from harness.hosts import wait_until


def test_a_service_with_no_endpoints(cluster):
    node = cluster.workers[0]
    cluster.apply(
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "cart"},
         "spec": {"selector": {"app": "none"}, "ports": [{"port": 80}]}},
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job"},
         "spec": {"nodeName": node.name, "terminationGracePeriodSeconds": 0, "containers": [
             {"name": "job", "image": BUSYBOX, "command": ["sleep", "4141"]}]}})
    cart = f"tcp://{cluster.get('service/cart')['spec']['clusterIP']}:80"
    pid = wait_until(lambda: node.sh("pgrep -xf 'sleep 4141' || true").strip(), "the pod", 120, 0.3)
    wait_until(lambda: "default/cart" in node.sh("nft list ruleset; iptables-save"), "kube-proxy",
               60, 0.3)
    for place in [], ["--netns", f"/proc/{pid}/ns/net"]:
        whyconn.probe(node, *place, f"tcp://{SERVICE_IP}:443").expect_healthy()
        whyconn.probe(node, *place, cart).expect("service-no-endpoints", "The Service default/cart")
    cluster.kubectl("delete", "pod/job", "service/cart")
