"""Log lines in the shapes that Kubernetes and etcd write, and `whyconn explain` on them."""

import datetime
import json

from . import whyconn

START = datetime.datetime(2027, 3, 9, 14, 5)


def at(seconds):
    return START + datetime.timedelta(seconds=seconds)


def klog(message, seconds=0, level="E", source="reflector.go:158"):
    return f"{level}{at(seconds):%m%d %H:%M:%S.%f}     812 {source}] {message}"


def journal(line, seconds=0, unit="kubelet", host="cp-1"):
    return f"{at(seconds):%b %d %H:%M:%S} {host} {unit}[812]: {line}"


def zap(message, seconds=0, level="warn", **fields):
    fields = {name.replace("_", "-"): value for name, value in fields.items()}
    return json.dumps({"level": level, "ts": f"{at(seconds):%Y-%m-%dT%H:%M:%S.%fZ}",
                       "caller": "etcdserver/server.go:1", "msg": message, **fields},
                      separators=(",", ":"))


def request(endpoint, error):
    return f'Get "https://{endpoint}/api/v1/nodes?limit=500&resourceVersion=0": {error}'


def refused(endpoint):
    return request(endpoint, f"dial tcp {endpoint}: connect: connection refused")


def bare_connect(client, seconds=0):
    return klog(f"http: TLS handshake error from {client}: EOF", seconds, "I", "log.go:245")


def explain(host, lines, *arguments):
    """The report on these lines, given on standard input."""
    return whyconn.report(host, "explain", *arguments, input="".join(f"{line}\n" for line in lines))


def symptoms(report):
    """The symptoms of each finding's rows, the root's first."""
    return [[report["paths"][index]["symptom"] for index in finding["paths"]]
            for finding in report["findings"]]
