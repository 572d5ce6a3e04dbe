"""Whether a listener and a collector grow over many rounds.

    WHYCONN=build/static/whyconn tests/isolate python3 tests/bench/agent_growth.py

They run at a short interval. Twice a second a peer leaves and one with a new name joins, a target
falls or rises, and every page is fetched. The watches end every 20 s. The apiserver is the lab's
mock.
"""

import itertools
import os
import time

from harness import agents, bench, mock_api, servers
from harness.lab import IPV4

READINGS = 10


def turn_over(step, agent, api, peers):
    api.enlist(*(agents.slice_entry(f"peer-{number}", bench.many_addresses(250)[number % 250])
                 for number in range(step, step + peers)))
    if step % 40 == 0:
        api.end_watches()
    for path in "/report", "/roster":
        agent.page(path)
        agent.request(path)


def print_row(rounds, processes):
    cells = [f"{each.megabytes('VmRSS'):.2f} | {len(os.listdir(f'/proc/{each.process.pid}/fd'))}"
             for each in processes]
    print(f"| {rounds:.0f} | {' | '.join(cells)} |", flush=True)


def main():
    options = bench.options(__doc__, rounds=10000, peers=10, milliseconds=50)
    interval = f"{options.milliseconds}ms"
    bench.print_machine()
    with bench.routed_lab() as lab, agents.Fleet(lab) as fleet:
        api = mock_api.MockApi(lab, lab.server, IPV4.server)
        api.enlist()
        agents.give_kubelet_config(lab, lab.node, IPV4.server)
        env = agents.give_service_account(lab.node, api.token, lab.ca.crt.read_text(), IPV4.server,
                                          api.port)
        # One process stands in for all the peers.
        fleet.agent(lab.server, interval="1h").roster()
        collector = fleet.collector(lab.node, "--root", agents.NODE_ROOT, interval=interval)
        agent = fleet.agent(lab.node, "--collected", "/run/handover", "--target",
                            f"http://{IPV4.server}:8080/", interval=interval, env=env)
        print("\n| Rounds | Listener's RSS (MB) | Descriptors | Collector's RSS (MB) "
              "| Descriptors |\n|---|---|---|---|---|")
        target, due = None, options.rounds / READINGS
        for step in itertools.count():
            target = target.stop() if target else servers.Server(lab.server, 8080, servers.http())
            turn_over(step, agent, api, options.peers)
            if (rounds := agent.metrics().value("rounds_total")) >= due:
                print_row(rounds, [agent, collector])
                due += options.rounds / READINGS
            if rounds >= options.rounds:
                break
            time.sleep(0.5)
        assert len(agent.report().paths(kind="node-node")) == options.peers


if __name__ == "__main__":
    main()
