/* Puts the members' answers together into clusters, and gives each path to etcd its member. */
#include "matrix/health/state.h"

typedef ARRAY(EtcdCluster *) Clusters;

typedef struct Seat {
    EtcdCluster *cluster; /* null if there is no such member */
    EtcdMember *member;
} Seat;

static Seat seat_of(const Clusters *clusters, uint64_t id) {
    FOREACH (cluster, clusters) {
        EtcdMember *member = etcd_member(&(*cluster)->members, id);
        if (member)
            return (Seat){*cluster, member};
    }
    return (Seat){};
}

/* Takes over the list, unless it is another view of a cluster that is known. */
static void adopt(Clusters *clusters, EtcdMembers *members, bool listed) {
    FOREACH (member, members)
        if (seat_of(clusters, member->id).cluster)
            return;
    if (!members->count)
        return;
    EtcdCluster *cluster = ARRAY_PUSH(clusters, NEW(EtcdCluster));
    *cluster = (EtcdCluster){.references = 1, .listed = listed, .members = *members};
    *members = (EtcdMembers){};
}

static Clusters clusters_of(Health *health) {
    Clusters clusters = {};
    /* The list of a member that is cut off may be old. */
    FOREACH (sounding, &health->soundings)
        if ((*sounding)->status.leader)
            adopt(&clusters, &(*sounding)->members, true);
    FOREACH (sounding, &health->soundings)
        adopt(&clusters, &(*sounding)->members, true);
    FOREACH (peer, &health->peers)
        adopt(&clusters, &(*peer)->members, true);
    FOREACH (sounding, &health->soundings) {
        AUTO_CLEAR(etcd_members_clear) EtcdMembers alone = {};
        if (sounding_member(*sounding))
            etcd_members_add(&alone, sounding_member(*sounding));
        adopt(&clusters, &alone, false);
    }
    return clusters;
}

/* Null unless it is whole and, behind a balancer, from the member that gave the status. */
static const EtcdSample *sample_of(const Sounding *sounding) {
    const EtcdSample *sample = &sounding->sample;
    return sample->id && sample->taken && sample->id == sounding_member(sounding) ? sample
                                                                                  : nullptr;
}

static void hear_sample(EtcdMember *member, const EtcdSample *sample) {
    member->heard = member->links_known = true;
    member->has_leader = sample->has_leader;
    member->leader = sample->is_leader ? member->id : 0;
    member->database = sample->database;
    member->in_use = sample->in_use;
    member->quota = sample->quota;
    for (size_t i = 0; i < sample->connected_count; i++)
        ARRAY_PUSH(&member->connected, sample->connected[i]);
}

static void hear_status(EtcdMember *member, EtcdStatus *status) {
    member->heard = true;
    member->has_leader = status->leader;
    member->leader = status->leader;
    member->term = status->term;
    member->version = TAKE(status->version);
    member->database = status->database;
    member->in_use = status->in_use;
    member->quota = member->quota ? member->quota : status->quota;
    member->alarmed = status->alarmed;
    lines_merge(&member->alarms, &status->alarms);
}

/* Returns its sample, or null. */
static const EtcdSample *hear(const Health *health, EtcdMember *member) {
    FOREACH (each, &health->soundings) {
        Sounding *sounding = *each;
        if (sounding_member(sounding) != member->id)
            continue;
        const EtcdSample *sample = sample_of(sounding);
        lines_merge(&member->unchecked, &sounding->unchecked);
        sounding->sample.term = sounding->status.term;
        if (sample)
            hear_sample(member, sample);
        if (sounding->status.id)
            hear_status(member, &sounding->status);
        if (member->heard)
            return sample;
    }
    return nullptr;
}

static const Sounding *sounding_of(const Health *health, const Probe *probe) {
    FOREACH (sounding, &health->soundings)
        if (probe->path->service == SERVICE_ETCD && !(*sounding)->expected &&
            text_equal((*sounding)->url.host, probe->path->url.host) &&
            (*sounding)->url.port == probe->path->url.port &&
            address_equal(&(*sounding)->way.address, &probe->evidence->peer))
            return *sounding;
    return nullptr;
}

static Seat seat_by_url(const Clusters *clusters, const Path *path, const Node *node) {
    FOREACH (cluster, clusters)
        FOREACH (member, &(*cluster)->members)
            if (path_leads_to(path, member, node))
                return (Seat){*cluster, member};
    return (Seat){};
}

static void attach(const Health *health, const Clusters *clusters, const Probe *probe) {
    const Sounding *sounding = sounding_of(health, probe);
    Seat seat = seat_of(clusters, sounding ? sounding_member(sounding) : 0);
    if (!seat.member)
        seat = seat_by_url(clusters, probe->path, &health->plan->node);
    if (probe->evidence->service || (!sounding && !seat.member))
        return;
    ServiceFacts *facts = facts_of(probe->evidence);
    if (sounding)
        lines_merge(&facts->unchecked, &sounding->unchecked);
    if (!seat.member)
        return;
    facts->etcd = seat.cluster;
    facts->etcd->references++;
    facts->member = seat.member;
    /* One address that answers shows that the member's program runs and can be reached. */
    Port *port = probe->path->service == SERVICE_ETCD ? &seat.member->client : &seat.member->peer;
    Port seen = port_of(probe->evidence);
    if (!port->reach || (seen.reach && seen.reach < port->reach))
        *port = seen;
}

void etcd_attach(Health *health, const Probes *probes) {
    Clusters clusters = clusters_of(health);
    FOREACH (probe, probes)
        attach(health, &clusters, probe);
    usec_t now = clock_monotonic();
    FOREACH (cluster, &clusters) {
        FOREACH (member, &(*cluster)->members)
            health_review(health->history, member, hear(health, member), now);
        etcd_cluster_unref(*cluster);
    }
    ARRAY_CLEAR(&clusters);
}
