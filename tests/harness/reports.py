"""The reports of a cluster that exists only on paper, for sizes and layouts beyond the lab's."""

import json
import os
import random
import subprocess
import typing

from . import whyconn

TIME = "2020-01-04T12:00:00Z"
STAGES = ["tcp", "tls", "health"]
SERVICES = {6443: "apiserver", 443: "apiserver", 2379: "etcd", 2380: "etcd-peer"}
SERVICE_IP = "203.0.113.1"


class Node(typing.NamedTuple):
    name: str
    address: str
    zone: str


class Way(typing.NamedTuple):
    """One path. `to` is None where the far end is no node."""
    kind: str
    source: Node
    to: typing.Optional[Node]
    port: int


def failure(cause, stage="tcp", **members):
    return {"status": "failed", "stage": stage, "unfinished": stage, "cause": cause,
            "confidence": "likely", "summary": f"What the node says of {cause}",
            "timings_ms": dict.fromkeys(STAGES[:STAGES.index(stage) + 1], 900.5),
            "evidence": ["6 SYNs left eth0 and nothing came back"],
            "next": ["what the node advises"], **members}


def _path(way, outcome):
    address = f"{way.to.address if way.to else SERVICE_IP}:{way.port}"
    path = {"kind": way.kind, "from": way.source.name, "source": way.source.address,
            "target": f"https://{address}/healthz", "address": address,
            "origin": "/etc/kubernetes/kubelet.conf", "status": "ok", "stage": None, "cause": None,
            "confidence": None, "connections": 1, "round_trip_ms": 0.252, "server_ms": 0.151,
            "timings_ms": {"tcp": 0.311, "tls": 1.825, "health": 0.403},
            "certificate_expiry": "2031-01-04T12:00:00Z",
            "evidence": [], "ruled_out": [], "unchecked": []}
    path |= {"service": SERVICES[way.port]} if way.port in SERVICES else {"to": way.to.name}
    return path | (failure(outcome) if isinstance(outcome, str) else outcome or {})


class PaperCluster:
    """Nodes cp-1 to cp-3 and w-1 onwards, in zones a, b and c by turns."""

    def __init__(self, size, peers=10):
        names = ["cp-1", "cp-2", "cp-3", *(f"w-{n}" for n in range(1, size - 2))]
        self.nodes = [Node(name, f"198.18.{n // 250}.{n % 250 + 1}", "abc"[n % 3])
                      for n, name in enumerate(names)]
        self.ring = random.Random(1).sample(self.nodes, size)
        self.peers = min(peers, size - 1)

    def ways(self, place):
        node, planes = self.ring[place], self.nodes[:3]
        yield Way("service-apiserver", node, None, 443)
        yield from (Way("node-apiserver", node, plane, 6443) for plane in planes)
        if node in planes:
            yield from (Way("apiserver-etcd", node, plane, 2379) for plane in planes)
        for step in range(1, self.peers + 1):
            yield Way("node-node", node, self.ring[(place + step) % len(self.ring)], 9753)

    def reports(self, fault=lambda way: None):
        """{name: report}. `fault` gives a way's cause, or a `failure`, or nothing."""
        reports = {}
        for place, node in enumerate(self.ring):
            paths = [_path(way, fault(way)) for way in self.ways(place)]
            findings = [{"cause": path["cause"], "summary": path["summary"], "paths": [index],
                         "next": path["next"]} for index, path in enumerate(paths) if path["cause"]]
            reports[node.name] = {"schema": 1, "node": node.name, "time": TIME, "zone": node.zone,
                                  "paths": paths, "findings": findings}
        return reports


def save(reports, folder):
    folder.mkdir(exist_ok=True)
    for name, report in reports.items():
        (folder / f"{name}.json").write_text(json.dumps(report))
    return folder


def run_matrix(*arguments, **options):
    """On saved reports, which takes no host."""
    assert arguments and os.environ.get("WHYCONN_ISOLATED")
    done = subprocess.run([os.environ["WHYCONN"], "matrix", *arguments], capture_output=True,
                          encoding="utf-8", env=whyconn.SANITIZERS, timeout=300, **options)
    assert done.returncode in (0, 1, 2), done.stderr
    return done


def matrix(*arguments, **options):
    done = run_matrix(*arguments, "-o", "json", **options)
    assert done.returncode != 2, done.stderr
    return whyconn.Report(done.stdout, done.returncode)
