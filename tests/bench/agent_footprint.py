"""What an agent costs its node and the apiserver, with the real apiserver and real peers.

    WHYCONN=build/static/whyconn tests/isolate python3 tests/bench/agent_footprint.py

1. A listener and a collector run on the control plane, where they have most to do, at the default
   interval. Ten peers probe the listener and are probed by it. It is asked for its health every
   10 s, as by the kubelet, and for its metrics every 30 s. Measuring starts after the first rounds.
   The peers' traffic with the apiserver is counted on the router, headers included.
2. The apiserver's CPU for a listener's round: one listener runs its rounds in quick succession, and
   what the apiserver used in as long a time without it is taken off.
3. A listener gets a roster of many nodes, whose slices then change. Its peak includes all of that,
   the answer to /roster, and a restart from the saved roster.

A part is left out if its option is 0.
"""

import json
import time
import uuid

from harness import bench
from harness.agents import Fleet, slice_entry
from harness.cluster import Cluster
from harness.real_api import SLICE_SIZE, RealApi

INTERVAL = 30
PEERS = 10
PEER_NETWORK = "198.19.0.0/16"
CHANGES = 20


def entry(number, **options):
    """With a name, a zone and a UID as long as a cloud's."""
    return slice_entry(f"ip-198-19-{number // 250}-{number % 250 + 1}.eu-central-1.compute.test",
                       f"198.19.{number // 250}.{number % 250 + 1}", pod=str(uuid.UUID(int=number)),
                       zone=f"eu-central-1{'abc'[number % 3]}", **options)


def api_bytes(router):
    counter = json.loads(router.sh("nft -j list counter inet bench api"))["nftables"][-1]
    return counter["counter"]["bytes"]


def start_peers(fleet, api, host, entries):
    env = api.environment(host)
    return [fleet.agent(host, "--node-name", each["nodeName"], address=each["addresses"][0],
                        state=f"/run/{each['nodeName']}", interval=f"{INTERVAL}s", env=env)
            for each in entries]


def serve(listener, seconds):
    for tick in range(seconds // 10):
        listener.request("/healthz")
        if tick % 3 == 0:
            listener.metrics()
        time.sleep(10)


def steady_state(cluster, api, seconds):
    host, entries = cluster.control_plane, list(map(entry, range(PEERS)))
    api.enlist([slice_entry(host.name, host.address), *entries])
    cluster.router.nft("table inet bench { counter api {}\n"
                       "chain forward { type filter hook forward priority 0\n"
                       "tcp dport 6443 counter name api; tcp sport 6443 counter name api; }; }")
    with Fleet(cluster.lab) as fleet:
        collector = fleet.collector(host, interval=f"{INTERVAL}s")
        peers = start_peers(fleet, api, cluster.workers[1], entries)
        listener = fleet.agent(host, "--collected", "/run/handover", interval=f"{INTERVAL}s",
                               env=api.environment(host))
        report = listener.wait(listener.report, lambda seen: not seen.causes
                               and len(seen.paths(kind="node-node", status="ok")) == PEERS)

        def readings():
            return [time.monotonic(), api_bytes(cluster.router),
                    sum(peer.metrics().value("api_requests_total") for peer in peers),
                    *(bench.cpu_so_far(each.process) for each in (listener, collector))]
        before = readings()
        serve(listener, seconds)
        elapsed, traffic, requests, *cpu = (b - a for a, b in zip(before, readings()))
        listener.report().expect_healthy()

        print(f"\n{len(report['paths'])} paths, {elapsed:.0f} s\n\n"
              "| | RSS (MB) | Peak RSS (MB) | Not from files (MB) | Millicores |\n"
              "|---|---|---|---|---|")
        for name, each, used in zip(["Listener", "Collector"], [listener, collector], cpu):
            sizes = [f"{each.megabytes(field):.1f}" for field in ("VmRSS", "VmHWM", "RssAnon")]
            print(f"| {name} | {' | '.join(sizes)} | {1000 * used / elapsed:.2f} |")
        probes = len(peers[0].report().paths(service="apiserver"))
        print(f"\nThe apiserver, for each listener: {probes} probes of /readyz a round, "
              f"{requests / PEERS:.1f} other requests in all that time, "
              f"{traffic / PEERS / elapsed:.0f} bytes a second", flush=True)


def apiserver_cpu(cluster, api, rounds):
    apiserver, host = cluster.daemon("kube-apiserver").process, cluster.workers[0]

    def cpu_during(action):
        cpu, start = bench.cpu_so_far(apiserver), time.monotonic()
        action()
        return bench.cpu_so_far(apiserver) - cpu, time.monotonic() - start

    api.enlist([slice_entry(host.name, host.address)])
    with Fleet(cluster.lab) as fleet:
        agent = fleet.agent(host, interval="50ms", env=api.environment(host))
        agent.wait_rounds(20).expect_healthy()
        first = agent.metrics().value("rounds_total")
        busy, seconds = cpu_during(lambda: time.sleep(rounds * 0.05))
        rounds = agent.metrics().value("rounds_total") - first
    idle, _ = cpu_during(lambda: time.sleep(seconds))
    each = 1000 * (busy - idle) / rounds
    print(f"\nThe apiserver's CPU for each listener: {each:.1f} ms a round, which is "
          f"{each / INTERVAL:.2f} millicores", flush=True)


def large_roster(cluster, api, nodes):
    host, entries = cluster.workers[0], list(map(entry, range(nodes)))
    api.enlist(entries)
    with Fleet(cluster.lab) as fleet:
        # One process stands in for whichever ten are its peers.
        fleet.agent(cluster.workers[1], interval="1h").roster()
        agent = fleet.agent(host, "--node-name", entries[0]["nodeName"], interval="1s",
                            env=api.environment(host))

        def settle():
            agent.wait(agent.metrics, lambda seen: seen.value("roster_synced")
                       and seen.value("roster_nodes", state="ready") == nodes)
            agent.wait_rounds(2).expect_healthy()
            assert len(agent.roster()) == nodes
            return agent.metrics().value("api_received_bytes_total")

        listed = settle()
        for number in range(CHANGES):
            api.enlist([entry(0, terminating=number % 2 == 0), *entries[1:SLICE_SIZE]])
            agent.wait(agent.metrics,
                       lambda seen: seen.value("roster_nodes", state="draining") != number % 2)
        received = settle()
        resident, peak = agent.megabytes("VmRSS"), agent.megabytes("VmHWM")
        agent.stop()
        agent.start()
        settle()
        each = (received - listed) / CHANGES
        print(f"\n{nodes} nodes: RSS {resident:.1f} MB, peak {peak:.1f} MB, peak after a restart "
              f"{agent.megabytes('VmHWM'):.1f} MB. The lists have {listed / 1000:.0f} kB before "
              f"compression, and a changed pod costs {each / 1000:.0f} kB.")


def main():
    options = bench.options(__doc__, seconds=300, rounds=400, nodes=5000)
    bench.print_machine()
    with bench.scratch_directory() as directory, Cluster(directory) as cluster:
        api = RealApi(cluster, "whyconn")
        api.route_service_ip(*cluster.hosts)
        cluster.router.run("ip", "route", "add", PEER_NETWORK, "via", cluster.workers[1].address)
        cluster.workers[1].run("ip", "route", "add", "local", PEER_NETWORK, "dev", "lo")
        for part, size in [(steady_state, options.seconds), (apiserver_cpu, options.rounds),
                           (large_roster, options.nodes)]:
            if size:
                part(cluster, api, size)


if __name__ == "__main__":
    main()
