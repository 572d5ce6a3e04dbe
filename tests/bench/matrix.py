"""Time for a matrix: from real agents in namespaces, and from saved reports.

    tests/isolate python3 tests/bench/matrix.py

Each agent has a network namespace of its own and probes ten peers at the default interval, while
the matrix is taken on one of them. They reach each other through a router, since one subnet would
overflow the kernel's neighbour table, which all namespaces share. Saved reports have 14 paths each:
all healthy, or with one zone of three cut off. Times are those of the whole process, with the
files in the page cache.
"""

import functools
import json

from harness import agents, bench, reports
from harness.hosts import wait_until
from harness.lab import Lab

FORMATS = ["table", "json", "html"]

JOIN = """
ip netns add {name}
ip link add {name} up type veth peer name eth0 netns {name}
ip address add 198.19.0.1 peer {address} dev {name}
ip -n {name} -batch - <<END
link set lo up
link set eth0 up
address add {address} peer 198.19.0.1 dev eth0
route add default via 198.19.0.1
END
"""


def time_formats(title, host, command, rounds):
    costs = bench.take_turns({name: functools.partial(bench.measure, host, *command, "-o", name)
                              for name in FORMATS}, rounds)
    for what, unit, field in ("Time", "s", "wall"), ("CPU", "s", "cpu"), ("Memory", "MB", "peak"):
        bench.print_comparison(f"{what}: {title}", unit,
                               {name: [getattr(cost, field) for cost, _ in costs[name]]
                                for name in costs})
    return [json.loads(out) for _, out in costs["json"]]


def with_agents(lab, count, rounds):
    router = lab.host("router")
    router.sysctl("ipv4/ip_forward", 1)
    agents.make_secrets(lab)
    nodes = {f"node-{n}": address for n, address in enumerate(bench.many_addresses(count))}
    roster = [agents.roster_entry(name, address, zone="abc"[n % 3])
              for n, (name, address) in enumerate(nodes.items())]
    for name, address in nodes.items():
        router.sh(JOIN.format(name=name, address=address))
        agents.save_roster(router, roster, f"/run/{name}")
    for name in nodes:
        router.spawn("nsenter", f"--net=/run/netns/{name}", "whyconn", "agent", "--node-name", name,
                     "--secrets", "secrets", "--state", f"/run/{name}")
    command = ["nsenter", "--net=/run/netns/node-0", "whyconn", "matrix"]
    wait_until(lambda: not router.run(*command, "--strict", check=False).returncode,
               "a green matrix", 180, 2)
    for report in time_formats(f"{count} agents", router, command, rounds):
        assert [entry["report"] for entry in report["reporters"]] == ["fresh"] * count
    router.close()


def zone_cut_off(way):
    return way.to and (way.source.zone == "c") != (way.to.zone == "c") and "host-silent"


def with_saved_reports(lab, count, rounds):
    host = lab.host("laptop")
    for title, fault, findings in ("healthy", lambda way: None, 0), ("a zone lost", zone_cut_off, 1):
        reports.save(reports.PaperCluster(count).reports(fault), lab.shared / "saved")
        for report in time_formats(f"{count} saved reports, {title}", host,
                                   ["whyconn", "matrix", "saved"], rounds):
            assert (len(report["reporters"]), len(report["findings"])) == (count, findings)


def main():
    options = bench.options(__doc__, agents=200, reports=5000, rounds=5)
    bench.print_machine()
    with bench.scratch_directory() as directory, Lab(directory) as lab:
        if options.reports:
            with_saved_reports(lab, options.reports, options.rounds)
        if options.agents:
            with_agents(lab, options.agents, options.rounds)


if __name__ == "__main__":
    main()
