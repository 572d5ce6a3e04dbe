"""Packet analysis against tshark and tcptrace, and the rate that a live capture keeps up with.

    tests/isolate python3 tests/bench/capture.py

It records real TLS 1.3 handshakes with nginx, and real refusals. It needs about 2 GB of temporary
space.
"""

import itertools
import json
import os
import socket
import struct
import time

from harness import bench, whyconn
from harness.captures import Capture, tcpdump

PACKETS_PER_HANDSHAKE = 12  # at least
FILE_HEADER = struct.Struct("<IHHiIII")
RECORD_HEADER = struct.Struct("<IIII")


def record_handshakes(lab, packets):
    bench.start_nginx(lab, lab.ca)
    rounds = -(-packets // PACKETS_PER_HANDSHAKE // 1000)
    with tcpdump(lab.node, "all.pcap", "-B", "262144", "tcp", interface="eth0"):
        for address in bench.many_addresses(rounds):
            whyconn.run(lab.node, "probe", "--count=1000", "--no-capture", "--cacert=ca.crt",
                        "--servername=server.test", f"https://{address}/", timeout=300)
    lab.node.run("editcap", "-F", "pcap", "-r", "all.pcap", "real.pcap", f"1-{packets}")
    (lab.shared / "all.pcap").unlink()


def record_refusals(lab, packets):
    """Dearer packets: every second one ends a connection, and there are many groups."""
    def knock():
        for address in itertools.islice(itertools.cycle(bench.many_addresses(1000)), packets // 2):
            with socket.socket() as client:
                client.connect_ex((address, 81))

    with tcpdump(lab.node, "refused.pcap", "-B", "262144", "tcp", interface="eth0"):
        lab.node.within("net", knock)


def records(path):
    content = path.read_bytes()
    at = FILE_HEADER.size
    while at < len(content):
        seconds, microseconds, size, _ = RECORD_HEADER.unpack_from(content, at)
        at += RECORD_HEADER.size + size
        yield seconds, microseconds, content[at - size:at]


def write_capture(path, frames):
    with path.open("wb") as out:
        out.write(FILE_HEADER.pack(0xa1b2c3d4, 2, 4, 0, 0, 65535, 1))
        for seconds, microseconds, frame in frames:
            out.write(RECORD_HEADER.pack(seconds, microseconds, len(frame), len(frame)) + frame)


def with_client(frame, number):
    """The frame, as if the node had the address of that number."""
    at = 26 if frame[26:30] == socket.inet_aton("192.0.2.2") else 30
    return frame[:at] + (0xc6120000 + number % 0x20000).to_bytes(4, "big") + frame[at + 4:]


def analyze(lab, name):
    cost, out = bench.measure(lab.node, "whyconn", "analyze", "-o", "json", name)
    return cost, json.loads(out)


def connections(report, status=None):
    return sum(path["connections"] for path in report["paths"] if status in (None, path["status"]))


def mean_cost(lab, times, *command, status=0):
    """One short run would meet only a moment of a machine whose speed varies, and `time` would
    round it down."""
    script = f'for _ in $(seq {times}); do "$@"; [ $? = {status} ] || exit; done; echo finished'
    cost, out = bench.measure(lab.node, "sh", "-c", script, "sh", *command)
    assert out.endswith("finished\n"), out
    return bench.Cost(cost.wall / times, cost.cpu / times, cost.peak)


def compare(lab, name, rounds, status=0):
    _, report = analyze(lab, name)
    failed = connections(report, "failed")
    title = (f"{name}, {report['captures'][0]['packets']} packets, {connections(report, 'ok')} ok "
             f"and {failed} failed connections, {(lab.shared / name).stat().st_size >> 20} MB")
    costs = bench.take_turns({
        "whyconn analyze": lambda: mean_cost(lab, 20, "whyconn", "analyze", name, status=status),
        "tcptrace": lambda: mean_cost(lab, 4, "tcptrace", "-n", name),
        "tshark -q -z expert": lambda: mean_cost(lab, 1, "tshark", "-nqz", "expert", "-r", name),
    }, rounds)
    for what, unit in ("wall", "s"), ("cpu", "s"), ("peak", "MB"):
        bench.print_comparison(f"{title}: {what}", unit, {
            program: [getattr(cost, what) for cost in costs[program]] for program in costs})


def scale(lab, real):
    span = real[-1][0] - real[0][0] + 1
    write_capture(lab.shared / "tenfold.pcap", (
        (seconds + copy * span, microseconds, with_client(frame, 0x10000 + copy))
        for copy in range(10) for seconds, microseconds, frame in real))
    write_capture(lab.shared / "flood.pcap", (
        (real[0][0] + number // 100000, number % 100000 * 10, with_client(real[0][2], number)[:34]
         + (1024 + number // 0x20000).to_bytes(2, "big") + real[0][2][36:])
        for number in range(2000000)))
    print("\n| File | Packets | Connections | Evicted | CPU (s) | Peak (MB) |\n" + "|---" * 6 + "|")
    for name in "real.pcap", "tenfold.pcap", "flood.pcap":
        os.sync()
        analyze(lab, name)  # so that it is in the page cache
        cost, report = analyze(lab, name)
        [facts] = report["captures"]
        print(f"| {name} | {facts['packets']} | {connections(report)} | {facts['evicted']} "
              f"| {cost.cpu:.2f} | {cost.peak:.0f} |", flush=True)


def replay(lab, real, rate):
    """No two cores make that many handshakes, so the recorded ones are sent over an idle link."""
    sender, watcher = lab.host("sender"), lab.host("watcher")
    lab.link(sender, "eth0", [], watcher, "eth0", [])
    for host in sender, watcher:
        host.run("ip", "link", "set", "eth0", "mtu", "9000")
    line = sender.socket(socket.AF_PACKET, socket.SOCK_RAW)
    line.bind(("eth0", 0))
    expected = connections(analyze(lab, "real.pcap")[1], "ok")
    capture = Capture(watcher, "--port=443", "-w", "live.pcapng")
    start = time.monotonic()
    for at in range(0, len(real), 100):
        time.sleep(max(0, start + at / len(real) * expected / rate - time.monotonic()))
        for _, _, frame in real[at:at + 100]:
            line.send(frame)
    elapsed, cpu = time.monotonic() - start, bench.cpu_so_far(capture.process)
    report = capture.report()
    print(f"\nwhyconn capture -w, at {expected / elapsed:.0f} connections a second: "
          f"{connections(report, 'ok')} of {expected} seen to complete, "
          f"{report['captures'][0]['dropped']} packets dropped, {cpu / elapsed:.0%} of one core")


def main():
    options = bench.options(__doc__, packets=500000, rounds=9, rate=10000)
    bench.print_machine()
    with bench.routed_lab() as lab:
        record_handshakes(lab, options.packets)
        record_refusals(lab, options.packets)
        lab.node.sh("editcap -F pcapng real.pcap real.pcapng; gzip -k real.pcap; sync")
        for name in "real.pcap", "real.pcapng", "real.pcap.gz":
            compare(lab, name, options.rounds)
        compare(lab, "refused.pcap", options.rounds, status=1)
        real = list(records(lab.shared / "real.pcap"))
        scale(lab, real)
        replay(lab, real, options.rate)


if __name__ == "__main__":
    main()
