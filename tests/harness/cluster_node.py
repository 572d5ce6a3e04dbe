"""What turns a host into a Node: containerd, the kubelet and kube-proxy, kept off the machine."""

import contextlib
import json
import os
import pathlib
import shlex
import subprocess
import tempfile

from .daemon import Daemon, curl
from .hosts import wait_until

CRI_SOCKET = "unix:///run/containerd/containerd.sock"
CNI_PLUGINS = pathlib.Path(os.environ.get("WHYCONN_DEPS", ""), "root/usr/lib/cni")
POD_NETWORK = "198.19.0.0/16"
BUSYBOX = "localhost/busybox:lab"  # it sleeps, so it is also the pods' sandbox
KUBELET_FLAGS = "/var/lib/kubelet/kubeadm-flags.env"

# The kubelet insists on these machine-wide values. It is shown ordinary files that hold them.
KUBELET_SYSCTLS = {"kernel/keys/root_maxbytes": 25000000, "kernel/keys/root_maxkeys": 1000000,
                   "kernel/panic": 10, "kernel/panic_on_oops": 1,
                   "vm/overcommit_memory": 1, "vm/panic_on_oom": 0}

# Of the kernel's settings, only the network namespace's stay writable.
SEAL = """
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
mount -o remount,bind,ro /sys
cd /run/sysctl
for name in $(find . -type f); do mount --bind $name /proc/sys/$name; done
"""

# A cgroup namespace makes the node's own cgroup look like the root of the tree.
CONFINED = ["sh", "-ec", 'echo 0 >/sys/fs/cgroup/cgroup.procs; exec unshare --cgroup --ipc "$@"',
            "confined"]

KUBELET_CONFIGURATION = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "protectKernelDefaults": True,
    # The node's cgroup has no controllers.
    "cgroupDriver": "cgroupfs", "cgroupsPerQOS": False, "enforceNodeAllocatable": ["none"],
    # The machine's swap, disks and memory are not the test's concern.
    "failSwapOn": False, "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "0%"},
    "volumePluginDir": "/var/lib/kubelet/volume-plugins", "resolvConf": "/etc/resolv.conf",
}

CONTAINERD_CONFIGURATION = f"""
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs",
                    "io.containerd.snapshotter.v1.btrfs", "io.containerd.snapshotter.v1.zfs"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX}"
disable_apparmor = true
disable_cgroup = true
restrict_oom_score_adj = true
cni = {{ bin_dir = "{CNI_PLUGINS}", conf_dir = "/etc/cni/net.d" }}
"""


def cgroup_tree():
    """Where the machine has its cgroup v2 tree, or None."""
    found = subprocess.run(["findmnt", "--first-only", "--noheadings", "--types", "cgroup2",
                            "--output", "TARGET"], capture_output=True, text=True).stdout.strip()
    return pathlib.Path(found) if found else None


@contextlib.contextmanager
def scratch_cgroup():
    """A cgroup of a unique name. It hands no controller down, so nothing below can set a limit."""
    top = pathlib.Path(tempfile.mkdtemp(prefix="whyconn-test-", dir=cgroup_tree()))
    try:
        yield top
    finally:
        wait_until(lambda: "populated 0" in (top / "cgroup.events").read_text(),
                   f"{top} to empty", 60)
        for group in sorted(top.glob("**/"), reverse=True):
            group.rmdir()


def pod_subnet(number):
    return f"198.19.{number}.0/24"


def prepare(host, number, cgroups):
    """Gives the host a cgroup under `cgroups`, a pod network and a machine's identity."""
    for name, value in KUBELET_SYSCTLS.items():
        host.write(f"/run/sysctl/{name}", f"{value}\n")
    host.sh(SEAL)
    (cgroups / host.name).mkdir()
    with (cgroups / host.name / "cgroup.procs").open("w") as members:
        mounting = host.popen("sh", "-ec", "echo 0; unshare --cgroup mount -t cgroup2 none "
                              "/sys/fs/cgroup", stdout=members)
    assert mounting.wait() == 0
    host.run("mount", "--make-rshared", "/")
    host.sysctl("ipv4/ip_forward", 1)
    host.write("/etc/machine-id", f"{number:032x}\n")
    host.write("/etc/containerd/config.toml", CONTAINERD_CONFIGURATION)
    host.sh("rm -rf /etc/cni/net.d")
    host.write("/etc/cni/net.d/10-pods.conflist", json.dumps({
        "cniVersion": "0.4.0", "name": "pods",
        "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": True,
                     "hairpinMode": True,
                     "ipam": {"type": "host-local", "subnet": pod_subnet(number)}}]}))


def containerd(host):
    return Daemon(host, "containerd", ["containerd"], ["ctr", "--connect-timeout=1s", "version"],
                  CONFINED)


def kubelet(host):
    """With the arguments of kubeadm's systemd drop-in, once kubeadm has written its files."""
    written = shlex.split(host.path(KUBELET_FLAGS).read_text().partition("=")[2])[0].split()
    command = ["kubelet", "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf",
               "--kubeconfig=/etc/kubernetes/kubelet.conf", "--config=/var/lib/kubelet/config.yaml",
               *written, "--oom-score-adj=0",
               "--pod-manifest-path="]  # the harness runs the manifests' commands itself
    return Daemon(host, "kubelet", command, curl("http://127.0.0.1:10248/healthz"), CONFINED)


def kube_proxy(host, kubeconfig, service_ip):
    """A process, since kubeadm's DaemonSet is privileged. Conntrack's size is the machine's."""
    host.write("/var/lib/kube-proxy/kubeconfig.conf", kubeconfig, 0o600)
    command = ["kube-proxy", "--kubeconfig=/var/lib/kube-proxy/kubeconfig.conf",
               "--proxy-mode=nftables", f"--cluster-cidr={POD_NETWORK}",
               "--conntrack-max-per-core=0", "--oom-score-adj=0"]
    ready = curl(f"https://{service_ip}/livez", "--cacert", "/etc/kubernetes/pki/ca.crt",
                 "--connect-timeout", "0.5")
    return Daemon(host, "kube-proxy", command, ready)
