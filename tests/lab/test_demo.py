"""The demo that tools/quickstart ends with."""

import subprocess

import demo
from harness import whyconn


def test_its_one_fault_is_named(empty_lab):
    report = whyconn.sweep(demo.build(empty_lab))
    report.expect("port-filtered", "2379", "198.51.100.2", status="failed")
    assert report.path(status="failed")["kind"] == "apiserver-etcd"
    assert {path["kind"] for path in report.paths(status="ok")} >= {
        "node-apiserver", "self-external", "apiserver-etcd", "etcd-peer"}


def test_it_prints_the_table_and_succeeds():
    done = subprocess.run(["python3", demo.__file__], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    assert "port-filtered" in done.stdout
