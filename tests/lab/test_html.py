"""-o html of every command, in a real browser. Screenshots stay in pytest's temporary folder."""

import pytest

from harness import servers, whyconn
from harness.browser import Browser
from harness.captures import Capture
from harness.node_files import write_kubelet_conf
from harness.reports import PaperCluster, failure, run_matrix, save

pytestmark = pytest.mark.xdist_group("browser")

HOSTILE = "\"'></dd><script>alert(1)</script><img src=//192.0.2.9>&lt;"
LOG = ("E0104 12:00:02.000000 812 reflector.go:127] Get \"https://198.51.100.2:6443/<b>\": "
       "dial tcp 198.51.100.2:6443: connect: connection refused\n")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    made = Browser(tmp_path_factory.mktemp("browser"))
    yield made
    made.driver.quit()


def show(browser, name, done):
    assert done.stdout.startswith("<!DOCTYPE html>") and done.stdout.endswith("</html>\n"), done
    browser.open(name, done.stdout)


def test_a_probe_with_hostile_text_in_a_certificate(browser, lab):
    servers.Server(lab.server, 443, servers.tls(lab.ca.issue("good")))
    servers.Server(lab.server, 6443, servers.tls(lab.ca.issue("bad", [HOSTILE], HOSTILE)))
    lab.router.filter("forward", "tcp dport 2379 drop")
    done = whyconn.run(lab.node, "probe", "--cacert", "ca.crt", "-o", "html",
                       *(f"https://198.51.100.2:{port}/" for port in (443, 6443, 2379)))
    assert done.returncode == 1
    show(browser, "probe", done)
    assert browser.texts("h2") == ["Findings", "Paths"]
    mismatch, filtered = browser.texts(".finding")
    assert "cert-name-mismatch" in mismatch and HOSTILE in mismatch
    assert "port-filtered" in filtered and "SYN" in browser.texts(".finding pre")[-1]
    assert browser.texts("td a") == ["✗ cert-name-mismatch", "✗ port-filtered", "✓ ok"]
    assert browser.texts("tbody tr")[2].count(" ms") == 3
    assert not browser.texts("aside")
    browser.all("td a")[0].click()
    (panel,) = browser.texts("aside")
    assert HOSTILE in panel and "Timings" in panel
    browser.check()
    browser.all("aside:target header a")[0].click()
    assert not browser.texts("aside")


def test_the_other_commands(browser, lab):
    write_kubelet_conf(lab, "198.51.100.2")
    capture = Capture(lab.node, "-w", "refused.pcapng", output="html")
    pages = {"sweep": (["sweep"], "not-listening"),
             "dry-run": (["sweep", "--dry-run"], "node-apiserver"),
             "watch": (["sweep", "--watch", "--duration", "2s"], "not over"),
             "explain": (["explain"], "/<b>"),
             "cause": (["explain", "port-filtered"], "What to do"),
             "analyze": (["analyze", "refused.pcapng"], "not-listening")}
    for name, (arguments, phrase) in pages.items():
        if name == "analyze":
            assert capture.stop() == 1
        show(browser, name, whyconn.run(lab.node, *arguments, "-o", "html", input=LOG))
        assert phrase in browser.texts("main")[0], name
        browser.check()
    page = capture.out.read_text()
    assert page.startswith("<!DOCTYPE html>") and "Observed connections" in page


@pytest.mark.parametrize("size", [5, 20, 300])
def test_a_heat_map_opens_into_evidence(browser, tmp_path, size):
    filtered = failure("port-filtered", evidence=[HOSTILE])
    reports = PaperCluster(size).reports(
        lambda way: filtered if way.source.name == "w-1" and way.port == 6443 else
        way.to and way.to.name == "w-2" and "host-silent")
    reports["w-1"]["node"] = HOSTILE
    (save(reports, tmp_path) / "w-2.json").write_text("")
    show(browser, f"matrix-{size}", run_matrix(tmp_path, "-o", "html"))
    assert browser.texts("h2")[0] == "Findings" and len(browser.texts(".finding")) == 2
    assert HOSTILE in browser.texts("tbody th") and "silent" in browser.texts("td")
    assert len(browser.all("tbody tr")) < 50
    assert {text[0] for text in browser.texts(".tile.bad")} == {"✗"}
    assert {text[0] for text in browser.texts(".tile.good")} == {"✓"}
    for cell, phrases in (0, [HOSTILE, "198.18.0.1:6443"]), (-1, ["host-silent"]):
        browser.all(".tile.bad a")[cell].click()
        (panel,) = browser.texts("aside")
        assert all(phrase in panel for phrase in phrases), panel
        browser.all("aside:target header a")[0].click()
    browser.all(".tile.bad a")[0].click()
    browser.check()
