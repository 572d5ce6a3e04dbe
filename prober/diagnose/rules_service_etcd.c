/* An etcd member that cannot serve: it has no leader, or an alarm is raised. */
#include "prober/diagnose/rules_service.h"

#include <inttypes.h>

static bool says(const Case *c, const char *words) {
    const Buffer *body = &c->attempt->http.body;
    return c->path->service == SERVICE_ETCD && body->size && strstr(body->data, words);
}

static const char *name_of(const EtcdCluster *cluster, uint64_t id) {
    const EtcdMember *member = etcd_member(&cluster->members, id);
    return member ? member->name : nullptr;
}

static unsigned voters(const EtcdCluster *cluster) {
    unsigned count = 0;
    FOREACH (member, &cluster->members)
        count += !member->learner;
    return count;
}

/* Whether the member says that it has no stream with the other. */
static bool is_stranger(const EtcdMember *member, const EtcdMember *other) {
    return member->links_known && !member_connected(member, other->id);
}

/* The members that vote, and with which this one has no stream. */
static Lines strangers_to(const EtcdCluster *cluster, const EtcdMember *member) {
    Lines names = {};
    FOREACH (other, &cluster->members)
        if (other != member && !other->learner && is_stranger(member, other))
            lines_add(&names, "%s", other->name);
    return names;
}

static bool is_out(const EtcdMember *member) {
    return port_fails(&member->peer) ||
           (!member->peer.reach && member->client.reach > REACH_UNHEALTHY);
}

/* The voters that this one may still reach, itself included. A stream outlives its peer by
 * seconds, so whyconn's own probes count too. */
static unsigned company_of(const EtcdCluster *cluster, const EtcdMember *member) {
    unsigned count = 0;
    FOREACH (other, &cluster->members) {
        bool linked = !is_stranger(member, other);
        count += !other->learner && (other == member || (linked && !is_out(other)));
    }
    return count;
}

/* Another member that has a leader, at best the leader itself. */
static const EtcdMember *led_member(const EtcdCluster *cluster, const EtcdMember *except) {
    const EtcdMember *found = nullptr;
    FOREACH (member, &cluster->members)
        if (member != except && member->has_leader && (!found || member->leader == member->id))
            found = member;
    return found;
}

static void state_absence(const EtcdMember *member, Verdict *verdict) {
    static const char *const meanings[] = {
        [REACH_WORKS] = "answers this node",
        [REACH_UNHEALTHY] = "answers with an error",
        [REACH_REFUSED] = "refuses connections",
        [REACH_STALLED] = "accepts connections and does not answer: the process, not the network",
        [REACH_SILENT] = "is out of this node's reach: the network, or its host is down",
        [REACH_OTHER] = "fails from this node",
    };
    const Port *port = member->peer.reach ? &member->peer : &member->client;
    if (port->reach)
        lines_add(&verdict->evidence, "%s at %s %s", member->name,
                  address_text(&port->address).text, meanings[port->reach]);
}

static void state_links(const EtcdCluster *cluster, const EtcdMember *member, Verdict *verdict) {
    AUTO_CLEAR(lines_clear) Lines strangers = strangers_to(cluster, member);
    AUTO_FREE char *names = lines_join(&strangers, " or ");
    if (strangers.count)
        lines_add(&verdict->evidence, "%s has no connection with %s", member->name, names);
}

static void cut_off(const Case *c, const EtcdMember *led, Verdict *verdict) {
    const EtcdCluster *cluster = c->evidence->service->etcd;
    const EtcdMember *member = case_member(c);
    const char *leader = name_of(cluster, led->leader);
    /* The leader that `led` still trusts may be dead, so only `led` is known to run. Either end
     * counts, since in etcd 3.5 a follower may take its dead streams for live. */
    bool apart = is_stranger(member, led) || is_stranger(led, member);
    verdict_set(verdict, CAUSE_ETCD_NO_LEADER, PROVEN, "etcd member %s has no leader%s",
                member->name,
                apart ? ": it is cut off from its peers" : ", although others have one");
    text_set(&verdict->subject, "etcd member %s", member->name);
    lines_add(&verdict->evidence, "%s has a leader%s%s", led->name, leader ? ", " : "",
              leader ? leader : "");
    state_links(cluster, member, verdict);
    state_links(cluster, led, verdict);
    if (apart)
        lines_add(&verdict->evidence, "both ends run and answer, so what fails is the way between "
                                      "their peer ports: the network, or the peers' TLS");
    FOREACH (other, &cluster->members)
        if (is_out(other))
            state_absence(other, verdict);
    lines_add(&verdict->next, "probe the peer paths from the member's side: run whyconn on %s",
              member->name);
    if (port_fails(&member->peer)) {
        verdict->blames = SERVICE_ETCD_PEER;
        verdict->blamed_address = member->peer.address;
    }
}

static void leaderless(const Case *c, Verdict *verdict) {
    const EtcdCluster *cluster = c->evidence->service->etcd;
    const EtcdMember *member = case_member(c);
    unsigned all = voters(cluster), needed = all / 2 + 1, company = company_of(cluster, member);
    /* Those that were not heard may be alive, and have a leader among themselves. */
    unsigned lost = 0;
    FOREACH (other, &cluster->members)
        lost += !other->learner && (other->heard || other->peer.reach == REACH_REFUSED ||
                                    other->peer.reach == REACH_STALLED);
    if (cluster->listed && company < needed)
        verdict_set(verdict, CAUSE_ETCD_NO_LEADER, PROVEN,
                    "etcd %s: %s reaches %u of %u members, itself included, and needs %u",
                    all - lost < needed ? "has lost its quorum" : "has no quorum here",
                    member->name, company, all, needed);
    else
        verdict_set(verdict, CAUSE_ETCD_NO_LEADER, PROVEN, "etcd member %s has no leader",
                    member->name);
    concern_cluster(c, verdict);
    state_links(cluster, member, verdict);
    FOREACH (other, &cluster->members) {
        if (other != member && other->heard)
            lines_add(&verdict->evidence, "%s has no leader either", other->name);
        if (other != member && (is_out(other) || !other->heard))
            state_absence(other, verdict);
    }
    if (cluster->listed && company < needed)
        lines_add(&verdict->next, "bring back the missing members, or the peer paths to them; "
                                  "restore from a snapshot only if they are gone for good");
    else
        lines_add(&verdict->next, "an election may be under way; see whether it lasts: "
                                  "whyconn --watch");
}

static bool no_leader(const Case *c, Verdict *verdict) {
    const EtcdMember *member = case_member(c);
    if (speaks_for_member(c) && !member->has_leader) {
        const EtcdMember *led = led_member(c->evidence->service->etcd, member);
        if (led)
            cut_off(c, led, verdict);
        else
            leaderless(c, verdict);
        return true;
    }
    /* etcd gives a reason from 3.5 on. */
    if (!says(c, "RAFT NO LEADER"))
        return false;
    verdict_set(verdict, CAUSE_ETCD_NO_LEADER, PROVEN, "etcd at %s has no leader", c->peer.text);
    lines_add(&verdict->evidence, "its /health says RAFT NO LEADER");
    if (member && member->has_leader)
        lines_add(&verdict->evidence, "a moment later it had one, so an election was under way");
    lines_add(&verdict->next, "see whether it lasts or comes back: whyconn --watch");
    return true;
}

static Lines alarms_of(const Case *c) {
    static const char *const names[] = {"NOSPACE", "CORRUPT"};
    Lines alarms = {};
    if (c->path->service == SERVICE_ETCD && case_member(c))
        lines_merge(&alarms, &case_member(c)->alarms);
    FOREACH_STATIC (name, names)
        if (says(c, "\"ALARM ") && says(c, *name))
            lines_add_once(&alarms, "%s", *name);
    return alarms;
}

static bool alarm_raised(const Case *c, Verdict *verdict) {
    AUTO_CLEAR(lines_clear) Lines alarms = alarms_of(c);
    if (!alarms.count)
        return false;
    const EtcdMember *member = case_member(c), *raiser = nullptr;
    if (member) {
        raiser = etcd_member(&c->evidence->service->etcd->members, member->alarmed);
        concern_cluster(c, verdict);
    }
    AUTO_FREE char *names = lines_join(&alarms, " and ");
    verdict_set(verdict, CAUSE_ETCD_ALARM, PROVEN, "etcd refuses writes: %s%s has raised alarm %s",
                raiser ? "member " : "a member", raiser ? raiser->name : "", names);
    lines_add(&verdict->ruled_out, "the network: etcd itself reports the alarm");
    if (raiser && raiser != member)
        state_database(raiser, verdict);
    if (lines_contain(&alarms, "NOSPACE")) {
        advise_on_space(verdict);
        lines_add(&verdict->next, "then lift the alarm: etcdctl alarm disarm");
    }
    if (lines_contain(&alarms, "CORRUPT"))
        lines_add(&verdict->next, "find the member whose data differs, and replace it: "
                                  "etcdctl endpoint hashkv --cluster");
    return true;
}

/* /health makes a read that the leader must confirm, and gives up after some seconds. */
static bool read_timed_out(const Case *c, Verdict *verdict) {
    const EtcdMember *member = case_member(c);
    if (c->attempt->http.status != 503 || !speaks_for_member(c) || !member->recent.fsync.stalls ||
        !rule_etcd_disk(c, verdict))
        return false;
    verdict->status = STATUS_FAILED;
    lines_add(&verdict->evidence, "%s has a leader, yet its /health fails after %s", member->name,
              duration_text(c->attempt->times[STAGE_HEALTH]).text);
    return true;
}

bool rule_etcd(const Case *c, Verdict *verdict) {
    return no_leader(c, verdict) || alarm_raised(c, verdict) || read_timed_out(c, verdict);
}

static void state_role(const EtcdCluster *cluster, const EtcdMember *member, Verdict *verdict) {
    const char *leader = name_of(cluster, member->leader);
    AUTO_CLEAR(buffer_clear) Buffer line = {};
    buffer_format(&line, "etcd member %s%s ", member->name, member->learner ? ", a learner," : "");
    if (member->leader == member->id)
        buffer_format(&line, "leads");
    else if (leader)
        buffer_format(&line, "follows %s", leader);
    else
        buffer_format(&line, "has %s leader", member->has_leader ? "a" : "no");
    if (member->term)
        buffer_format(&line, " in raft term %" PRIu64, member->term);
    lines_add(&verdict->evidence, "%s", line.data);
}

static void state_others(const EtcdCluster *cluster, const EtcdMember *member, Verdict *verdict) {
    const EtcdMember *led = led_member(cluster, member);
    if (!led)
        return;
    const char *leader = name_of(cluster, led->leader);
    if (led->leader == member->id)
        lines_add(&verdict->evidence, "%s takes %s for its leader", led->name, member->name);
    else if (leader)
        lines_add(&verdict->evidence, "the cluster goes on under leader %s", leader);
    if (is_stranger(led, member))
        lines_add(&verdict->evidence, "%s has no connection with %s either", led->name,
                  member->name);
}

/* The rules that gave the verdict know an address, and not whose it is. */
static void name_member(const Case *c, Verdict *verdict) {
    const EtcdCluster *cluster = c->evidence->service->etcd;
    const EtcdMember *member = case_member(c);
    Reach reach = member->peer.reach;
    /* One that has a subject is about more than this member, such as a host's firewall. */
    if (!verdict->subject) {
        text_set(&verdict->summary, "etcd member %s: %s", member->name, verdict->summary);
        if (reach == member->client.reach && (reach == REACH_STALLED || reach == REACH_REFUSED)) {
            text_set(&verdict->subject, "etcd member %s", member->name);
            lines_add(&verdict->evidence, "its client port and its peer port fail alike");
        }
    } else {
        lines_add(&verdict->evidence, "%s is etcd member %s", c->peer.text, member->name);
    }
    if (verdict->status != STATUS_FAILED)
        return;
    state_others(cluster, member, verdict);
    if (member->heard && !speaks_for_member(c))
        state_role(cluster, member, verdict);
    if (member->client.reach == REACH_STALLED && reach == REACH_WORKS &&
        !led_member(cluster, member))
        lines_add(&verdict->evidence, "its peer port answers; after a start, etcd serves no "
                                      "client until it has found a quorum");
}

/* The member's read fails because the leader that it still trusts is gone. */
static void follow_leader(const Case *c, Verdict *verdict) {
    const EtcdMember *leader =
        etcd_member(&c->evidence->service->etcd->members, case_member(c)->leader);
    if (verdict->cause != CAUSE_HTTP_ERROR || !leader || !port_fails(&leader->peer))
        return;
    state_absence(leader, verdict);
    verdict->blames = SERVICE_ETCD_PEER;
    verdict->blamed_address = leader->peer.address;
}

static bool names_its_member(Cause cause) {
    return cause_info(cause)->group == GROUP_CONTROL_PLANE && cause != CAUSE_SERVER_SLOW;
}

void remark_etcd(const Case *c, Verdict *verdict) {
    const EtcdMember *member = case_member(c);
    if (verdict->cause && !names_its_member(verdict->cause))
        name_member(c, verdict);
    if (!speaks_for_member(c)) {
        if (!member->heard && member->client.reach == REACH_UNTRIED && !verdict->cause)
            lines_merge(&verdict->unchecked, &member->unchecked);
        return;
    }
    state_role(c->evidence->service->etcd, member, verdict);
    if (verdict->cause != CAUSE_ETCD_NO_LEADER && verdict->cause != CAUSE_ETCD_LEADER_UNSTABLE) {
        state_database(member, verdict);
        state_disk(member, &member->recent, verdict);
    }
    follow_leader(c, verdict);
    lines_merge(&verdict->unchecked, &member->unchecked);
}
