"""Kubernetes' configuration files, and a stand-in for the API, for the tests of discovery."""

import base64
import json
import pathlib
import subprocess

import yaml

from . import servers

SERVICE_NAME = "kubernetes.default.svc"


def encoded(file):
    return base64.b64encode(file.read_bytes()).decode()


def certificate_user(identity):
    return {"client-certificate-data": encoded(identity.crt),
            "client-key-data": encoded(identity.key)}


def kubeconfig(server, ca=None, user=None, **cluster):
    """Keywords become keys of the cluster, with dashes for underscores."""
    cluster = {name.replace("_", "-"): value for name, value in cluster.items()}
    if ca:
        cluster["certificate-authority-data"] = encoded(ca.crt)
    return yaml.safe_dump({
        "apiVersion": "v1", "kind": "Config", "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": {"server": server, **cluster}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        "users": [{"name": "lab", "user": user or {}}]})


def pod(name, *command, mounts=None, env=None, **container):
    """A manifest. `mounts` maps the container's directories to the host's."""
    mounts = list(enumerate((mounts or {}).items()))
    container |= {
        "name": name, "command": list(command),
        "env": [{"name": key, "value": value} for key, value in (env or {}).items()],
        "volumeMounts": [{"name": f"v{n}", "mountPath": inside} for n, (inside, _) in mounts]}
    volumes = [{"name": f"v{n}", "hostPath": {"path": outside}} for n, (_, outside) in mounts]
    return yaml.safe_dump({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
                           "spec": {"containers": [container], "volumes": volumes}})


def write_files(host, files, root=""):
    """Contents are text, bytes or a file to copy."""
    for name, content in files.items():
        host.write(root + name,
                   content.read_bytes() if isinstance(content, pathlib.Path) else content)


def start_process(host, name, *flags, prefix=(), **options):
    """A process of that name with these flags, which does nothing."""
    program = f"/run/programs/{name}"
    if not host.path(program).exists():
        host.write(program, "#!/bin/sh\necho started\nsleep 600\n", 0o755)
    process = host.popen(*prefix, program, *flags, stdout=subprocess.PIPE, **options)
    with process.stdout as out:
        assert out.readline() == b"started\n"
    return process


def node(name, port=10250, **addresses):
    return {"metadata": {"name": name}, "status": {
        "addresses": [{"type": kind, "address": address} for kind, address in addresses.items()],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}}}


def cluster_objects(endpoints=(), service_ip="198.18.0.1", **own_addresses):
    """What the kubelet of the Node `node` may read."""
    return {
        "/api/v1/namespaces/default/endpoints/kubernetes": {"subsets": [
            {"addresses": [{"ip": ip} for ip in endpoints], "ports": [{"port": 6443}]}]},
        "/api/v1/namespaces/default/services/kubernetes": {
            "spec": {"clusterIP": service_ip, "ports": [{"port": 443}]}},
        "/api/v1/nodes/node": node("node", **own_addresses)}


def api(objects):
    """An HTTP handler. `objects` maps a path, with or without its query, to JSON or a response."""
    def answer(request):
        target = request.split()[1]
        found = objects.get(target, objects.get(target.partition("?")[0]))
        if found is None:
            return servers.response(404 if "/api/" in target else 200)
        return found if isinstance(found, bytes) else servers.response(body=json.dumps(found))
    return servers.http(answer)


def targets(handler):
    """What an HTTP handler was asked for."""
    return [request.split()[1] for request in handler.requests]
