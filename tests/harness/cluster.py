"""A real Kubernetes cluster, on the files that kubeadm writes.

    cp-1  192.0.2.2  ---  router  ---  worker-1  198.51.100.2
                             `-------  worker-2  198.51.100.130

The router's links are named after the hosts, and a rule in its forward chain is a security group.
The control plane's programs run as plain processes, with the commands of their manifests.
The apiserver refuses a privileged pod, which would see the machine's own /proc/sys.
"""

import contextlib
import json
import os
import shutil
import signal

import pytest
import yaml

from . import cluster_node as node
from .daemon import Daemon, curl, require
from .hosts import really_root, wait_until
from .lab import SPOKES, Lab

NAMES = ["cp-1", "worker-1", "worker-2"]
SERVICE_NETWORK = "198.18.0.0/16"
SERVICE_IP = "198.18.0.1"
DNS_IP = "198.18.0.10"  # what pods are told; nothing serves it until a test does
ADMIN_KUBECONFIG = "/etc/kubernetes/admin.conf"
KUBEADM_CONFIG = "/etc/kubernetes/kubeadm.yaml"
API_URL = f"https://{SPOKES[0]}:6443"
TOKEN = "whycon.0123456789abcdef"

# kubeadm writes for etcd 3.6. Distributions have 3.4, where these were still experimental.
ETCD_3_4_FLAGS = {"--feature-gates=InitialCorruptCheck": "--experimental-initial-corrupt-check",
                  "--watch-progress-notify": "--experimental-watch-progress-notify"}

CONTROL_PLANE = {
    "etcd": curl("http://127.0.0.1:2381/health"),
    "kube-apiserver": curl(f"{API_URL}/readyz", "--cacert", "/etc/kubernetes/pki/ca.crt"),
    "kube-controller-manager": curl("https://127.0.0.1:10257/healthz", "--insecure"),
    "kube-scheduler": curl("https://127.0.0.1:10259/readyz", "--insecure"),
}

BUSYBOX_RECIPE = """
FROM scratch
COPY busybox /bin/
RUN ["/bin/busybox", "--install", "-s", "/bin"]
CMD ["/bin/sleep", "365d"]
"""


def _kubeadm_configuration(version, apiserver_flags):
    def flags(values):
        return {"extraArgs": [{"name": name, "value": value} for name, value in values.items()]}
    kubeadm = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
    return yaml.safe_dump_all([
        {**kubeadm, "kind": "InitConfiguration", "bootstrapTokens": [{"token": TOKEN}],
         "localAPIEndpoint": {"advertiseAddress": SPOKES[0]},
         "nodeRegistration": {"criSocket": node.CRI_SOCKET}},
        {**kubeadm, "kind": "ClusterConfiguration", "kubernetesVersion": version,
         "imageRepository": "localhost",
         "networking": {"serviceSubnet": SERVICE_NETWORK, "podSubnet": node.POD_NETWORK},
         "apiServer": flags(apiserver_flags),
         # Its default is a folder under /usr, which it would create on the machine.
         "controllerManager": flags({"flex-volume-plugin-dir": "/var/lib/volume-plugins"})},
        node.KUBELET_CONFIGURATION])


def _for_etcd_3_4(command):
    for new, old in ETCD_3_4_FLAGS.items():
        command = [word.replace(new, old) for word in command]
    return [*command, "--logger=zap"]


class Cluster(contextlib.ExitStack):
    """Entering it starts the control plane; `start_nodes` makes all three hosts Nodes."""

    def __init__(self, directory, apiserver_flags=None):
        super().__init__()
        require("kubeadm", "kubectl", "curl", *CONTROL_PLANE)
        self.lab = Lab(directory)
        self.apiserver_flags = {"allow-privileged": "false", **(apiserver_flags or {})}
        self.daemons = {}  # by (host's name, daemon's name), in the order of their start
        self.has_nodes = False

    def __enter__(self):
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            # Left after the lab, since a cgroup can be removed only once its processes are gone.
            self.after_lab = self.enter_context(contextlib.ExitStack())
            self.enter_context(self.lab)
            self.hosts = self.lab.star(dict(zip(NAMES, SPOKES)))
            self.router = self.lab.router
            self.control_plane, *self.workers = self.hosts
            self._start_control_plane()
            on_failure.pop_all()
        return self

    def daemon(self, name, host=None):
        """One of CONTROL_PLANE, or a Node's containerd, kubelet or kube-proxy."""
        return self.daemons[(host or self.control_plane).name, name]

    def kubectl(self, *arguments, **options):
        """As the administrator, on the control plane. Takes and returns what Host.run does."""
        return self.control_plane.run("kubectl", "--kubeconfig", ADMIN_KUBECONFIG,
                                      "--cache-dir=/run/kubectl", *arguments, **options)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "-o", "json").stdout)

    def apply(self, *objects):
        self.kubectl("apply", "-f", "-", input=yaml.safe_dump_all(objects))

    def heal(self):
        """Removes what Host.filter added, and wakes or starts every daemon."""
        for host in self.lab.hosts:
            host.nft("table inet lab\ndelete table inet lab\n")
        for daemon in self.daemons.values():
            daemon.signal(signal.SIGCONT)
        for daemon in self.daemons.values():
            daemon.start().wait_ready()

    def start_nodes(self):
        if self.has_nodes:
            return self
        self._require_nodes()
        cgroups = self.after_lab.enter_context(node.scratch_cgroup())
        for number, host in enumerate(self.hosts):
            node.prepare(host, number, cgroups)
            self.router.run("ip", "route", "add", node.pod_subnet(number), "via", host.address)
        self._start(*map(node.containerd, self.hosts))
        self._build_busybox()
        self._join()
        kubeconfig = self._kubeadm("kubeconfig", "user", "--client-name=system:kube-proxy")
        self._start(*(node.kube_proxy(host, kubeconfig, SERVICE_IP) for host in self.hosts))
        self.kubectl("wait", "--for=condition=Ready", "--timeout=120s",
                     *(f"node/{name}" for name in NAMES), timeout=400)
        self.has_nodes = True
        return self

    def build_image(self, name, context, *options):
        """Builds a folder with buildah, loads it on every Node, and returns the image's name."""
        image, archive = f"localhost/{name}:lab", f"/run/lab/{name}.tar"
        for arguments in (["build", "--isolation=chroot", "--pull-never", "--tag", image,
                           *options, context],
                          ["push", "--disable-compression", image,
                           f"oci-archive:{archive}:{image}"]):
            self.control_plane.run("buildah", "--storage-driver=vfs", *arguments, timeout=300,
                                   env={"TMPDIR": "/var/lib", "HOME": "/run"})
        for host in self.hosts:
            host.run("ctr", "--namespace=k8s.io", "images", "import", archive, timeout=300)
        self.control_plane.run("rm", archive)
        return image

    def _start(self, *daemons):
        for daemon in daemons:
            self.daemons[daemon.host.name, daemon.name] = daemon.start()
        for daemon in daemons:
            daemon.wait_ready()

    def _kubeadm(self, *arguments):
        return self.control_plane.run("kubeadm", *arguments, "--config", KUBEADM_CONFIG,
                                      timeout=180).stdout

    def _phases(self, *phases):
        for phase in phases:
            self._kubeadm("init", "phase", *phase.split())

    def _static_pod(self, name):
        host = self.control_plane
        manifest = yaml.safe_load(host.path(f"/etc/kubernetes/manifests/{name}.yaml").read_text())
        command = manifest["spec"]["containers"][0]["command"]
        if name == "etcd" and "Version: 3.4." in host.run("etcd", "--version").stdout:
            command = _for_etcd_3_4(command)
        return Daemon(host, name, command, CONTROL_PLANE[name])

    def _start_control_plane(self):
        version = self.control_plane.run("kubeadm", "version", "-o", "short").stdout.strip()
        self.control_plane.write(KUBEADM_CONFIG,
                                 _kubeadm_configuration(version, self.apiserver_flags))
        self._phases("certs all", "kubeconfig all", "etcd local", "control-plane all",
                     "kubelet-start")
        etcd, apiserver, *controllers = map(self._static_pod, CONTROL_PLANE)
        self._start(etcd)
        self._start(apiserver)
        self._start(*controllers)
        self._phases("upload-config all", "bootstrap-token")
        wait_until(lambda: self.get("serviceaccounts")["items"], "the controller-manager", 120, 0.5)

    @staticmethod
    def _require_nodes():
        require("kubelet", "kube-proxy", "containerd", "ctr", "runc", "buildah", "busybox", "nft",
                str(node.CNI_PLUGINS / "bridge"))
        if not really_root():
            pytest.skip("Nodes need root")
        if not (tree := node.cgroup_tree()) or not os.access(tree, os.W_OK):
            pytest.skip("Nodes need a writable cgroup v2 tree")

    def _build_busybox(self):
        context = self.lab.shared / "busybox"
        context.mkdir()
        shutil.copy(shutil.which("busybox"), context)
        (context / "Containerfile").write_text(BUSYBOX_RECIPE)
        self.build_image("busybox", "/run/lab/busybox")

    def _join(self):
        """kubeadm does all but start the kubelets, for which it would ask systemd."""
        joins = [host.spawn("kubeadm", "join", API_URL.removeprefix("https://"), "--token", TOKEN,
                            "--discovery-token-unsafe-skip-ca-verification",
                            "--skip-phases=preflight", "--cri-socket", node.CRI_SOCKET)
                 for host in self.workers]
        for join in joins:
            wait_until(lambda: "Starting the kubelet" in join.log.read_text(), join.log, 120)
        self._start(*map(node.kubelet, self.hosts))
        for join in joins:
            assert join.wait(180) == 0, join.log.read_text()
        rotated = self.control_plane.path("/var/lib/kubelet/pki/kubelet-client-current.pem")
        wait_until(rotated.is_symlink, "the control plane's kubelet to get a certificate", 120)
        self._phases("mark-control-plane", "kubelet-finalize all")
