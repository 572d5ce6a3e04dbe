"""An agent's roster against the real apiserver, with the least rights that the manual names."""

from harness.agents import Fleet, slice_entry
from harness.real_api import RealApi

PORT = 9853  # beside any agents that the chart has put on these hosts


def node(name, **spec):
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": spec}


def test_the_roster_follows_the_api_and_outlasts_it(api_cluster):
    cluster, (first, second) = api_cluster, api_cluster.workers
    api = RealApi(cluster, "roster")
    own = [slice_entry(host.name, host.address) for host in (first, second)]
    absent = cluster.control_plane.address
    api.enlist([*own, slice_entry("new", absent, serving=False)], PORT)

    def wait_roster(**others):
        agent.wait(agent.roster, lambda seen: seen == {first.name: "ready", second.name: "ready",
                                                       **others}, 120)

    with Fleet(cluster.lab) as fleet:
        peer, agent = (fleet.agent(host, interval="1s", port=PORT,
                                   env=api.environment(host, cluster.control_plane.address, 6443))
                       for host in (second, first))
        peer.roster()
        wait_roster(new="joining")
        report = agent.wait(agent.report, lambda seen: len(seen.paths(status="ok")) == 2)
        assert [path["kind"] for path in report["paths"]] == ["node-apiserver", "node-node"]
        # A list and a watch of each of three collections, and then nothing.
        agent.wait_rounds(2).expect_healthy()
        metrics = agent.metrics()
        assert (metrics.value("roster_synced"), metrics.value("api_requests_total")) == (1, 6)

        try:
            cluster.apply(node("cordoned", unschedulable=True), node("scaled-down", taints=[
                {"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]))
            api.enlist([*own, slice_entry("cordoned", absent), slice_entry("scaled-down", absent)],
                       PORT)
            wait_roster(**{"cordoned": "draining", "scaled-down": "draining"})
            agent.report().expect_healthy()
            api.enlist(own, PORT)
            wait_roster()
        finally:
            cluster.kubectl("delete", "node", "cordoned", "scaled-down", "--ignore-not-found")

        cluster.daemon("kube-apiserver").stop()
        agent.stop()
        agent.start()
        report = agent.wait(agent.report, lambda seen: seen.paths(status="ok") and seen.causes)
        assert report.path(status="ok")["to"] == second.name
        assert report.path(kind="node-apiserver")["cause"] == "not-listening"

        # One agent lists anew, and the other has a watch to resume.
        cluster.heal()
        api.enlist([*own, slice_entry("late", absent, serving=False)], PORT)
        wait_roster(late="joining")
        peer.wait(peer.roster, lambda seen: "late" in seen, 120)
