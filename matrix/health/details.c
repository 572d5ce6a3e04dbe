/* An etcd member's figures in the report's JSON. What is not known is left out. */
#include "matrix/health/health.h"
#include "matrix/report/render.h"
#include "prober/service.h"

#include <inttypes.h>

static void set_count(json_t *object, const char *name, uint64_t count) {
    if (count && count <= INT64_MAX)
        json_object_set_new(object, name, json_integer((json_int_t)count));
}

static void set_time(json_t *object, const char *name, usec_t time) {
    if (time)
        json_object_set_new(object, name, milliseconds_json(time));
}

static void set_figures(json_t *object, const Period *period) {
    json_object_set_new(object, "since_start", json_boolean(period->since_start));
    set_time(object, "period_ms", period->length);
    set_time(object, "fsync_p99_ms", period->fsync.p99);
    set_time(object, "commit_p99_ms", period->commit.p99);
    set_time(object, "peer_round_trip_ms", period->round_trip);
}

static void set_state(json_t *object, const EtcdCluster *cluster, const EtcdMember *member) {
    const EtcdMember *leader = etcd_member(&cluster->members, member->leader);
    json_object_set_new(object, "has_leader", json_boolean(member->has_leader));
    if (leader)
        json_object_set_new(object, "leader", text_json(leader->name));
    if (member->version)
        json_object_set_new(object, "version", text_json(member->version));
    if (member->term)
        json_object_set_new(object, "alarms", lines_json(&member->alarms));
    set_count(object, "term", member->term);
    set_count(object, "database_bytes", member->database);
    set_count(object, "in_use_bytes", member->in_use);
    set_count(object, "quota_bytes", member->quota);
    if (member->recent.known)
        set_figures(object, &member->recent);
}

json_t *health_details(const Evidence *evidence) {
    const EtcdMember *member = evidence->service ? evidence->service->member : nullptr;
    if (!member)
        return nullptr;
    json_t *object = json_pack("{s:o,s:o,s:b}", "name", text_json(member->name), "id",
                               json_sprintf("%" PRIx64, member->id), "learner", member->learner);
    if (member->heard)
        set_state(object, evidence->service->etcd, member);
    return json_pack("{s:o}", "etcd", object);
}
