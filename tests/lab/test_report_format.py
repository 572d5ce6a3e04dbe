"""The schema and docs/report.md have every member that a report can have."""

import json
import re

from harness import whyconn
from harness.captures import tcpdump
from harness.node_files import write_kubelet_conf

SCHEMA = whyconn.SCHEMA.schema
LOG = "2020-01-04T12:00:00Z dial tcp 198.51.100.2:6443: connect: connection refused\n"


def descriptions(schema):
    """Of every object in it."""
    if isinstance(schema, dict):
        if "properties" in schema:
            yield schema
        for part in schema.values():
            yield from descriptions(part)


def test_the_manual_names_every_member():
    named = set(re.findall(r"`(\w+)`", (whyconn.TOP / "docs/report.md").read_text()))
    assert {name for part in descriptions(SCHEMA) for name in part["properties"]} <= named


def test_no_command_prints_a_member_that_the_schema_lacks(fleet, lab):
    closed = json.loads(json.dumps(SCHEMA))
    for part in list(descriptions(closed)):
        part["additionalProperties"] = False
    write_kubelet_conf(lab, "198.51.100.2")
    agent = fleet.agent(lab.node, "--target", "198.51.100.2:6443")
    with tcpdump(lab.node, "sweep.pcap"):
        reports = [whyconn.sweep(lab.node), agent.report()]
    watched = whyconn.run(lab.node, "sweep", "--watch", "--duration", "1s").stdout
    reports += [json.loads(watched.splitlines()[-1]),
                whyconn.report(lab.node, "matrix", "--timeout=60s"),
                whyconn.report(lab.node, "analyze", "sweep.pcap"),
                whyconn.report(lab.node, "explain", input=LOG)]
    for report in reports:
        assert report["findings"]
        type(whyconn.SCHEMA)(closed).validate(report)
