"""What a large kube-proxy ruleset adds to the naming of a rule. Needs root.

    tests/isolate python3 tests/bench/many_rules.py

One rule rejects the endpoint of the last Service, so the connection fails at once and the time is
whyconn's own work. For scale, iptables-save lists the same rules.
"""

from harness import bench, whyconn
from harness.faults_firewall import iptables, kube_proxy_rules, service_ip
from harness.faults_host import PORT, target
from harness.lab import IPV4

RULES_A_SERVICE = 7


def name_the_rule(node, service):
    cost, output = bench.measure(node, "whyconn", "probe", "-o", "json", target(service, 443))
    whyconn.Report(output).expect("local-firewall", "chain OUTPUT, rule 1", "NAT changes")
    return cost


def measure(back_end, rules, rounds):
    """Returns {name: [Cost...]}."""
    services = -(-rules // RULES_A_SERVICE)
    with bench.routed_lab() as lab:
        kube_proxy_rules(lab.node, IPV4, back_end, services)
        iptables(lab.node, IPV4, back_end, "filter",
                 f"-A OUTPUT -p tcp --dport {PORT} -j REJECT --reject-with tcp-reset")
        return bench.take_turns({
            f"whyconn, {rules} rules":
                lambda: name_the_rule(lab.node, service_ip(IPV4, services - 1)),
            f"iptables-save, {rules} rules":
                lambda: bench.measure(lab.node, f"iptables-{back_end}-save")[0]}, rounds)


def main():
    options = bench.options(__doc__, rules=50000, rounds=5)
    bench.print_machine()
    for back_end in "nft", "legacy":
        costs = measure(back_end, options.rules, options.rounds)
        for title, unit, field in [("Time", "s", "wall"), ("CPU", "s", "cpu"),
                                   ("Peak memory", "MB", "peak")]:
            bench.print_comparison(f"{title}, iptables-{back_end}", unit, {
                name: [getattr(cost, field) for cost in runs] for name, runs in costs.items()})


if __name__ == "__main__":
    main()
