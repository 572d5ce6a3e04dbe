#include "matrix/logs/roots.h"

/* Longer than a restart's back-off or a request's deadline. */
constexpr usec_t SLACK = 2 * MINUTE;

static bool same_program(const Group *a, const Group *b) {
    return text_equal(a->program, b->program) && text_equal(a->host, b->host);
}

static bool always(const Group *root, const Group *consequence) {
    return true;
}

static bool to_control_plane(const Group *root, const Group *consequence) {
    return consequence->service == SERVICE_APISERVER || consequence->service == SERVICE_ETCD;
}

static bool to_static_pod(const Group *root, const Group *consequence) {
    return to_control_plane(root, consequence) && text_equal(root->host, consequence->host);
}

static bool own_control_plane(const Group *root, const Group *consequence) {
    return same_program(root, consequence) && (!root->peer || to_control_plane(nullptr, root));
}

static bool own_peer(const Group *root, const Group *consequence) {
    return same_program(root, consequence) && root->service == SERVICE_ETCD_PEER;
}

/* A range of symptoms, in the order of their table. */
typedef struct Symptoms {
    Symptom first, last;
} Symptoms;

#define ONLY(name) {SYMPTOM_##name, SYMPTOM_##name}
#define ETCD_STALLS {SYMPTOM_ETCD_SLOW_SYNC, SYMPTOM_ETCD_TIMEOUT}
#define CLIENT_ERRORS {SYMPTOM_PROXY_FAILED, SYMPTOM_SERVER_TIMEOUT}

static const struct Link {
    Symptoms roots, consequences;
    bool (*holds)(const Group *root, const Group *consequence);
} links[] = {
    {ONLY(KUBELET_EXITED), {SYMPTOM_NOT_LISTENING, SYMPTOM_REFUSED}, to_static_pod},
    {ONLY(ETCD_SLOW_SYNC), {SYMPTOM_ETCD_ELECTIONS, SYMPTOM_ETCD_TIMEOUT}, always},
    {{SYMPTOM_ETCD_NO_LEADER, SYMPTOM_ETCD_ELECTION}, ONLY(ETCD_TIMEOUT), always},
    {ETCD_STALLS, ONLY(DEADLINE), to_control_plane},
    {ETCD_STALLS, ONLY(SERVER_TIMEOUT), always},
    {{SYMPTOM_ETCD_ALARM, SYMPTOM_ETCD_TIMEOUT}, ONLY(LEASE_LOST), always},
    {CLIENT_ERRORS, {SYMPTOM_LEASE_LOST, SYMPTOM_GAVE_UP}, own_control_plane},
    {CLIENT_ERRORS, ONLY(ETCD_PEER_LOST), own_peer},
};

static bool among(const Group *group, Symptoms symptoms) {
    Symptom symptom = group_symptom(group);
    return symptom >= symptoms.first && symptom <= symptoms.last;
}

static bool well_after(const Sighting *a, const Sighting *b) {
    usec_t distance;
    return stamp_distance(&b->stamp, &a->stamp, &distance) ? distance > SLACK : a->order > b->order;
}

/* One bad minute does not explain a day of errors. */
static bool covers(const Group *root, const Group *consequence) {
    bool timed = root->first.stamp.kind && consequence->first.stamp.kind;
    return timed && !well_after(&root->first, &consequence->first) &&
           !well_after(&consequence->last, &root->last);
}

const Group *group_explained_by(const Digest *digest, const Group *group) {
    const Group *best = nullptr;
    FOREACH_STATIC (link, links) {
        if (!among(group, link->consequences) || group->overflow)
            continue;
        FOREACH (each, &digest->groups) {
            const Group *root = *each;
            if (among(root, link->roots) && !root->overflow && link->holds(root, group) &&
                covers(root, group) && (!best || group_symptom(root) < group_symptom(best)))
                best = root;
        }
    }
    return best;
}

bool group_outlasted(const Digest *digest, const Group *group) {
    FOREACH (other, &digest->groups)
        if (same_program(group, *other) && well_after(&(*other)->last, &group->last))
            return true;
    return false;
}
