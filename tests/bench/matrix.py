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
from harness.captures import process_status
from harness.hosts import wait_until
from harness.lab import Lab

FORMATS = ["table", "json", "html"]

GATEWAY = "198.19.0.1"

# Runs on the router, in the new namespace. The host's first process has the router's network.
START = """
ip -batch - <<END
link set lo up
link add eth0 up type veth peer name {name} netns 1
address add {address} peer {gateway} dev eth0
route add default via {gateway}
END
exec whyconn agent --node-name {name} --secrets secrets --state /run/{name}
"""


def time_formats(title, host, command, rounds):
    costs = bench.take_turns({name: functools.partial(bench.measure, host, *command, "-o", name)
                              for name in FORMATS}, rounds)
    for what, unit, field in ("Time", "s", "wall"), ("CPU", "s", "cpu"), ("Memory", "MB", "peak"):
        bench.print_comparison(f"{what}: {title}", unit,
                               {name: [getattr(cost, field) for cost, _ in costs[name]]
                                for name in costs})
    return [out for _, out in costs["json"]]


def all_fresh(report, count):
    return report.count('"report": "fresh"') == count


def with_agents(lab, count, rounds):
    router = lab.host("router")
    router.sysctl("ipv4/ip_forward", 1)
    agents.make_secrets(lab)
    nodes = {f"node-{n}": address for n, address in enumerate(bench.many_addresses(count))}
    roster = [agents.roster_entry(name, address, zone="abc"[n % 3])
              for n, (name, address) in enumerate(nodes.items())]
    for name, address in nodes.items():
        agents.save_roster(router, roster, f"/run/{name}")
        last = router.spawn("unshare", "--net", "sh", "-ec",
                            START.format(name=name, address=address, gateway=GATEWAY))
    wait_until(lambda: router.sh("ip -o link show type veth").count("\n") == count, "links", 120, 1)
    router.run("ip", "-batch", "-", timeout=120, input="".join(
        f"link set {name} up\naddress add {GATEWAY} peer {address} dev {name}\n"
        for name, address in nodes.items()))
    pid = process_status(last)["NSpid"].split()[-1]
    command = ["nsenter", "--net", "--target", pid, "whyconn", "matrix", "--timeout=60s"]
    wait_until(lambda: all_fresh(router.run(*command, "-o", "json", check=False).stdout, count),
               "every agent's first round", 120, 3)
    for report in time_formats(f"{count} agents", router, command, rounds):
        assert all_fresh(report, count)
    router.close()


def zone_cut_off(way):
    return way.to and (way.source.zone == "c") != (way.to.zone == "c") and "host-silent"


def with_saved_reports(lab, count, rounds):
    host = lab.host("laptop")
    for title, fault, findings in [("healthy", lambda way: None, 0),
                                   ("a zone lost", zone_cut_off, 1)]:
        reports.save(reports.PaperCluster(count).reports(fault), lab.shared / "saved")
        for report in time_formats(f"{count} saved reports, {title}", host,
                                   ["whyconn", "matrix", "saved"], rounds):
            assert all_fresh(report, count) and len(json.loads(report)["findings"]) == findings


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
