"""Discovery without the network: processes, units, manifests and the user's kubeconfig."""

import os

import pytest

from harness import whyconn
from harness.configs import kubeconfig, pod, start_process, write_files

KUBELET_CONF = "/etc/kubernetes/kubelet.conf"
MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml"
UNIT = "/etc/systemd/system/kubelet.service"
WORKER = {KUBELET_CONF: kubeconfig("https://api.test:6443")}
ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(64))


@pytest.fixture
def host(empty_lab):
    return empty_lab.host("node")


def plan(host, *arguments, **options):
    return whyconn.sweep(host, "--dry-run", *arguments, **options)


def refusal(host, *arguments, **options):
    done = whyconn.run(host, "sweep", "--dry-run", *arguments, **options)
    assert done.returncode == 2, done
    return done.stderr


def endpoints(report, kind):
    return sorted(path["target"].split("/")[2] for path in report.paths(kind=kind)
                  if path["target"])


def notices(report):
    return "\n".join(report["notices"])


def apiserver(etcd, **options):
    return pod("kube-apiserver", "kube-apiserver", f"--etcd-servers=https://{etcd}:2379", **options)


def test_with_nothing_found_it_says_where_it_looked(host):
    message = refusal(host)
    assert all(part in message for part in (KUBELET_CONF, "k3s", "KUBECONFIG", "--kubeconfig"))


@pytest.mark.parametrize("arguments, message", [
    (["--root", "/absent"], "--root /absent: No such file"),
    (["--kubeconfig", "/absent"], "/absent: No such file"),
    (["--kubeconfig", KUBELET_CONF, "--context", "other"], 'no context "other"; it has lab'),
    (["--external-ip", "api.test"], "not a host's IP address"),
    (["--cloud", "other", "--metadata-url", "http://192.0.2.9"], "aws, gcp or azure"),
    (["--metadata-url", "http://192.0.2.9"], "needs --cloud"),
])
def test_a_wrong_option_is_named(host, arguments, message):
    write_files(host, WORKER)
    assert message in refusal(host, *arguments)


def test_a_process_beats_the_files(host):
    write_files(host, {**WORKER, MANIFEST: apiserver("manifest.test"),
                       "/etc/default/kubelet": "HTTPS_PROXY=http://file.test:1\n",
                       "/etc/other.conf": kubeconfig("https://other.test:6443")})
    start_process(host, "kubelet", "--kubeconfig", "../../etc/other.conf",
                  env={"https_proxy": "process.test:3128"})
    start_process(host, "kube-apiserver", "--etcd-servers=https://process.test:2379")
    report = plan(host)
    assert endpoints(report, "apiserver-etcd") == ["process.test:2379"]
    assert endpoints(report, "node-apiserver") == ["other.test:6443"]
    assert "process.test:3128" in report.path(component="kubelet")["proxy"]


def test_a_process_in_a_container_has_its_own_files(host):
    write_files(host, {"/etc/inside/conf": kubeconfig("https://outside.test"),
                       "/run/volume/conf": kubeconfig("https://inside.test")})
    start_process(host, "kube-scheduler", "--kubeconfig=/etc/inside/conf", prefix=[
        "unshare", "--mount", "sh", "-c",
        'mount -n --bind /run/volume /etc/inside; exec "$@"', "-"])
    assert endpoints(plan(host), "node-apiserver") == ["inside.test:443"]


def test_only_the_nodes_own_etcd_members_count(host):
    write_files(host, WORKER)
    start_process(host, "etcd", "--initial-cluster=a=https://pod.test:2380",
                  prefix=["unshare", "--net"])
    start_process(host, "etcd", env={"ETCD_INITIAL_CLUSTER": "a=https://main.test:2380"})
    start_process(host, "etcd", env={"ETCD_INITIAL_CLUSTER": "a=https://events.test:2381"})
    for nobody in False, True:
        assert "pod.test:2380" not in endpoints(plan(host, nobody=nobody), "etcd-peer")
    assert endpoints(plan(host), "etcd-peer") == ["events.test:2381", "main.test:2380"]


def test_under_a_root_only_its_processes_and_links_count(host):
    start_process(host, "kube-apiserver", "--etcd-servers=https://outside.test:2379")
    write_files(host, {"/etc/real.conf": kubeconfig("https://outside.test")})
    write_files(host, {"/etc/real.conf": kubeconfig("https://inside.test"),
                       "/proc/7/comm": "kubelet\n",
                       "/proc/7/cmdline": "kubelet\0--kubeconfig=/etc/link.conf\0"}, "/run/tree")
    host.path("/run/tree/etc/link.conf").symlink_to("/etc/real.conf")
    host.path("/run/tree/proc/7/root").symlink_to("/")
    report = plan(host, "--root", "/run/tree")
    assert [path["target"] for path in report["paths"] if path["target"]] == [
        "https://inside.test:443/readyz?verbose"]


@pytest.mark.parametrize("files, proxy", [
    ({}, None),
    ({"/etc/sysconfig/kubelet": '\ufeff# note\r\nHTTPS_PROXY="http://a.test:1"\r\n'}, "a.test"),
    ({"/etc/default/kubelet": "A=b\rHTTPS_PROXY=http://a.test:1\r"}, "a.test"),
    ({"/etc/default/kubelet": "HTTPS_PROXY=http://a.test:1\nNO_PROXY=.test\n"}, None),
    ({"/etc/default/kubelet": "HTTPS_PROXY=http://a.test:1\n",
      UNIT: "[Service]\nExecStart=/usr/bin/kubelet\n"}, None),
    ({f"{UNIT}.d/10-a.conf": "[Service]\nEnvironment=HTTPS_PROXY=a.test:1\n",
      "/run/systemd/system/kubelet.service.d/20-b.conf":
          "[Service]\nEnvironment=HTTPS_PROXY=b.test:1\n",
      f"{UNIT}.d/30-c.conf.off": "[Service]\nEnvironment=HTTPS_PROXY=c.test:1\n"}, "b.test"),
    ({UNIT: "[Service]\nEnvironmentFile=-/etc/own\nEnvironment=HTTPS_PROXY=a.test:1\n",
      "/etc/own": "HTTPS_PROXY=b.test:1"}, "b.test"),
    ({"/etc/systemd/system.conf.d/proxy.conf":
      '[Manager]\nDefaultEnvironment="HTTPS_PROXY=a.test:1"\n'}, "a.test"),
])
def test_a_stopped_kubelet_has_the_proxy_of_its_unit(host, files, proxy):
    write_files(host, WORKER | files)
    found = plan(host, env={"HTTPS_PROXY": "shell.test:1"}).path(component="kubelet").get("proxy")
    assert proxy in found if proxy else not found


def test_units_give_the_flags_of_stopped_components(host):
    write_files(host, {
        UNIT: '[Service]\nEnvironment="ARGS=--kubeconfig=/etc/k.conf --config=/etc/k.yaml"\n'
              "ExecStart=/usr/bin/kubelet $ARGS\n",
        "/etc/k.conf": kubeconfig("https://unit.test"), "/etc/k.yaml": "staticPodPath: pods\n",
        "/etc/pods/api.json": apiserver("pods.test"),
        "/etc/systemd/system/etcd.service":
            "[Service]\nExecStart=/bin/etcd \\\n --initial-cluster a=https://peer.test:2380\n"})
    report = plan(host)
    assert endpoints(report, "node-apiserver") == ["unit.test:443"]
    assert endpoints(report, "apiserver-etcd") == ["pods.test:2379"]
    assert not endpoints(report, "etcd-peer")
    host.write("/etc/systemd/system/multi-user.target.wants/etcd.service", "")
    assert endpoints(plan(host), "etcd-peer") == ["peer.test:2380"]


def test_a_manifest_has_its_own_environment(host):
    write_files(host, {**WORKER, MANIFEST: apiserver("$(ETCD)", env={
        "ETCD": "etcd.test", "HTTPS_PROXY": "http://user:secret@pod.test:1"})})
    report = plan(host)
    assert "pod.test" in report.path(target="https://etcd.test:2379/health")["proxy"]
    assert not report.path(component="kubelet").get("proxy")
    assert "secret" not in repr(report)


def test_a_backup_among_the_manifests_is_named_and_ignored(host):
    write_files(host, {MANIFEST: apiserver("new.test"), f"{MANIFEST}.bak": apiserver("old.test"),
                       "/etc/kubernetes/manifests/.swap": "{", "/etc/kubernetes/manifests/d/x": ""})
    report = plan(host)
    assert endpoints(report, "apiserver-etcd") == ["new.test:2379"]
    assert len(report["notices"]) == 1 and f"{MANIFEST}.bak defines the same pod" in notices(report)


def test_bad_files_are_named_and_the_rest_goes_on(host):
    write_files(host, {KUBELET_CONF: "kind: Config\nclusters: [\n\n", MANIFEST: apiserver("e.test"),
                       "/etc/kubernetes/manifests/empty.yaml": "",
                       "/etc/kubernetes/manifests/bomb.yaml": ALIAS_BOMB,
                       "/etc/kubernetes/manifests/etcd.yaml": "kind: Pod\nspec:\n\ta: b\n"})
    os.mkfifo(host.path("/etc/kubernetes/manifests/pipe.yaml"))
    report = plan(host)
    assert endpoints(report, "apiserver-etcd") == ["e.test:2379"]
    for part in [f"{KUBELET_CONF}:4: not valid YAML", "etcd.yaml:3:", "pipe.yaml: not a regular",
                 'empty.yaml: it lacks "kind: Pod"', "bomb.yaml:", "counting each alias"]:
        assert part in notices(report)


def test_when_the_only_file_is_bad_the_error_names_it(host):
    host.write(KUBELET_CONF, "a: b\n c: d\n")
    assert f"{KUBELET_CONF}:2:" in refusal(host)


def test_without_root_the_users_kubeconfig_stands_in(host):
    host.write(KUBELET_CONF, WORKER[KUBELET_CONF], 0)
    assert "run whyconn as root" in refusal(host, nobody=True)
    host.write("/run/home/.kube/config", kubeconfig("https://own.test"))
    report = plan(host, nobody=True, env={"HOME": "/run/home"})
    assert endpoints(report, "node-apiserver") == ["own.test:443"]
    assert "Permission denied" in notices(report)


def test_the_users_kubeconfig_joins_a_nodes_only_by_name(host):
    write_files(host, {**WORKER, "/etc/own": kubeconfig("https://own.test")})
    env = {"KUBECONFIG": "/etc/own"}
    assert endpoints(plan(host, env=env), "node-apiserver") == ["api.test:6443"]
    assert endpoints(plan(host, "--context", "lab", env=env), "node-apiserver") == [
        "api.test:6443", "own.test:443"]


def test_a_kubeconfig_may_come_through_a_pipe(host):
    report = plan(host, "--kubeconfig", "/dev/stdin", input=kubeconfig("https://own.test"))
    assert endpoints(report, "node-apiserver") == ["own.test:443"]


def test_a_proxy_url_beats_the_environment(host):
    host.write("/etc/own", kubeconfig("https://localhost", proxy_url="socks5://own.test"))
    report = plan(host, "--kubeconfig", "/etc/own", env={"NO_PROXY": "*"})
    assert "own.test" in report.path()["proxy"]


@pytest.mark.parametrize("files, target", [
    ({}, "6443/readyz?verbose"),
    (WORKER, "10250/healthz"),
    ({MANIFEST: pod("kube-apiserver", "kube-apiserver", "--secure-port", "8443")},
     "8443/readyz?verbose"),
])
def test_an_external_address_gets_the_port_of_what_runs_here(host, files, target):
    write_files(host, files)
    report = plan(host, "--external-ip", "2001:db8::7", "--external-ip", "203.0.113.7:99")
    assert report.path(target=f"https://[2001:db8::7]:{target}")["kind"] == "self-external"
    assert "203.0.113.7:99" in endpoints(report, "self-external")
