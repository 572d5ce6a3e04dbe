"""Saved reports as people keep them, and what is no report."""

import json

import pytest

from harness import whyconn
from harness.reports import PaperCluster, failure, matrix, run_matrix, save


@pytest.fixture
def reports():
    return PaperCluster(5).reports(
        lambda way: way.source.name == "w-1" and way.port == 6443 and "port-filtered")


def essence(report):
    return report["paths"], report["findings"]


def test_every_way_to_keep_them_gives_the_same_matrix(tmp_path, reports):
    folder = save(reports, tmp_path / "sweeps")
    expected = matrix(folder)
    texts = [json.dumps(report, indent=2, sort_keys=True) for report in reports.values()]
    assert essence(matrix(*folder.iterdir())) == essence(expected)
    for text in ["".join(texts), "\n".join(texts).replace("\n", "\r\n"), f"[{','.join(texts)}]",
                 "\ufeff" + "\n".join(texts), "".join("\ufeff" + text for text in texts),
                 json.dumps(expected)]:
        assert essence(matrix("-", input=text)) == essence(expected)


def test_a_report_keeps_every_member(lab):
    lab.router.filter("forward", "tcp dport 2379 reject")
    probed = whyconn.probe(lab.node, "198.51.100.2:2379", "https://198.51.100.2/\"é\\")
    assert matrix("-", input=json.dumps(probed))["paths"] == probed["paths"]


def test_an_empty_file_is_a_silent_node(tmp_path):
    (save(PaperCluster(5).reports(), tmp_path) / "w-2.json").write_text("")
    report = matrix(tmp_path)
    assert report["reporters"][-1]["report"] == "silent" and report.returncode == 0
    assert "w-2: no report; every neighbour reaches the agent" in report["notices"][0]
    assert matrix(tmp_path, "--strict").returncode == 1


def test_a_nodes_newest_report_counts(tmp_path, reports):
    reports["later"] = PaperCluster(5).reports()["w-1"] | {"time": "2020-01-04T12:01:00Z"}
    report = matrix(save(reports, tmp_path))
    report.expect_healthy()
    assert "w-1.json" in report["notices"][0]


def test_a_later_releases_words(tmp_path):
    reports = PaperCluster(4).reports(
        lambda way: (way.source.name, way.port) == ("w-1", 443) and failure("new-cause", hops=3))
    report = matrix(save(reports, tmp_path))
    report.expect("unknown", "new-cause")
    assert report.path(status="failed")["hops"] == 3


def test_a_report_that_jq_has_filtered(reports):
    report = reports["w-1"]
    report["paths"] = [path for path in report["paths"] if path["cause"]][:1]
    matrix("-", input=json.dumps(report)).expect("port-filtered")


def test_names_stay_text_in_a_terminal(reports):
    text = json.dumps(list(reports.values())).replace("w-1", "w\\u001b[2J\\n\\u202e")
    for output in "table", "wide":
        shown = run_matrix("-", "-o", output, input=text).stdout
        assert "w\\x1b[2J" in shown and "\x1b" not in shown and "\u202e" not in shown


def test_what_is_no_report(tmp_path, reports):
    good = json.dumps(reports["w-1"], indent=1)
    file = tmp_path / "saved.json"
    for text, phrase in [
            ("cp-1, kubeadm control plane: 5 paths", "save one with -o json"),
            (good[:500], "cut short"),
            ('{"kind": "NodeList", "items": []}', "not a whyconn report"),
            (good.replace('"schema": 1', '"schema": 2'), "version 2"),
            (good.replace('"ok"', '"fine"'), "a status is one of"),
            (good.replace("2020-01-04T", "Saturday "), '"time" is not a time'),
            (good.replace('"connections": 1', '"connections": 1e99'), '"connections"'),
            ('{"x": ' + "[" * 100000, "depth"),
            ("", "is empty")]:
        file.write_text(text)
        done = run_matrix(file)
        assert (done.returncode, done.stdout) == (2, ""), text
        assert phrase in done.stderr and "saved.json" in done.stderr
    file.write_text(good, encoding="utf-16")
    assert "JSON in UTF-8" in run_matrix(file).stderr
    assert "No such file" in run_matrix(tmp_path / "absent.json").stderr
