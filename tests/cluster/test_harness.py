"""The cluster is fit to test against: it runs pods, and cannot change the machine's settings."""

from harness.cluster import SERVICE_IP
from harness.cluster_node import BUSYBOX


def test_pods_reach_each_other_and_the_service_ip(cluster):
    serve = "echo $HOSTNAME >/index.html; exec httpd -f -p 8080 -h /"
    cluster.apply(*({"apiVersion": "v1", "kind": "Pod",
                     "metadata": {"name": host.name, "labels": {"test": "harness"}},
                     "spec": {"nodeName": host.name, "terminationGracePeriodSeconds": 0,
                              "containers": [{"name": "web", "image": BUSYBOX,
                                              "command": ["sh", "-c", serve]}]}}
                    for host in cluster.hosts))
    cluster.kubectl("wait", "--for=condition=Ready", "pods", "-l", "test=harness", "--timeout=55s")
    for pod in cluster.get("pods", "-l", "test=harness")["items"]:
        page = cluster.kubectl("exec", "worker-1", "--", "wget", "-qO-",
                               f"{pod['status']['podIP']}:8080").stdout
        assert page.strip() == pod["metadata"]["name"]
    cluster.kubectl("exec", "worker-2", "--", "nc", "-w", "5", SERVICE_IP, "443", "-e", "true")
    cluster.kubectl("delete", "pods", "-l", "test=harness")


def test_nodes_see_the_machines_settings_read_only(cluster):
    for host in cluster.hosts:
        for place, mode in [("/proc/sys/vm/swappiness", "ro"), ("/sys/module", "ro"),
                            ("/proc/sys/net/ipv4", "rw")]:
            mounts = host.run("findmnt", "-no", "VFS-OPTIONS", "--target", place).stdout
            assert mounts.split()[-1].startswith(mode), place
