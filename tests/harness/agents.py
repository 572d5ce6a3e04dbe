"""Agents on the lab's hosts, their Secret, and what they serve."""

import contextlib
import http.client
import json
import re
import socket
import ssl

from . import whyconn
from .daemon import Daemon
from .hosts import wait_until
from .lab import endpoint
from .pki import Authority

PORT = 9753
TOKEN = "a-token-for-the-lab-only"
SERVICE_ACCOUNT = "/run/secrets/kubernetes.io/serviceaccount"
NODE_ROOT = "/run/lab/root"  # for a collector's --root

KUBECONFIG = """
current-context: own
contexts: [{name: own, context: {cluster: own, user: own}}]
clusters:
- name: own
  cluster: {server: "https://%s:6443", certificate-authority: /run/lab/ca.crt,
            tls-server-name: kubernetes.default.svc}
users: [{name: own, user: {}}]
"""


def make_secrets(lab, name="secrets", token=TOKEN, **options):
    """A folder for --secrets, which hosts find under that name."""
    folder = lab.shared / name
    folder.mkdir(exist_ok=True)
    Authority(folder, "ca", "whyconn", **options).issue("tls", ["whyconn-agent"], **options)
    (folder / "token").write_text(token + "\n")
    return folder


def roster_entry(name, address, state="ready", zone=None):
    return {"name": name, "address": endpoint(address, PORT), "state": state, "zone": zone}


def save_roster(host, nodes, folder="/run/state"):
    host.write(f"{folder}/roster.json", json.dumps({"version": 1, "nodes": nodes}))


def endpoint_slice(name, endpoints, port=PORT, component="agent", namespace="whyconn"):
    return {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
            "metadata": {"name": name, "namespace": namespace,
                         "labels": {"app.kubernetes.io/name": "whyconn",
                                    "app.kubernetes.io/component": component}},
            "ports": [{"name": "https", "port": port}], "endpoints": endpoints}


def slice_entry(node, address, serving=True, terminating=False, pod=None, zone=None):
    """As the EndpointSlice controller writes it."""
    return {"addresses": [address], "nodeName": node, **({"zone": zone} if zone else {}),
            "conditions": {"ready": serving and not terminating, "serving": serving,
                           "terminating": terminating},
            "targetRef": {"kind": "Pod", "namespace": "whyconn", "name": f"whyconn-{node}",
                          "uid": pod or f"pod-on-{node}"}}


def give_service_account(host, token, ca, address, port=443, namespace="whyconn"):
    """Returns the environment of a pod."""
    for name, content in ("token", token), ("ca.crt", ca), ("namespace", namespace):
        host.write(f"{SERVICE_ACCOUNT}/{name}", content)
    return {"KUBERNETES_SERVICE_HOST": address, "KUBERNETES_SERVICE_PORT": port}


def give_kubelet_config(lab, host, apiserver):
    host.write(f"{NODE_ROOT}/run/lab/ca.crt", lab.ca.crt.read_text())
    host.write(f"{NODE_ROOT}/etc/kubernetes/kubelet.conf", KUBECONFIG % apiserver)


class Metrics(list):
    """(name, labels, value) for each sample."""

    def __init__(self, text):
        self.text = text
        for name, labels, value in re.findall(r"^whyconn_(\w+)(?:\{(.*)\})? (\S+)$", text, re.M):
            pairs = re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)
            self.append((name, {key: json.loads(f'"{text}"') for key, text in pairs}, float(value)))

    def values(self, name, **labels):
        return [value for found, has, value in self
                if found == name and labels.items() <= has.items()]

    def value(self, name, **labels):
        values = self.values(name, **labels)
        assert len(values) == 1, self.text
        return values[0]


class Process(Daemon):
    """`whyconn agent` in either role."""

    def __init__(self, host, name, arguments, env=None):
        super().__init__(host, name, ["whyconn", "agent", *arguments], None,
                         env={**whyconn.SANITIZERS, **(env or {})})

    def finish(self):
        if self.running:
            self.stop(grace=60)
            assert self.process.returncode == 0, self.text()

    def status(self, field):
        """A line of /proc/PID/status."""
        with open(f"/proc/{self.process.pid}/status") as lines:
            return next(line.split()[1] for line in lines if line.startswith(field + ":"))

    def megabytes(self, field):
        return int(self.status(field)) / 1024


class Agent(Process):
    """A listener, by default on every address and with its state in /run/state of its host."""

    def __init__(self, lab, host, *arguments, interval="300ms", env=None, port=PORT,
                 secrets="secrets", address="", state="/run/state"):
        host.path(state).mkdir(exist_ok=True)
        super().__init__(host, f"agent-{address}-{port}",
                         ["--secrets", secrets, "--state", state, "--interval", interval,
                          "--listen", endpoint(address, port), *arguments], env)
        self.address, self.port = address or "127.0.0.1", port
        self.secrets = lab.shared / secrets

    def dial(self, source=None, address=None):
        """A TCP connection from its own host, or from `source`."""
        address = address or self.address
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        connection = (source or self.host).socket(family)
        connection.settimeout(60)
        connection.connect((address, self.port))
        return connection

    def secure(self, connection):
        context = ssl.create_default_context(cafile=self.secrets / "ca.crt")
        return context.wrap_socket(connection, server_hostname="whyconn-agent")

    def request(self, path, headers=None, method="GET", **where):
        """The response, with its `body` read."""
        client = http.client.HTTPConnection("whyconn-agent")
        with self.secure(self.dial(**where)) as client.sock:
            client.request(method, path, headers=headers or {})
            response = client.getresponse()
            response.body = response.read().decode()
        return response

    def page(self, path, token=TOKEN):
        """Waits until the agent listens and has the page."""
        def served():
            assert self.running, self.text()
            try:
                response = self.request(path, {"Authorization": f"Bearer {token}"})
            except ConnectionRefusedError:
                return None
            assert response.status in (200, 503), response.status
            return response.body
        return wait_until(served, f"{path} of {self.host.name}", 60, 0.1)

    def report(self):
        return whyconn.Report(self.page("/report"))

    def metrics(self):
        return Metrics(self.page("/metrics"))

    def roster(self):
        """{name: state}"""
        return {node["name"]: node["state"] for node in json.loads(self.page("/roster"))["nodes"]}

    def wait(self, read, condition, seconds=60):
        """The first result of `read`, such as `agent.report`, that meets the condition."""
        seen = [None]

        def met():
            seen[0] = read()
            return condition(seen[0])
        try:
            wait_until(met, f"the agent on {self.host.name}", seconds, 0.15)
        except TimeoutError as error:
            raise TimeoutError(f"{error}; last seen: {seen[0]}\n{self.text()[-2000:]}") from None
        return seen[0]

    def wait_rounds(self, count):
        """Returns the report after so many more."""
        goal = self.metrics().value("rounds_total") + count
        self.wait(self.metrics, lambda metrics: metrics.value("rounds_total") >= goal)
        return self.report()


class Fleet(contextlib.ExitStack):
    """Starts agents with one Secret. They must exit cleanly at the end, when leaks show."""

    def __init__(self, lab):
        super().__init__()
        self.lab = lab
        self.secrets = make_secrets(lab)

    def _start(self, process):
        self.callback(process.finish)
        return process.start()

    def agent(self, host, *arguments, **options):
        return self._start(Agent(self.lab, host, *arguments, **options))

    def collector(self, host, *arguments, interval="300ms", **options):
        """It writes into /run/handover."""
        host.path("/run/handover").mkdir(exist_ok=True)
        return self._start(Process(host, "collector", ["--collect", "/run/handover", "--interval",
                                                       interval, *arguments], **options))
