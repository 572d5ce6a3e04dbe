"""How an agent keeps its roster. tests/cluster has the same against a real apiserver."""

import json

import pytest

from harness import agents, mock_api, servers
from harness.agents import slice_entry
from harness.hosts import wait_until
from harness.pki import Authority

SELF = slice_entry("node", "127.0.0.1", zone="north")
# A neighbour on which nothing listens.
DEAD, ALSO_DEAD = "192.0.2.9", "192.0.2.8"


@pytest.fixture
def host(empty_lab):
    node = empty_lab.host("node")
    empty_lab.link(node, "eth0", ["192.0.2.2/24"],
                   empty_lab.host("neighbour"), "eth0", [f"{DEAD}/24", f"{ALSO_DEAD}/24"])
    return node


@pytest.fixture
def api(empty_lab, host):
    made = mock_api.MockApi(empty_lab, host, "127.0.0.1")
    made.enlist(SELF)
    return made


@pytest.fixture
def start(fleet, host, api):
    def start_agent(*arguments, service=("127.0.0.1", 6443)):
        env = agents.give_service_account(host, api.token, fleet.lab.ca.crt.read_text(), *service)
        return fleet.agent(host, *arguments, env=env)
    return start_agent


def wait_synced(agent, synced=True):
    agent.wait(agent.metrics, lambda metrics: metrics.value("roster_synced") == synced)


def wait_notice(agent, phrase):
    return agent.wait(agent.report, lambda report: phrase in str(report["notices"]))


def test_one_paged_list_and_then_only_watches(api, start):
    api.agents.page_size = 2
    for number in range(5):
        entry = slice_entry(f"peer-{number}", DEAD, serving=False)
        api.agents.put(agents.endpoint_slice(f"more-{number}", [entry]))
    agent = start()
    agent.wait(agent.roster, lambda roster: len(roster) == 6)

    for number in range(3):
        wait_until(lambda: api.agents.watchers, "the watch")
        api.agents.end_watches()
        api.agents.delete(f"more-{number}")
        agent.wait(agent.roster, lambda roster: len(roster) == 5 - number)
    report = agent.wait_rounds(2)
    assert (report["zone"], report["network"], report["state"]) == ("north", "host", "ready")
    assert len(api.lists()) == 1 and "resourceVersion=0" in api.lists()[0]


def test_an_expired_watch_leads_to_a_new_list(api, start):
    agent = start()
    wait_until(lambda: api.agents.watchers, "the watch")
    api.stop()
    wait_synced(agent, False)
    api.enlist(SELF, slice_entry("late", DEAD, serving=False))
    api.agents.oldest = len(api.agents.history)
    api.start()
    agent.wait(agent.roster, lambda roster: "late" in roster)
    wait_synced(agent)
    assert len(api.lists()) == 2


def cordon(name):
    return {"metadata": {"name": name}}


def test_nodes_that_join_drain_or_go_raise_no_alarm(api, start):
    api.enlist(SELF, slice_entry("joining", DEAD, serving=False), slice_entry("cordoned", DEAD),
               slice_entry("replaced", DEAD, terminating=True))
    api.cordons.put(cordon("cordoned"))
    agent = start()
    wait_synced(agent)
    agent.wait(agent.roster, lambda roster: roster == {
        "node": "ready", "joining": "joining", "cordoned": "draining", "replaced": "draining"})
    agent.wait_rounds(2).expect_healthy()

    api.cordons.delete("cordoned")
    report = agent.wait(agent.report, lambda seen: seen.causes)
    report.expect("not-listening", DEAD)
    assert report.path(kind="node-node")["to"] == "cordoned"
    assert agent.metrics().value("path_up", to="cordoned", cause="not-listening") == 0

    api.enlist(SELF)
    agent.wait(agent.roster, lambda roster: len(roster) == 1)
    agent.report().expect_healthy()
    agent.wait(agent.metrics, lambda metrics: "cordoned" not in metrics.text)


def test_a_peer_that_turns_unready_is_still_probed_until_its_pod_is_replaced(api, start):
    api.enlist(SELF, slice_entry("peer", DEAD))
    agent = start()
    agent.wait(agent.roster, lambda roster: roster.get("peer") == "ready")
    api.enlist(SELF, slice_entry("peer", DEAD, serving=False, zone="seen"))
    agent.wait(lambda: agent.page("/roster"), lambda text: "seen" in text)
    agent.finish()
    agent.start()
    wait_synced(agent)
    agent.wait_rounds(2).expect("not-listening")

    api.enlist(SELF, slice_entry("peer", DEAD, serving=False, pod="its-successor"))
    agent.wait(agent.roster, lambda roster: roster["peer"] == "joining")
    agent.report().expect_healthy()


def test_a_failing_peer_that_an_autoscaler_removes_is_excused(api, start):
    api.nodes["leaving"] = {"spec": {"taints": [{"key": "karpenter.sh/disrupted"}]}}
    api.nodes["broken"] = {"spec": {"taints": [{"key": "node.kubernetes.io/unreachable"}]}}
    api.enlist(SELF, slice_entry("leaving", ALSO_DEAD), slice_entry("broken", DEAD))
    agent = start()
    agent.wait(agent.roster, lambda roster: roster.get("leaving") == "draining")
    agent.wait_rounds(3).expect("not-listening", DEAD)
    assert len([url for url in api.requests if url.startswith("/api/v1/nodes/")]) == 2


def test_a_restart_during_an_outage_keeps_peers_and_apiservers(api, start, host):
    api.enlist(SELF, slice_entry("peer", DEAD), slice_entry("cordoned", DEAD))
    api.cordons.put(cordon("cordoned"))
    agent = start()
    roster = {"node": "ready", "peer": "ready", "cordoned": "draining"}
    agent.wait(agent.roster, lambda seen: seen == roster)
    agent.wait(lambda: agent.page("/roster"), lambda text: "127.0.0.1:6443" in text)
    api.stop()
    agent.stop()

    # This time the Service IP is dead for good, so only the saved address leads to the API.
    agent = start(service=("127.0.0.7", 443))
    assert agent.roster() == roster
    report = wait_notice(agent, "the roster may be out of date")
    assert report.path(to="peer") and report.path(kind="node-apiserver")["status"] == "failed"
    api.enlist(SELF)
    api.start()
    agent.wait(agent.roster, lambda seen: seen == {"node": "ready"})
    assert [file.name for file in host.path("/run/state").iterdir()] == ["roster.json"]


def test_it_starts_without_the_service_ip_and_shows_no_stranger_its_token(api, start, host):
    host.filter("input", "ip daddr 127.0.0.7 drop")
    other = Authority(host.directory, "other", "kubernetes")
    inner = servers.http()
    stranger = servers.Server(
        host, 7443, servers.tls(other.issue("stranger", ["kubernetes.default.svc"]), inner))
    agent = start("--apiserver", "127.0.0.1:7443,127.0.0.1:6443", service=("127.0.0.7", 443))
    wait_synced(agent)
    assert stranger.peers and not inner.requests


def test_a_rotated_token_is_used(api, start, host):
    agent = start()
    wait_synced(agent)
    api.token = "the-next-token"
    api.end_watches()
    wait_notice(agent, "HTTP 401")
    host.write(f"{agents.SERVICE_ACCOUNT}/token", api.token)
    wait_synced(agent)


@pytest.mark.parametrize("answer, phrase", [
    (servers.response(403, json.dumps({"message": "cannot list resource"})),
     "HTTP 403: cannot list resource"),
    (servers.response(200, '{"metadata": {"resourceVersion": "9"}, "items": ['), "ends too early"),
    (servers.response(200, "<html>"), "not the JSON that was expected"),
], ids=["forbidden", "cut", "html"])
def test_a_bad_answer_loses_no_roster(api, start, host, answer, phrase):
    agents.save_roster(host, [agents.roster_entry("peer", DEAD, "joining")])
    api.override = answer
    agent = start()
    wait_notice(agent, phrase)
    assert agent.roster() == {"peer": "joining"} and phrase in agent.text()


def test_a_damaged_file_and_a_missing_service_are_told(api, start, host):
    host.write("/run/state/roster.json", '{"version": 1, "nodes": [{"na')
    api.stop()
    api.agents.delete("agents")
    agent = start()
    wait_notice(agent, "/run/state/roster.json: it ends too early")
    api.start()
    wait_notice(agent, "no Service in namespace whyconn has the labels")
    wait_synced(agent)
    agent.wait(agent.report, lambda report: len(report["notices"]) == 1)
