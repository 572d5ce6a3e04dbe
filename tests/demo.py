"""What tools/quickstart shows: a sweep of a small cluster in which etcd's port is blocked.

The hosts, the files, the TLS and the dropped packets are real. The servers are stand-ins that say
they are healthy, so that nothing has to be downloaded.
"""

import json
import os
import pathlib
import sys
import tempfile

from harness import servers, static_pods
from harness.lab import SPOKES, Lab
from harness.pki import Authority
from harness.static_pods import PKI

STORY = f"""
Two control planes in throwaway namespaces, with stand-ins for the apiserver and etcd.
A security group between them drops etcd's client port. On cp-1 ({SPOKES[0]}):

$ whyconn"""


def answering(documents):
    """An HTTP handler with text or JSON for each path that contains its key; others are ok."""
    def answer(request):
        body = next((body for key, body in documents.items() if key in request.split()[1]), "ok")
        return servers.response(body=body if isinstance(body, str) else json.dumps(body))
    return servers.http(answer)


def serve_etcd(host, ca, members):
    own = members.index(host) + 1
    healthy = answering({
        "/health": {"health": "true"},
        "/metrics": f'etcd_server_id{{server_id="{own}"}} 1\netcd_server_has_leader 1\n',
        "/status": {"header": {"member_id": str(own)}, "leader": "1", "raftTerm": "2"},
        "/members": [{"id": number, "name": each.name, "peerURLs": [f"https://{each.address}:2380"]}
                     for number, each in enumerate(members, 1)]})
    identity = ca.issue(f"{host.name}-etcd", [host.address, "127.0.0.1"])
    for port in 2379, 2380:
        servers.Server(host, port, servers.tls(identity, healthy, client_ca=ca))


def serve_apiserver_and_kubelet(host, ca):
    identity = ca.issue("apiserver", [host.address, "kubernetes.default.svc"])
    ready = answering({
        "/endpoints": {"subsets": [{"addresses": [{"ip": host.address}],
                                    "ports": [{"name": "https", "port": 6443}]}]},
        "/nodes": {"items": []}})
    for port in 6443, 10250:
        servers.Server(host, port, servers.tls(identity, ready))


def write_kubelet_files(host, ca):
    host.write(f"{PKI}/ca.crt", ca.crt.read_bytes())
    client = "/var/lib/kubelet/pki/kubelet-client"
    static_pods.write_identity(host, client, ca.issue("kubelet", [], f"system:node:{host.name}"))
    host.write("/etc/kubernetes/kubelet.conf", json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "demo",
        "contexts": [{"name": "demo", "context": {"cluster": "demo", "user": "kubelet"}}],
        "clusters": [{"name": "demo", "cluster": {"server": f"https://{host.address}:6443",
                                                  "certificate-authority": f"{PKI}/ca.crt"}}],
        "users": [{"name": "kubelet", "user": {"client-certificate": f"{client}.crt",
                                               "client-key": f"{client}.key"}}]}), 0o600)


def build(lab):
    """Returns the host to sweep from."""
    here, there = members = lab.star({"cp-1": SPOKES[0], "cp-2": SPOKES[1]})
    etcd_ca = Authority(lab.shared, "etcd-ca", "etcd-ca")
    write_kubelet_files(here, lab.ca)
    static_pods.write_etcd_pki(here, etcd_ca)
    static_pods.write_manifest(here, "etcd", static_pods.etcd_flags(here, members))
    static_pods.write_manifest(here, "kube-apiserver", {
        "advertise-address": here.address, "client-ca-file": f"{PKI}/ca.crt",
        **static_pods.apiserver_etcd_flags(members)})
    serve_apiserver_and_kubelet(here, lab.ca)
    for member in members:
        serve_etcd(member, etcd_ca, members)
    lab.router.filter("forward", f"ip daddr {there.address} tcp dport 2379 drop")
    return here


def main():
    with tempfile.TemporaryDirectory() as directory, Lab(pathlib.Path(directory)) as lab:
        host = build(lab)
        print(STORY, flush=True)
        status = host.popen("whyconn", env={"LANG": "C.UTF-8", "TERM": os.environ["TERM"]}).wait()
    # whyconn exits 1 for a failed path, which is the demo's success.
    return 0 if status == 1 else f"the demo expected whyconn to exit 1, not {status}"


if __name__ == "__main__":
    sys.exit(main())
