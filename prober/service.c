#include "prober/service.h"

void etcd_members_clear(EtcdMembers *members) {
    FOREACH (member, members) {
        free(member->name);
        free(member->version);
        lines_clear(&member->client_urls);
        lines_clear(&member->peer_urls);
        lines_clear(&member->unchecked);
        lines_clear(&member->alarms);
        ARRAY_CLEAR(&member->connected);
    }
    ARRAY_CLEAR(members);
}

void etcd_cluster_unref(EtcdCluster *cluster) {
    if (!cluster || --cluster->references)
        return;
    etcd_members_clear(&cluster->members);
    free(cluster);
}

void api_load_clear(ApiLoad *load) {
    lines_clear(&load->numerous);
    lines_clear(&load->unchecked);
    *load = (ApiLoad){};
}

void api_load_merge(ApiLoad *to, const ApiLoad *from) {
    if (!to->pods_known) {
        to->pods_known = from->pods_known;
        to->pods = from->pods;
        to->failed_pods = from->failed_pods;
        to->more_failed = from->more_failed;
    }
    if (!to->metrics_known) {
        to->metrics_known = from->metrics_known;
        to->rejected = from->rejected;
        to->queued = from->queued;
        lines_merge(&to->numerous, &from->numerous);
    }
    lines_merge(&to->unchecked, &from->unchecked);
}

void service_facts_free(ServiceFacts *facts) {
    etcd_cluster_unref(facts->etcd);
    lines_clear(&facts->unchecked);
    api_load_clear(&facts->load);
    free(facts);
}

EtcdMember *etcd_member(const EtcdMembers *members, uint64_t id) {
    FOREACH (member, members)
        if (member->id == id)
            return member;
    return nullptr;
}

bool member_connected(const EtcdMember *member, uint64_t peer) {
    FOREACH (id, &member->connected)
        if (*id == peer)
            return true;
    return false;
}

static Reach reach_of(const Attempt *attempt) {
    if (!attempt_failed(attempt))
        return attempt_works(attempt) ? REACH_WORKS : REACH_UNTRIED;
    if (attempt->http.status >= 500)
        return REACH_UNHEALTHY;
    if (attempt->stage == STAGE_TCP && attempt->ending == ENDING_RESET)
        return REACH_REFUSED;
    if (attempt->ending == ENDING_ICMP)
        return REACH_SILENT;
    if (attempt->ending != ENDING_TIMEOUT)
        return REACH_OTHER;
    return attempt_connected(attempt) && !attempt->tcp.unacknowledged ? REACH_STALLED
                                                                      : REACH_SILENT;
}

Port port_of(const Evidence *evidence) {
    Port port = {.address = evidence->peer};
    FOREACH (attempt, &evidence->attempts) {
        Reach reach = reach_of(attempt);
        if (reach != REACH_UNTRIED && !port_fails(&port))
            port.reach = reach;
        bool resent = attempt->tcp.syn_retransmits || attempt->tcp.retransmits;
        bool slow = attempt->times[STAGE_TLS] > SECOND || attempt->times[STAGE_HEALTH] > SECOND;
        port.late = port.late || (reach == REACH_WORKS && slow && !resent);
        port.lossy =
            port.lossy || reach == REACH_SILENT || attempt->tcp.syn_retransmits || (slow && resent);
    }
    return port;
}
