"""CPU per probe, beside blackbox_exporter and curl --parallel, against nginx.

    tests/isolate python3 tests/bench/probe_cpu.py
"""

import functools
import json
import urllib.parse

from harness import bench
from harness.hosts import wait_until
from harness.lab import IPV4
from harness.pki import Authority

MODULES = {"https": {"prober": "http", "http": {"preferred_ip_protocol": "ip4",
                                                "tls_config": {"ca_file": "/run/lab/ca.crt"}}},
           "tcp": {"prober": "tcp", "tcp": {"preferred_ip_protocol": "ip4"}}}


def with_whyconn(host, targets):
    host.write("/run/targets", "\n".join(targets))
    cost, out = bench.measure(host, "whyconn", "probe", "--cacert", "ca.crt", "-o", "json",
                              "--targets", "/run/targets")
    assert [path["status"] for path in json.loads(out)["paths"]] == ["ok"] * len(targets)
    return cost.cpu


def fetch_in_parallel(host, urls, *options):
    host.write("/run/urls", "".join(f'url = "{url}"\n' for url in urls))
    return bench.measure(host, "curl", "--no-progress-meter", "--parallel", "--parallel-immediate",
                         "--config", "/run/urls", *options, env=bench.PLAIN_OPENSSL)


def with_curl(host, targets):
    cost, out = fetch_in_parallel(host, targets, "--cacert", "ca.crt", "--http1.1",
                                  "--no-sessionid", "--header", "Connection: close")
    assert out == "ok" * len(targets)
    return cost.cpu


def with_exporter(exporter, module, targets):
    """Only the exporter's CPU counts, not that of the curl that scrapes it."""
    queries = [urllib.parse.urlencode({"module": module, "target": target.removeprefix("tcp://")})
               for target in targets]
    before = bench.cpu_so_far(exporter.process)
    _, out = fetch_in_parallel(exporter.host,
                               [f"{bench.EXPORTER}/probe?{query}" for query in queries])
    assert out.count("\nprobe_success 1") == len(targets)
    return bench.cpu_so_far(exporter.process) - before


def checking_handshakes(server, contender, targets):
    """Has nginx confirm that every probe was a full handshake on a connection of its own."""
    log = server.path("/run/handshakes.log")
    log.write_text("")
    cpu = contender(targets)
    wait_until(lambda: log.read_text().count("\n") >= len(targets), "nginx to log every probe")
    assert log.read_text().splitlines() == [bench.FULL_HANDSHAKE] * len(targets)
    return cpu


def compare(title, contenders, targets, rounds):
    seconds = bench.take_turns({name: functools.partial(contender, targets)
                                for name, contender in contenders.items()}, rounds)
    bench.print_comparison(title, "ms", {name: [1000 * cpu / len(targets) for cpu in seconds[name]]
                                         for name in seconds})


def main():
    options = bench.options(__doc__, probes=3000, rounds=5)
    bench.print_machine()
    with bench.routed_lab() as lab:
        exporter = bench.start_exporter(lab.node, MODULES)
        ours = functools.partial(with_whyconn, lab.node)
        https = {"whyconn": ours, "curl --parallel": functools.partial(with_curl, lab.node),
                 "blackbox_exporter": functools.partial(with_exporter, exporter, "https")}
        checked = {name: functools.partial(checking_handshakes, lab.server, contender)
                   for name, contender in https.items()}
        urls = [f"https://{IPV4.server}/?{n}" for n in range(options.probes)]
        for keys, use_rsa in ("RSA 2048", True), ("ECDSA P-256", False):
            ca = Authority(lab.shared, "ca", "kubernetes", use_rsa=use_rsa)
            nginx = bench.start_nginx(lab, ca, use_rsa)
            compare(f"CPU per HTTPS probe, {keys} certificates", checked, urls, options.rounds)
            nginx.stop()
        nginx.start().wait_ready()
        tcp = {"whyconn": ours,
               "blackbox_exporter": functools.partial(with_exporter, exporter, "tcp")}
        compare("CPU per TCP probe", tcp,
                [f"tcp://{address}:80" for address in bench.many_addresses(options.probes)],
                options.rounds)


if __name__ == "__main__":
    main()
