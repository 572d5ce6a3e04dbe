"""The agents as pods of the real cluster, whichever way they were installed."""

import base64
import shutil

from . import whyconn
from .agents import PORT, Agent
from .cluster import ADMIN_KUBECONFIG, DNS_IP
from .daemon import require
from .hosts import wait_until

DEPLOY = whyconn.TOP / "tools/deploy"
ADMIN = {"KUBECONFIG": ADMIN_KUBECONFIG, "HOME": "/run"}

COREDNS = """
{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns},
 data: {Corefile: ".:53 {\\nkubernetes cluster.local\\nready\\n}\\n"}}
---
{apiVersion: v1, kind: Service, metadata: {name: kube-dns},
 spec: {clusterIP: %(address)s, selector: {k8s-app: kube-dns},
        ports: [{name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53}]}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: coredns}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: coredns},
 rules: [{apiGroups: ["", discovery.k8s.io], verbs: [list, watch],
          resources: [endpoints, endpointslices, namespaces, pods, services]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: coredns},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coredns},
 subjects: [{kind: ServiceAccount, name: coredns, namespace: kube-system}]}
---
apiVersion: v1
kind: Pod
metadata: {name: coredns, labels: {k8s-app: kube-dns}}
spec:
  nodeName: cp-1
  serviceAccountName: coredns
  terminationGracePeriodSeconds: 1
  containers:
    - name: coredns
      image: localhost/busybox:lab
      command: [/coredns, -conf, /config/Corefile]
      readinessProbe: {httpGet: {path: /ready, port: 8181}, periodSeconds: 1, timeoutSeconds: 30}
      volumeMounts: [{name: program, mountPath: /coredns, readOnly: true},
                     {name: config, mountPath: /config}]
  volumes: [{name: program, hostPath: {path: "%(program)s", type: File}},
            {name: config, configMap: {name: coredns}}]
"""


def coredns(cluster, *action):
    """`action` is kubectl's apply or delete."""
    require("coredns")
    cluster.kubectl(*action, "--namespace=kube-system", "--filename=-",
                    input=COREDNS % {"address": DNS_IP, "program": shutil.which("coredns")})


class Pod(Agent):
    """An agent's pod, which is asked from its own Node."""

    running = True

    def __init__(self, deployment, pod):
        self.deployment = deployment
        self.name = pod["metadata"]["name"]
        self.host = next(host for host in deployment.cluster.hosts
                         if host.name == pod["spec"]["nodeName"])
        self.address, self.port, self.secrets = pod["status"]["podIP"], PORT, deployment.secrets
        self.on_host_network = pod["spec"].get("hostNetwork", False)
        self.handover = self.host.path(f"/var/lib/kubelet/pods/{pod['metadata']['uid']}/volumes/"
                                       "kubernetes.io~empty-dir/handover/report.json")

    def page(self, path):
        return super().page(path, self.deployment.token)

    def text(self):
        return self.deployment.kubectl("logs", self.name, "--all-containers", check=False).stdout

    def listener_round(self):
        return self.metrics().value("rounds_total")

    def collector_round(self):
        return self.handover.exists() and self.handover.stat().st_ctime_ns

    def processes(self):
        """The listener's and the collector's folders in the Node's /proc."""
        return [self.host.path("/proc/" + self.host.run(
            "pgrep", "--full", f"^/whyconn agent {argument}").stdout.strip())
            for argument in ("--network=host", "--collect=")]


class Deployment:
    """What is installed in the namespace whyconn."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.secrets = cluster.lab.shared / "whyconn"
        self.secrets.mkdir(exist_ok=True)

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl("--namespace=whyconn", *arguments, **options)

    def secret(self):
        data = self.cluster.get("--namespace=whyconn", "secret/whyconn")["data"]
        return {name: base64.b64decode(value).decode() for name, value in data.items()}

    def wait_running(self):
        """Until every pod is up to date and knows all the others."""
        self.kubectl("rollout", "status", "daemonset", "--timeout=180s", timeout=400)
        for name, content in self.secret().items():
            (self.secrets / name).write_text(content)
        self.token = (self.secrets / "token").read_text()
        self.pods = [Pod(self, pod) for pod in self.cluster.get("-n", "whyconn", "pods")["items"]
                     if "deletionTimestamp" not in pod["metadata"]]
        everybody = {host.name: "ready" for host in self.cluster.hosts}
        for pod in self.pods:
            pod.wait(pod.roster, everybody.__eq__, 120)

    def pod(self, host):
        """The one on the host's network."""
        return next(pod for pod in self.pods if pod.host is host and pod.on_host_network)

    def matrix(self, host=None):
        """As root on a Node."""
        return whyconn.report(host or self.cluster.workers[1], "matrix", "--timeout=60s")

    def wait_rounds(self, count):
        """Until each listener and collector has ended so many more, the one under way included."""
        clocks = [pod.listener_round for pod in self.pods]
        clocks += [pod.collector_round for pod in self.pods if pod.on_host_network]
        seen = {clock: {clock()} for clock in clocks}

        def passed():
            behind = [clock for clock in clocks if len(seen[clock]) <= count]
            for clock in behind:
                seen[clock].add(clock())
            return not behind
        wait_until(passed, f"{count} rounds", 120, 0.25)

    def wait_matrix(self, condition):
        """The first matrix that meets the condition."""
        agent = self.pod(self.cluster.workers[1])
        agent.report()
        return agent.wait(self.matrix, condition, 120)

    def wait_green(self):
        return self.wait_matrix(lambda report: (
            {path["status"] for path in report["paths"]} <= {"ok", "skipped"} and
            [entry["report"] for entry in report["reporters"]] == ["fresh"] * len(self.pods)))

    def wait_gone(self):
        self.kubectl("delete", "pods", "--all", "--timeout=120s", timeout=200)
