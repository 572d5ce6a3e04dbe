"""Every fault of the lab: whyconn's verdict and its time, and what curl and blackbox_exporter say.

    tests/isolate python3 tests/bench/scoreboard.py
"""

import concurrent.futures
import json
import re
import urllib.parse

from harness import bench, faults_firewall, faults_handshake, faults_host, faults_network, whyconn
from harness.faults_handshake import options_for
from harness.lab import IPV4, Lab

FAULTS = (faults_handshake.FAULTS + faults_handshake.CLIENT_FAULTS + faults_network.FAULTS
          + faults_host.FAULTS + faults_firewall.FAULTS)
PEER_TIMEOUT = 5


def seconds_allowed(report):
    """Below HTTP 5 s, and 8 s for the rest. A stalled handshake gets Go's 10 s first."""
    if report.causes == ["handshake-stalled"]:
        return 11
    return 8 if report["paths"][0]["stage"] == "health" else 5


def ask_whyconn(host, target):
    options, env = options_for(target)
    cost, out = bench.measure(host, "whyconn", "probe", *options, "-o", "json", target, env=env)
    return whyconn.Report(out), cost.wall


def ask_curl(host, target):
    options, env = options_for(target)
    done = host.run("curl", "--silent", "--show-error", "--fail", "--max-time", PEER_TIMEOUT,
                    *options, target.replace("tcp://", "http://"), env=env, check=False)
    return done.stderr.partition("\n")[0].removeprefix("curl: ") or "success"


def ask_exporter(host, target):
    """Its metrics say only that a probe failed, so this is the error in its debug log."""
    tls = {"ca_file": "/run/lab/ca.crt"}
    if identity := getattr(target, "identity", None):
        tls |= {"cert_file": f"/run/lab/{identity}.crt", "key_file": f"/run/lab/{identity}.key"}
    proxy = {"proxy_url": target.proxy} if getattr(target, "proxy", None) else {}
    prober = "tcp" if target.startswith("tcp://") else "http"
    exporter = bench.start_exporter(host, {"fault": {
        "prober": prober, "timeout": f"{PEER_TIMEOUT}s", "http": {"tls_config": tls, **proxy}}})
    query = urllib.parse.urlencode({"module": "fault", "debug": "true",
                                    "target": target.removeprefix("tcp://")})
    log = host.run("curl", "--silent", f"{bench.EXPORTER}/probe?{query}", check=False).stdout
    exporter.stop()
    if "\nprobe_success 1" in log:
        return "success"
    said = (re.findall(r'level=error .*err=("(?:[^"\\]|\\.)*")', log)
            or re.findall(r'msg=("Invalid HTTP[^"]*")', log))
    return re.sub(r'^Get "[^"]*": ', "", json.loads(said[0])) if said else "failure"


def in_a_fresh_lab(fault, ask):
    """Some faults strike only the first connection."""
    with bench.scratch_directory() as directory, Lab(directory) as lab:
        lab.routed().ca.issue("server")
        return ask(lab.node, fault(lab, IPV4))


def without_particulars(message):
    """Addresses, ports and times differ between runs of one fault too."""
    message = re.sub(r"\d+(\.\d+){3}(:\d+)?( port \d+)?", "ADDRESS", message)
    return re.sub(r"\d+(?= ms| millisec)|[\d-]{10}T[\d:]+Z", "N", message).replace("tcp4", "tcp")


def main():
    options = bench.options(__doc__, peers_at_once=6)
    bench.print_machine()
    faults = [fault for fault, _ in FAULTS]
    ours = [in_a_fresh_lab(fault, ask_whyconn) for fault in faults]
    with concurrent.futures.ProcessPoolExecutor(options.peers_at_once) as pool:
        curl, exporter = ([without_particulars(message)
                           for message in pool.map(in_a_fresh_lab, faults, [ask] * len(faults))]
                          for ask in (ask_curl, ask_exporter))

    print("\n| Fault | whyconn | Seconds | curl | blackbox_exporter |\n|---|---|---|---|---|")
    right = in_time = 0
    for (fault, cause), (report, seconds), *peers in zip(FAULTS, ours, curl, exporter):
        right += (is_right := report.causes == [cause])
        in_time += (is_in_time := seconds <= seconds_allowed(report))
        print(f"| {fault.__name__.replace('_', ' ')} "
              f"| {', '.join(report.causes)}{'' if is_right else f' (expected {cause})'} "
              f"| {seconds:.2f}{'' if is_in_time else ' (late)'} | {' | '.join(peers)} |")
    print(f"\nOf {len(FAULTS)} faults with {len({cause for _, cause in FAULTS})} causes, whyconn "
          f"names {right} rightly and {in_time} in time.")
    for name, messages in ("curl", curl), ("blackbox_exporter", exporter):
        commonest = max(messages, key=messages.count)
        causes = {cause for (_, cause), message in zip(FAULTS, messages) if message == commonest}
        print(f'{name} says "{commonest}" to {messages.count(commonest)} faults with '
              f"{len(causes)} causes.")


if __name__ == "__main__":
    main()
