"""whyconn probe on paths that work, many of which look like faults."""

import signal
import ssl
import subprocess
import time

import pytest

from harness import whyconn
from harness.faults_handshake import PORT, answering, replying, serve, url
from harness.hosts import wait_until
from harness.lab import IPV4, IPV6, endpoint
from harness.pki import Authority
from harness.servers import Server, http, response, silent, tls

CA = "--cacert", "ca.crt"
VERSIONS = pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3],
                                   ids=["tls12", "tls13"])


def probe(lab, *arguments, **options):
    return whyconn.probe(lab.node, *CA, *arguments, **options)


def test_each_scheme_has_its_stages(lab, family):
    serve(lab, family)
    Server(lab.server, 80, http())
    secure, plain = endpoint(family.server, PORT), endpoint(family.server, 80)
    report = probe(lab, f"tcp://{plain}", secure, f"http://{plain}", f"https://{secure}/readyz")
    report.expect_healthy()
    assert [(path["target"], list(path["timings_ms"])) for path in report["paths"]] == [
        (f"tcp://{plain}", ["tcp"]), (f"tls://{secure}", ["tcp", "tls"]),
        (f"http://{plain}", ["tcp", "health"]),
        (f"https://{secure}/readyz", ["tcp", "tls", "health"])]


def test_a_healthy_path_gets_one_connection_and_no_experiment(lab):
    server = Server(lab.server, PORT, tls(lab.ca.issue("server")))
    lab.router.filter("forward", f"tcp flags == syn tcp dport != {PORT} counter",
                      "icmp type echo-request counter")
    probe(lab, url(IPV4.server)).expect_healthy()
    assert len(server.peers) == 1 and not server.errors
    assert lab.router.sh("nft list ruleset").count("counter packets 0 ") == 2


def test_targets_that_differ_in_path_or_query_are_separate(lab):
    pages = http(lambda request: response(500 if "/b" in request else 200))
    Server(lab.server, 80, pages)
    targets = [f"http://{IPV4.server}{path}" for path in ("/a", "/a?x=1", "/b", "/a")]
    report = whyconn.probe(lab.node, *targets)
    assert [path["status"] for path in report["paths"]] == ["ok", "ok", "failed"]
    assert sorted(request.split()[1] for request in pages.requests) == ["/a", "/a?x=1", "/b"]


def test_count_takes_a_new_source_port_each_time(lab):
    server = Server(lab.server, PORT, tls(lab.ca.issue("server")))
    assert probe(lab, "--count", 5, url(IPV4.server)).path()["connections"] == 5
    assert len({peer[1] for peer in server.peers}) == 5


@pytest.mark.parametrize("status", [204, 302, 401, 403, 404, 429])
def test_an_answer_below_500_proves_the_path(lab, status):
    probe(lab, answering(lab, IPV4, status)).expect_healthy()


def test_a_redirect_is_not_followed(lab):
    elsewhere = Server(lab.server, 81, http())
    moved = response(302, headers={"Location": f"http://{IPV4.server}:81/"})
    Server(lab.server, 80, http(lambda request: moved))
    whyconn.probe(lab.node, f"http://{IPV4.server}/").expect_healthy()
    assert not elsewhere.peers


@VERSIONS
def test_asking_for_a_client_certificate_means_nothing(lab, version):
    target = answering(lab, IPV4, 200, client_ca=lab.ca, require=False, version=version)
    probe(lab, target, endpoint(IPV4.server, PORT)).expect_healthy()


@VERSIONS
def test_client_certificates(lab, version):
    targets = answering(lab, IPV4, 200, client_ca=lab.ca, version=version), f"{IPV4.server}:{PORT}"
    good = lab.ca.issue("good", use_rsa=True)
    (lab.shared / "both.pem").write_bytes(good.crt.read_bytes() + good.key.read_bytes())
    probe(lab, "--cert", "both.pem", *targets).expect_healthy()
    Authority(lab.shared, "other", "other").issue("bad")
    for identity in [], ["--cert", "bad.crt", "--key", "bad.key"]:
        report = probe(lab, "--count", 10, *identity, *targets)
        assert len(report.expect("client-cert-rejected")["paths"]) == 2


@pytest.mark.parametrize("days", [(-1, 5), (-3000, 40)], ids=["short-lived", "long-lived"])
def test_a_certificate_with_life_left_is_not_expiring(lab, days):
    probe(lab, serve(lab, IPV4, days=days)).expect_healthy()


def test_both_cas_of_a_rotation_are_trusted(lab):
    new = Authority(lab.shared, "new", "kubernetes")
    target = serve(lab, IPV4, tls(new.issue("rotated")))
    lab.ca.crt.write_bytes(lab.ca.crt.read_bytes() + new.crt.read_bytes())
    probe(lab, target).expect_healthy()


def test_the_system_roots_and_insecure(lab):
    target = serve(lab, IPV4)
    whyconn.probe(lab.node, target).expect("cert-untrusted", "--cacert")
    whyconn.probe(lab.node, target, env={"SSL_CERT_FILE": "ca.crt"}).expect_healthy()
    whyconn.probe(lab.node, "--insecure", target).expect_healthy()


def test_a_wrong_clock_is_told_from_an_old_certificate(lab):
    last_year = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(time.time() - 365 * 86400))
    inner = http(lambda request: response(headers={"Date": last_year}))
    target = serve(lab, IPV4, tls(lab.ca.issue("old", days=(-400, -300)), inner))
    probe(lab, target).expect("cert-expired", "ahead of", "compare the clocks")


def test_a_distrusted_server_still_sees_a_whole_exchange(lab):
    pages = http()
    server = Server(lab.server, PORT, tls(lab.ca.issue("server", names=["other.test"]), pages))
    probe(lab, url(IPV4.server)).expect("cert-name-mismatch")
    assert len(pages.requests) == len(server.peers) == 1 and not server.errors


def test_the_hello_is_as_large_as_gos_with_the_name_in_its_first_segment(lab):
    hellos = []

    def record(connection):
        with connection.makefile("rb") as stream:
            header = stream.read(5)
            hellos.append(header + stream.read(int.from_bytes(header[3:], "big")))
    target = serve(lab, IPV4, record)
    probe(lab, "--servername", "api.test", target).expect("handshake-closed")
    assert len(hellos[0]) >= 1500 and b"api.test" in hellos[0][:500]


def test_a_handshake_that_takes_five_seconds_is_slow_and_not_stalled(lab):
    secured = tls(lab.ca.issue("slow"))
    target = serve(lab, IPV4, lambda connection: (time.sleep(5), secured(connection)))
    probe(lab, target).expect("server-slow", "not the network", status="degraded")
    assert whyconn.run(lab.node, "probe", *CA, "--strict", target).returncode == 1


def test_each_address_of_a_name_is_a_path(lab):
    Server(lab.server, PORT, tls(lab.ca.issue("server")), address=IPV4.server)
    lab.node.write("/etc/hosts", f"{IPV4.server} server.test\n{IPV6.server} server.test\n")
    report = probe(lab, url("server.test"))
    report.expect("not-listening", IPV6.server)
    assert report.path(status="ok")["address"] == endpoint(IPV4.server, PORT)


def test_localhost_needs_one_family_only(lab):
    Server(lab.node, 80, http(), address="127.0.0.1")
    whyconn.probe(lab.node, "http://localhost/").expect_healthy()
    assert whyconn.probe(lab.node, "http://localhost:81/").returncode == 1


def test_a_servers_words_stay_text(lab):
    target = serve(lab, IPV4, replying(b"SSH-2.0-\x1b[2J\x07\xff\xe2\x80\xae\r\n"))
    for form in "table", "wide", "json":
        out = whyconn.run(lab.node, "probe", target, "-o", form).stdout
        assert "SSH-2.0-" in out and not set(out) & set("\x1b\x07\u202e")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["int", "term"])
def test_a_signal_prints_what_is_known(lab, number):
    frozen = Server(lab.server, PORT, silent)
    good = Server(lab.server, 80, lambda connection: (http()(connection), silent(connection),
                                                      good.errors.append("left")))
    process = whyconn.start(lab.node, "probe", "-o", "json", "--timeout", "1m", url(IPV4.server),
                            f"http://{IPV4.server}/", stdout=subprocess.PIPE)
    wait_until(lambda: frozen.peers and good.errors, "both probes")
    process.send_signal(number)
    report = whyconn.Report(process.communicate(timeout=20)[0])
    assert [path["status"] for path in report["paths"]] == ["unknown", "ok"]
    assert report["interrupted"] and not report["findings"] and process.returncode == 2


CLEAN = f"http://{IPV4.server}/a\nhttp://server.test/b\n"


@pytest.mark.parametrize("text", [
    CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"), "\ufeff" + CLEAN.rstrip(),
    f"# ours\n\n  http://{IPV4.server}/a\t # first\n\tHTTP://Server.TEST/b  \n\n{CLEAN}",
], ids=["crlf", "cr", "bom", "typed"])
def test_a_target_list_as_people_save_it(lab, text):
    Server(lab.server, 80, http())
    lab.node.write("/etc/hosts", f"{IPV4.server} server.test\n")
    report = whyconn.probe(lab.node, "--targets", "-", input=text)
    report.expect_healthy()
    assert [path["target"] for path in report["paths"]] == [
        f"http://{IPV4.server}:80/a", "http://server.test:80/b"]


def test_bad_input_is_named_and_nothing_is_sent(lab):
    server = Server(lab.server, 80, http())
    good = f"http://{IPV4.server}/"
    lab.ca.issue("one"), lab.ca.issue("two")
    (lab.shared / "list").write_text(f"{good}\n\nserver.test:http\n")
    (lab.shared / "wide").write_text(good, encoding="utf-16")
    (lab.shared / "empty").write_text("# nothing\n")
    for arguments, message in [
        ([], "name a target"),
        ([good, "server.test"], 'target "server.test": no port'),
        ([good, "ftp://server.test"], 'unknown scheme "ftp"'),
        ([good, "2001:db8::1:443"], "[ADDRESS]:PORT"),
        ([good, "https://me:secret@server.test:0"], 'target "@server.test:0": the port'),
        (["--targets", "list"], 'list:3: target "server.test:http"'),
        (["--targets", "wide"], "UTF-16"),
        (["--targets", "empty"], "no target"),
        (["--targets", "absent"], "absent: No such file"),
        (["--targets", "/dev/zero"], "limit"),
        ([good, "--cacert", "list"], "list"),
        ([good, "--key", "one.key"], "--key needs --cert"),
        ([good, "--cert", "one.crt", "--key", "two.key"], "one.crt"),
        ([good, "--netns", "list"], "not a network namespace"),
        ([good, "--timeout", "soon"], '"soon" is not a duration'),
    ]:
        done = whyconn.run(lab.node, "probe", *arguments)
        assert (done.returncode, done.stdout) == (2, "") and message in done.stderr, done
    assert not server.peers
