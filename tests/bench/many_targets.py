"""Time and memory for many targets, a tenth silent and a tenth closed, beside nmap -sT.

    tests/isolate python3 tests/bench/many_targets.py
"""

import functools
import json
import re

from harness import bench

NMAP = ["nmap", "-sT", "-n", "-Pn", "-p", "443", "--max-retries", "0", "-oG", "-",
        "-iL", "/run/addresses"]


def state(path):
    """A path of the report, in nmap's words."""
    if path["status"] == "ok":
        return "open"
    return "closed" if path["cause"] == "not-listening" else "filtered"


def with_whyconn(host, expected, scheme, *options):
    host.write("/run/targets", "".join(f"{scheme}://{address}:443\n" for address in expected))
    cost, out = bench.measure(host, "whyconn", "probe", "--targets", "/run/targets", "-o", "json",
                              *options)
    assert {path["address"].removesuffix(":443"): state(path)
            for path in json.loads(out)["paths"]} == expected
    return cost


def with_nmap(host, expected, *options):
    host.write("/run/addresses", "\n".join(expected))
    cost, out = bench.measure(host, *NMAP, *options)
    assert dict(re.findall(r"Host: (\S+) .*Ports: 443/(\w+)/", out)) == expected
    return cost


def lay_out(lab, count):
    """Returns the state that each address should be found in."""
    expected = {address: {0: "filtered", 5: "closed"}.get(n % 10, "open")
                for n, address in enumerate(bench.many_addresses(count))}
    for host, hook, wanted, action in [(lab.router, "forward", "filtered", "drop"),
                                       (lab.server, "input", "closed", "reject with tcp reset")]:
        addresses = ", ".join(address for address in expected if expected[address] == wanted)
        host.filter(hook, f"ip daddr {{ {addresses} }} {action}")
    return expected


def main():
    options = bench.options(__doc__, targets=5000, timeout=3, rounds=3)
    bench.print_machine()
    with bench.routed_lab() as lab:
        bench.start_nginx(lab, lab.ca)
        expected = lay_out(lab, options.targets)
        ours = functools.partial(functools.partial, with_whyconn, lab.node, expected)
        timeout = f"{options.timeout}s"
        patience = [f"--{limit}-rtt-timeout={timeout}" for limit in ("min", "initial", "max")]
        nmap = functools.partial(functools.partial, with_nmap, lab.node, expected, *patience)
        costs = bench.take_turns({
            "whyconn, TCP": ours("tcp", "--timeout", timeout),
            "nmap -sT": nmap(),
            "nmap -sT, told to hurry": nmap("--min-parallelism=900",
                                            f"--min-hostgroup={options.targets}"),
            "whyconn, HTTPS, default timeout": ours("https", "--cacert", "ca.crt",
                                                    "--servername", "server.test"),
        }, options.rounds)
    for title, unit, field in ("Time", "s", "wall"), ("Peak memory", "MB", "peak"):
        bench.print_comparison(f"{title} for {options.targets} targets, timeout {timeout}", unit,
                               {name: [getattr(cost, field) for cost in costs[name]]
                                for name in costs})


if __name__ == "__main__":
    main()
