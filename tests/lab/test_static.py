"""The static binary needs nothing from the machine that it runs on, nor a recent kernel."""

import json
import shutil
import subprocess

import pytest

import demo
from harness import old_kernel, servers, whyconn
from harness.shipped import static_file

OLD_KERNEL = ["python3", old_kernel.__file__]
TARGET = "https://198.51.100.2:6443/readyz"


def with_static(host):
    host.run("mount", "--bind", static_file("whyconn"), "/run/bin/whyconn")
    return host


@pytest.fixture
def node(lab):
    identity = lab.ca.issue("server", ["198.51.100.2", "api.test"])
    lab.api = servers.http(lambda request: servers.response(body="{}"))
    servers.Server(lab.server, 6443, servers.tls(identity, lab.api))
    return with_static(lab.node)


def empty_root(lab):
    root = lab.shared / "root"
    root.mkdir()
    shutil.copy(static_file("whyconn"), root)
    shutil.copy(lab.ca.crt, root)
    return ["chroot", "root", "/whyconn"]


def write_kubeconfig(host, server):
    host.write("/run/kubeconfig", json.dumps({
        "current-context": "a", "users": [{"name": "a", "user": {"token": "lab"}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": server}}]}))


def test_it_is_small_hardened_and_links_no_library():
    binary = static_file("whyconn")
    assert binary.stat().st_size < 8_000_000
    headers = subprocess.check_output(["readelf", "-hldW", binary], text=True)
    assert "INTERP" not in headers and "NEEDED" not in headers and " RWE " not in headers
    assert all(word in headers for word in ["GNU_RELRO", "NOW PIE", "GNU_STACK"]), headers


def test_the_notices_cover_every_library_that_it_links():
    notices = static_file("NOTICES").read_text()
    for name in ["c-ares", "curl", "glibc", "jansson", "libevent", "libgcc", "libnl", "libpcap",
                 "libssl", "nghttp2", "yaml", "zlib", "LGPL-2.1"]:
        assert any(name in line for line in notices.splitlines() if line.startswith("======== "))


def test_it_runs_in_an_empty_chroot(lab, node):
    done = node.run(*empty_root(lab), "probe", "--cacert", "ca.crt", "-o", "json", TARGET,
                    "tcp://198.51.100.2:1", check=False)
    report = whyconn.Report(done.stdout, done.returncode)
    report.expect("not-listening", status="failed")
    assert report.path(target=TARGET)["status"] == "ok"


def test_a_lack_of_randomness_is_not_blamed_on_the_network(lab, node):
    """An old kernel has it only in /dev."""
    done = node.run(*OLD_KERNEL, *empty_root(lab), "probe", "--cacert", "ca.crt", TARGET,
                    check=False)
    assert done.returncode == 2 and "/dev/urandom" in done.stdout + done.stderr, done


@pytest.mark.parametrize("bundle", [
    "ssl/certs/ca-certificates.crt", "pki/tls/certs/ca-bundle.crt", "ssl/ca-bundle.pem",
    "ssl/cert.pem"], ids=["debian", "red-hat", "suse", "alpine"])
def test_probes_and_api_calls_find_the_systems_bundle(lab, node, bundle):
    node.sh("for each in ssl pki; do mkdir -p /etc/$each; mount -t tmpfs tmpfs /etc/$each; done")
    write_kubeconfig(node, "https://198.51.100.2:6443")
    sweep = ["--kubeconfig", "/run/kubeconfig", "--nodes"]
    assert not whyconn.sweep(node, *sweep).paths(status="ok")
    node.write(f"/etc/{bundle}", lab.ca.crt.read_bytes())
    whyconn.sweep(node, *sweep).expect_healthy()
    assert any("/api/v1/nodes" in request for request in lab.api.requests)


def test_it_reads_neither_nss_modules_nor_openssls_configuration(lab, node):
    node.write("/etc/nsswitch.conf", "".join(
        f"{name}: systemd compat files\n" for name in ["hosts", "services", "protocols", "passwd"]))
    node.write("/etc/hosts", "198.51.100.2 api.test\n")
    node.write("/etc/services", "api 6443/tcp\n")
    write_kubeconfig(node, "https://api.test:6443")
    for arguments in (["--kubeconfig", "/run/kubeconfig", "--nodes"],
                      ["capture", "--duration", "100ms", "host api.test and port api"]):
        done = whyconn.run(node, *arguments, prefix=["strace", "-f", "-e", "%file", "-o", "files"],
                           env={"SSL_CERT_FILE": "ca.crt"})
        assert done.returncode == 0, done
        files = (lab.shared / "files").read_text()
        assert "/etc/hosts" in files
        assert not any(part in files for part in ["libnss", "ld.so", "gconv", "openssl.cnf"]), files


def test_the_filter_imitates_an_old_kernel(empty_lab):
    done = empty_lab.host("node").run(*OLD_KERNEL, "python3", "-c",
                                      "import os; os.memfd_create('new')", check=False)
    assert "Function not implemented" in done.stderr


@pytest.mark.parametrize("kernel, arguments", [([], ["--root", "/run/host"]),
                                               (["--no-netfilter"], [])])
def test_it_sweeps_on_linux_3_10(empty_lab, kernel, arguments):
    host = with_static(demo.build(empty_lab))
    host.sh("mkdir /run/host /run/host/etc /run/host/var; mount --rbind /etc /run/host/etc; "
            "mount --rbind /var /run/host/var")
    report = whyconn.sweep(host, *arguments, prefix=[*OLD_KERNEL, *kernel])
    report.expect("port-filtered", "2379", "SYNs left eth0")
    assert report.paths(kind="etcd-peer", status="ok")


def test_it_watches_and_captures_on_linux_3_10(node):
    watch = whyconn.run(node, "probe", "--cacert", "ca.crt", TARGET, "--watch", "--interval",
                        "100ms", "--duration", "2s", "--capture", "own.pcapng", prefix=OLD_KERNEL)
    assert watch.returncode == 0, watch
    whyconn.report(node, "analyze", "own.pcapng", prefix=OLD_KERNEL).path(status="ok")
    assert whyconn.run(node, "capture", "--duration", "100ms", prefix=OLD_KERNEL).returncode == 0
