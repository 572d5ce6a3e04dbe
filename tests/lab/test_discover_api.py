"""The paths that discovery learns over the network, and the credentials that go with them."""

import json

import pytest

from harness import configs, servers, whyconn
from harness.configs import SERVICE_NAME, certificate_user, kubeconfig, pod, write_files
from harness.etcd import EtcdCluster
from harness.pki import LAB_NAMES, Authority

KUBELET_CONF = "/etc/kubernetes/kubelet.conf"
MANIFESTS = "/etc/kubernetes/manifests"
ACCOUNT = "/run/secrets/kubernetes.io/serviceaccount"
FIRST, SECOND, SERVICE_IP = "198.51.100.2", "198.51.100.3", "198.51.100.4"
SERVER = f"https://{FIRST}:6443"
TOKEN = {"token": "s3cret"}


@pytest.fixture
def lab(lab):
    lab.server.sh(f"ip addr add {SECOND}/24 dev eth0; ip addr add {SERVICE_IP}/24 dev eth0")
    return lab


def serve(lab, objects=None, address=FIRST, port=6443, names=None, host=None, **options):
    """An apiserver. Returns its handler."""
    handler = configs.api(objects or {})
    identity = lab.ca.issue(f"api-{address}-{port}", names or [*LAB_NAMES, SERVICE_NAME])
    servers.Server(host or lab.server, port, servers.tls(identity, handler, **options), address)
    return handler


def join(lab, server=SERVER, user=None, **cluster):
    user = user or certificate_user(lab.ca.issue("kubelet", [], "system:node:node"))
    lab.node.write(KUBELET_CONF, kubeconfig(server, lab.ca, user, **cluster))


def ready(address, port=6443):
    return f"https://{address}:{port}/readyz?verbose"


def got_token(handler):
    return any(TOKEN["token"] in request for request in handler.requests)


def test_endpoints_and_service_ip_are_probed_without_the_token(lab):
    first = serve(lab, configs.cluster_objects([FIRST, SECOND], SERVICE_IP))
    others = [serve(lab, address=address, port=port, names=[SERVICE_NAME])
              for address, port in [(SECOND, 6443), (SERVICE_IP, 443)]]
    join(lab, user=TOKEN)
    assert not whyconn.sweep(lab.node).paths(kind="service-apiserver")

    configs.start_process(lab.node, "kube-proxy")
    report = whyconn.sweep(lab.node)
    report.expect_healthy()
    assert len(report["paths"]) == 3 and not report["notices"]
    assert report.path(target=ready(SECOND))["behind"] == f"{SERVICE_IP}:443"
    assert report.path(kind="service-apiserver")["target"] == ready(SERVICE_IP, 443)
    assert got_token(first) and not any(map(got_token, others))
    assert all(target.endswith("?resourceVersion=0")
               for target in configs.targets(first) if "/api/" in target)


@pytest.mark.parametrize("front, status", [(FIRST, "failed"), (SERVICE_IP, "degraded")])
def test_a_dead_apiserver_fails_only_if_no_balancer_hides_it(lab, front, status):
    objects = configs.cluster_objects([FIRST, SECOND], SERVICE_IP)
    for address, port in (FIRST, 6443), (SERVICE_IP, 6443), (SERVICE_IP, 443):
        serve(lab, objects, address, port, [address, SERVICE_NAME])
    join(lab, f"https://{front}:6443")
    configs.start_process(lab.node, "kube-proxy")
    assert whyconn.sweep(lab.node).path(target=ready(SECOND))["status"] == status


def test_a_prefix_and_a_server_name_reach_the_enquiries(lab):
    objects = configs.cluster_objects([SECOND])
    serve(lab, {f"/under{path}": objects[path] for path in objects}, names=["inner.test"],
          client_ca=lab.ca)
    serve(lab, address=SECOND)
    join(lab, f"{SERVER}/under/", tls_server_name="inner.test")
    report = whyconn.sweep(lab.node)
    report.expect_healthy()
    assert report.paths(target=ready(SECOND))


def test_enquiries_use_the_components_proxy(lab):
    serve(lab, configs.cluster_objects([SECOND]))
    serve(lab, address=SECOND)
    lab.router.write("/etc/proxy.conf", "Port 3128\nBasicAuth user word\n")
    lab.router.spawn("tinyproxy", "-d", "-c", "/etc/proxy.conf")
    lab.router.write("/etc/hosts", f"{FIRST} server.test\n")
    lab.node.write("/etc/hosts", "192.0.2.1 proxy.test\n")
    lab.router.wait_listening(3128)
    lab.router.filter("forward", "reject")
    join(lab, "https://server.test:6443")
    lab.node.write("/etc/default/kubelet", "HTTPS_PROXY=http://user:word@proxy.test:3128\n")
    report = whyconn.sweep(lab.node, env={"no_proxy": "*"})
    report.expect_healthy()
    assert "proxy.test" in report.path(target=ready(SECOND))["proxy"]


def test_an_unverified_server_is_asked_nothing(lab):
    api = serve(lab, configs.cluster_objects([SECOND]))
    lab.node.write(KUBELET_CONF, kubeconfig(SERVER, Authority(lab.shared, "other", "other"), TOKEN))
    assert whyconn.sweep(lab.node).causes == ["cert-untrusted"]
    lab.node.write(KUBELET_CONF, kubeconfig(SERVER, user=TOKEN, insecure_skip_tls_verify=True))
    whyconn.sweep(lab.node).expect_healthy()
    assert not got_token(api) and not any("/api/" in target for target in configs.targets(api))


@pytest.mark.parametrize("answer, notice", [
    (servers.response(403), "HTTP 403"),
    (servers.response(302, headers={"Location": f"https://{SECOND}:6443/api/"}), "HTTP 302"),
    (servers.response(body="<html>"), "not a JSON object"),
    (servers.response(body="{", headers={"Content-Length": 99}), "could not read endpoints"),
], ids=["refused", "redirect", "garbage", "cut"])
def test_a_bad_answer_is_a_notice(lab, answer, notice):
    serve(lab, {"/api/v1/namespaces/default/endpoints/kubernetes": answer})
    elsewhere = serve(lab, address=SECOND)
    join(lab)
    report = whyconn.sweep(lab.node)
    report.expect_healthy()
    assert notice in " ".join(report["notices"]) and not elsewhere.requests


def test_a_dead_local_balancer_is_looked_through(lab):
    serve(lab, configs.cluster_objects([FIRST, SECOND]))
    serve(lab, address=SECOND)
    user = certificate_user(lab.ca.issue("kubelet", [], "system:node:node"))
    write_files(lab.node, {
        "/kubelet.kubeconfig": kubeconfig("https://127.0.0.1:6444", lab.ca, user),
        "/etc/k3s-agent-load-balancer.json": json.dumps({"ServerAddresses": [f"{FIRST}:6443"]}),
    }, "/var/lib/rancher/k3s/agent")
    report = whyconn.sweep(lab.node)
    assert report.path(component="kubelet")["status"] == "failed"
    assert len(report.paths(status="ok", behind="127.0.0.1:6444")) == 2


def test_a_workers_external_ip_fails_only_if_the_user_names_it(lab):
    serve(lab, configs.cluster_objects([FIRST], ExternalIP=SECOND))
    join(lab)
    assert whyconn.sweep(lab.node).path(kind="self-external")["status"] == "degraded"
    named = ["--external-ip", SECOND]
    assert whyconn.sweep(lab.node, *named).path(kind="self-external")["status"] == "failed"
    self_signed = Authority(lab.shared, "own", "node")
    refuse = servers.http(lambda request: servers.response(401))
    servers.Server(lab.server, 10250, servers.tls(self_signed, refuse), SECOND)
    whyconn.sweep(lab.node, *named).expect_healthy()


def control_plane(lab, *flags, objects=None):
    api = serve(lab, objects, "192.0.2.2", host=lab.node)
    join(lab, "https://192.0.2.2:6443")
    write_files(lab.node, {
        f"{MANIFESTS}/kube-apiserver.yaml": pod("kube-apiserver", "kube-apiserver", *flags,
                                                mounts={"/pki": "/run/lab"}),
        f"{MANIFESTS}/kube-scheduler.yaml": pod("kube-scheduler", "kube-scheduler",
                                                "--kubeconfig=/etc/scheduler.conf"),
        "/etc/scheduler.conf": kubeconfig("https://192.0.2.2:6443", lab.ca, TOKEN)})
    return api


def test_an_outer_address_is_verified_by_the_inner_name(lab):
    control_plane(lab, f"--advertise-address={SECOND}")
    serve(lab, address=SECOND, names=["192.0.2.2"])
    assert whyconn.sweep(lab.node).path(kind="self-external")["status"] == "ok"


def test_etcds_files_are_found_through_the_volumes(lab):
    lab.ca.issue("client")
    control_plane(lab, f"--etcd-servers=https://{FIRST}:2379", "--etcd-cafile=/pki/ca.crt",
                  "--etcd-certfile=/pki/client.crt", "--etcd-keyfile=/pki/client.key")
    serve(lab, {"/health": {"health": "true"}}, port=2379, client_ca=lab.ca)
    assert whyconn.sweep(lab.node).path(kind="apiserver-etcd")["status"] == "ok"
    (lab.shared / "client.key").chmod(0)
    report = whyconn.sweep(lab.node, nobody=True)
    assert report.returncode == 0
    assert "client.key: Permission denied" in str(report.path(kind="apiserver-etcd")["unchecked"])


NODES = [configs.node("a", InternalIP=FIRST, ExternalIP=SERVICE_IP, Hostname="a.test"),
         configs.node("b", 10251, InternalIP=SECOND), configs.node("c", Hostname="c.test")]
PAGED = {"/api/v1/nodes?limit=250": {"items": NODES[:1], "metadata": {"continue": "a+b="}},
         "/api/v1/nodes?limit=250&continue=a%2Bb%3D": {"items": NODES[1:]}}
WITHOUT_ETCD = {"/api/v1/nodes?limit=250": servers.response(500),
                "/api/v1/nodes?resourceVersion=0": {"items": NODES}}


@pytest.mark.parametrize("objects", [PAGED, WITHOUT_ETCD], ids=["paged", "without-etcd"])
def test_kubelets_are_dialled_as_the_apiserver_does(lab, objects):
    api = control_plane(lab, "--kubelet-preferred-address-types=ExternalIP,InternalIP",
                        objects=objects)
    self_signed = Authority(lab.shared, "own", "node")
    servers.Server(lab.server, 10250, servers.tls(self_signed), SERVICE_IP)
    report = whyconn.sweep(lab.node, "--nodes")
    assert {path["origin"]: (path["target"] or None, path["status"])
            for path in report.paths(kind="apiserver-kubelet")} == {
        "Node a": (f"https://{SERVICE_IP}:10250/healthz", "ok"),
        "Node b": (f"https://{SECOND}:10251/healthz", "failed"),
        "Node c": (None, "skipped")}
    assert all(TOKEN["token"] in request for request in api.requests if "/nodes?" in request)


def test_a_plugin_runs_only_for_the_user_and_only_to_list_nodes(lab):
    api = serve(lab, {"/api/v1/nodes": {"items": []}})
    script = f"touch /run/ran; echo '{json.dumps({'status': TOKEN})}'"
    join(lab, user={"exec": {"command": "sh", "args": ["-c", script]}})
    own = ["--kubeconfig", KUBELET_CONF]
    for arguments in ["--nodes"], own, [*own, "--nodes", "--dry-run"]:
        assert whyconn.sweep(lab.node, *arguments).returncode == 0
    assert not lab.node.path("/run/ran").exists()
    whyconn.sweep(lab.node, *own, "--nodes").expect_healthy()
    assert got_token(api) and "/api/v1/nodes?limit=250" in configs.targets(api)


def test_a_laptop_probes_only_its_server(lab):
    api = serve(lab, configs.cluster_objects([SECOND]))
    lab.node.write("/etc/own", kubeconfig(SERVER, lab.ca, TOKEN))
    assert whyconn.sweep(lab.node, env={"KUBECONFIG": "/etc/own"}).path()["status"] == "ok"
    assert set(configs.targets(api)) == {"/readyz?verbose"}


def test_a_pod_uses_its_service_account(lab):
    service = serve(lab, configs.cluster_objects([FIRST]), SERVICE_IP, 443, [SERVICE_NAME])
    backend = serve(lab)
    write_files(lab.node, {"/ca.crt": lab.ca.crt, "/token": TOKEN["token"]}, ACCOUNT)
    report = whyconn.sweep(lab.node, env={"KUBERNETES_SERVICE_HOST": SERVICE_IP,
                                          "KUBERNETES_SERVICE_PORT": "443"})
    report.expect_healthy()
    assert report.path(kind="node-apiserver")["behind"] == f"{SERVICE_IP}:443"
    assert got_token(service) and not got_token(backend)


def metadata(cloud, address):
    """A handler that, like the real service, answers only a request with the right header."""
    def answer(request):
        if cloud == "aws" and request.startswith("PUT /latest/api/token "):
            return servers.response(200 if "token-ttl-seconds: " in request else 400, "session")
        needed = {"aws": ["/public-ipv4 ", "X-aws-ec2-metadata-token: session\r"],
                  "gcp": ["/external-ip ", "Metadata-Flavor: Google\r"],
                  "azure": ["/publicIpAddress?", "Metadata: true\r"]}[cloud]
        if not request.startswith("GET ") or not all(part in request for part in needed):
            return servers.response(401)
        return servers.response(404 if address is None else 200, address or "")
    return servers.http(answer)


def sweep_cloud(lab, cloud, address):
    servers.Server(lab.router, 80, metadata(cloud, address), "192.0.2.1")
    return whyconn.sweep(lab.node, "--cloud", cloud, "--metadata-url", "http://192.0.2.1/",
                         env={"http_proxy": "http://192.0.2.1:1", "HTTP_PROXY": "192.0.2.1:1"})


@pytest.mark.parametrize("cloud", ["aws", "gcp", "azure"])
def test_the_cloud_names_the_external_address(lab, cloud):
    serve(lab)
    path = sweep_cloud(lab, cloud, f"{FIRST}\n").path()
    assert (path["kind"], path["target"], path["status"]) == ("self-external", ready(FIRST), "ok")


@pytest.mark.parametrize("address, reason", [
    (None, "no public address"), ("", "no public address"), ("<html>", "other than an address"),
    ("x" * 5000, "larger than the limit")], ids=["absent", "empty", "garbage", "huge"])
def test_a_cloud_without_an_address_is_no_failure(lab, address, reason):
    report = sweep_cloud(lab, "aws", address)
    assert reason in str(report.path(status="skipped")) and report.returncode == 0


def test_etcds_real_members_replace_those_of_its_flags(empty_lab):
    etcd = EtcdCluster(empty_lab).start()
    first, second, third = etcd.members
    first.stop()
    replaced = f"https://{third.address}:2390"
    first.command = [word.replace(f"https://{third.address}:2380", replaced)
                     for word in first.command]
    first.start().wait_ready()
    report = whyconn.sweep(first.host, "--only", "etcd-peer")
    report.expect_healthy()
    assert "no longer a member" in str(report.path(target=f"{replaced}/version"))
    assert report.path(target=f"https://{third.address}:2380/version")["status"] == "ok"
    assert not report.path(target=f"https://{second.address}:2380/version")["unchecked"]
