"""What a probe learns from its own packets, and the file that --capture writes."""

import json
import stat
import subprocess
import time

import pytest

from harness import clients, servers, whyconn
from harness.captures import analyze, tcpdump, tshark
from harness.lab import IPV4, endpoint

PORT = 6443
ONLY_NET_RAW = ["setpriv", "--bounding-set=-all,+net_raw", "--inh-caps=-all"]


def serve(lab, port=PORT):
    return servers.Server(lab.server, port, servers.tls(lab.ca.issue("server")))


def probe(lab, family, *arguments, **options):
    return whyconn.probe(lab.node, "--cacert", lab.ca.crt.name, *arguments,
                         f"https://{endpoint(family.server, PORT)}/readyz", **options)


def test_syns_are_seen_to_leave(lab, family):
    lab.router.filter("forward", f"tcp dport {PORT} drop")
    report = probe(lab, family)
    report.expect("port-filtered", "6 SYNs left eth0 and nothing came back")
    assert "--> SYN" in report.path()["packets"][0]


def test_without_the_capability_the_verdict_stands_and_says_so(lab):
    lab.router.filter("forward", f"tcp dport {PORT} drop")
    finding = probe(lab, IPV4, "--timeout=2s", nobody=True).expect("port-filtered")
    assert any("CAP_NET_RAW" in line for line in finding["unchecked"])


def test_no_capture_opens_no_packet_socket(lab):
    strace = ["strace", "-f", "-e", "trace=socket", "-o", "/run/trace"]
    options = {"prefix": strace, "env": {"ASAN_OPTIONS": "detect_leaks=0"}}
    probe(lab, IPV4, "--no-capture", **options).expect("not-listening")
    assert "AF_PACKET" not in lab.node.sh("cat /run/trace")
    probe(lab, IPV4, **options).expect("not-listening")
    assert "AF_PACKET" in lab.node.sh("cat /run/trace")


@pytest.mark.parametrize("hook, match, phrase", [
    ("input", "sport", "answers, and this host discards the answers"),
    ("output", "dport", "put no SYN on any link")])
def test_a_local_drop_is_not_blamed_on_the_network(lab, family, hook, match, phrase):
    """Without CAP_NET_ADMIN the rules cannot be read, so only the packets tell."""
    serve(lab)
    lab.node.filter(hook, f"tcp {match} {PORT} drop")
    report = probe(lab, family, prefix=ONLY_NET_RAW)
    assert report.causes in (["unknown"], ["local-firewall"]), report
    assert phrase in json.dumps(report["findings"]), report


def test_a_rst_made_on_this_host(lab, family):
    serve(lab)
    lab.node.filter("output", f"tcp dport {PORT} reject with tcp reset")
    probe(lab, family, prefix=ONLY_NET_RAW).expect("local-firewall", "SYNs never leave")


def test_a_rst_in_the_hosts_name(lab, family):
    probe(lab, family).expect("not-listening", "the TTL of the host's other answers")
    lab.router.filter("forward", f"tcp dport {PORT} reject with tcp reset")
    probe(lab, family).expect("firewall-reject", "TTL 64", "TTL 63")


def test_a_backends_rst_behind_nat_is_genuine(lab):
    lab.router.nft(f"""table ip nat {{ chain in {{ type nat hook prerouting priority -100
        ip daddr {IPV4.gateway} tcp dport {PORT} dnat to {IPV4.server}; }}; }}""")
    whyconn.probe(lab.node, endpoint(IPV4.gateway, PORT)).expect("not-listening")


def test_a_rst_in_mid_handshake(lab, family):
    serve(lab)
    lab.router.filter("forward", f"tcp dport {PORT} meta length > 150 reject with tcp reset")
    probe(lab, family).expect("reset-in-path", "TTL 64", "TTL 63")


def test_syns_are_followed_through_nat(lab):
    lab.node.nft(f"""table ip nat {{
        chain out {{ type nat hook output priority -100
            ip daddr {IPV4.elsewhere} tcp dport 443 dnat to {IPV4.server}:{PORT}; }}
        chain post {{ type nat hook postrouting priority 100; masquerade fully-random; }}; }}""")
    lab.router.filter("forward", f"tcp dport {PORT} drop")
    path = whyconn.probe(lab.node, endpoint(IPV4.elsewhere, 443)).path()
    assert "6 SYNs left eth0 and nothing came back" in path["evidence"], path
    assert any(f"destination to {IPV4.server}:{PORT}" in line for line in path["evidence"]), path


def test_wide_output_draws_the_failed_connection(lab):
    servers.Server(lab.server, PORT, lambda connection: connection.recv(65536))
    out = whyconn.run(lab.node, "probe", "-o", "wide", endpoint(IPV4.server, PORT)).stdout
    ladder = out[out.index("packets"):]
    places = [ladder.index(rung) for rung in ("--> SYN", "<-- SYN-ACK", "--> ClientHello", "<-- ")]
    assert places[0] < places[1] < places[2] and ("FIN" in ladder or "RST" in ladder), out


def test_the_file_holds_verdicts_and_only_our_own_packets(lab, family):
    serve(lab)
    other = servers.Server(lab.server, 2379, servers.silent)
    lab.router.filter("forward", "tcp dport 2380 reject with icmpx admin-prohibited")
    with clients.connect(lab.node, family.server, 2379) as stranger:
        process = whyconn.start(lab.node, "probe", "--capture", "own.pcapng", "--cacert", "ca.crt",
                                endpoint(family.server, PORT), endpoint(family.server, 2380),
                                stdout=subprocess.DEVNULL)
        while process.poll() is None:
            stranger.send(b"a stranger's bytes")
            time.sleep(0.005)
    file = lab.shared / "own.pcapng"
    assert process.returncode == 1 and stat.S_IMODE(file.stat().st_mode) == 0o600

    packets = tshark(file, "frame.comment", "_ws.col.Protocol", "tcp.port", "_ws.expert.severity",
                     "tls.handshake.type")
    comments = {comment: protocol for comment, protocol, *_ in packets if comment}
    [rejection] = [comment for comment in comments if "(firewall-reject, proven)" in comment]
    assert comments.keys() == {rejection, "whyconn: ok"} and "ICMP" in comments[rejection]
    assert not any(str(other.peers[0][1]) in packet[2].split(",") for packet in packets)
    assert not any(str(0x800000) in packet[3] for packet in packets), "tshark found an error"
    assert {"1", "2"} <= {packet[4] for packet in packets}, "the hellos are readable"

    report = analyze(lab.node, "own.pcapng")
    assert report.path(address=endpoint(family.server, 2380), cause="firewall-reject")
    assert report.path(address=endpoint(family.server, PORT), status="ok")


def test_the_file_holds_no_password_or_request(lab):
    servers.Server(lab.server, 3128, servers.http(lambda request: servers.response(403, "private")))
    proxy = f"http://user:hunter2@{IPV4.server}:3128"
    with tcpdump(lab.node, "all.pcap"):
        whyconn.probe(lab.node, "--capture", "own.pcapng", "https://server.test/",
                      "http://server.test/hidden", env={"HTTPS_PROXY": proxy, "HTTP_PROXY": proxy})
    for secret in b"dXNlcjpodW50ZXIy", b"/hidden", b"private":
        assert secret in (lab.shared / "all.pcap").read_bytes()
        assert secret not in (lab.shared / "own.pcapng").read_bytes()


def test_a_file_that_cannot_be_made_is_an_error(lab):
    kept = lab.shared / "kept.pcapng"
    kept.write_text("earlier packets")
    (lab.shared / "link").symlink_to(kept.name)
    for file, options, phrase in [(kept.name, {"nobody": True}, "CAP_NET_RAW"),
                                  ("missing/own.pcapng", {}, "No such file"),
                                  ("link", {}, "symbolic link"),
                                  ("/dev/full", {}, "No space left")]:
        done = whyconn.run(lab.node, "probe", "--capture", file, f"{IPV4.server}:443", **options)
        assert (done.returncode, done.stdout) == (2, "") and phrase in done.stderr, done
    assert kept.read_text() == "earlier packets"
