#include "matrix/health/answers.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>

enum {
    MOST_URLS = 8,
    MOST_ALARMS = 8,
    NAME_LIMIT = 253,
};

static uint64_t microseconds(double seconds) {
    /* Far beyond any real sum, and small enough to add up. */
    return seconds < 1e11 ? (uint64_t)(seconds * SECOND) : 0;
}

static void take_disk(uint64_t *buckets, const char *suffix, const Metric *metric) {
    if (text_equal(suffix, "_sum"))
        buckets[DISK_BUCKETS] = microseconds(metric->value);
    if (!text_equal(suffix, "_bucket"))
        return;
    double end = strtod(metric_label(metric, "le").text, nullptr);
    for (unsigned i = 0; i < DISK_BUCKETS; i++)
        if (i == DISK_BUCKETS - 1 ? isinf(end) : fabs(end * 1000 - (1U << i)) < 0.01)
            buckets[i] = (uint64_t)metric->value;
}

static uint64_t id_in(const Metric *metric, const char *label) {
    return strtoull(metric_label(metric, label).text, nullptr, 16);
}

static void take_network(EtcdSample *sample, const char *name, const Metric *metric) {
    uint64_t value = (uint64_t)metric->value, *counts = sample->ledger.counts;
    if (text_equal(name, "active_peers") && value && sample->connected_count < MOST_MEMBERS)
        sample->connected[sample->connected_count++] = id_in(metric, "Remote");
    else if (text_equal(name, "disconnected_peers_total"))
        counts[COUNTER_DISCONNECTS] += value;
    else if (text_equal(name, "peer_round_trip_time_seconds_count"))
        counts[COUNTER_ROUND_TRIPS] += value;
    else if (text_equal(name, "peer_round_trip_time_seconds_sum"))
        counts[COUNTER_ROUND_TRIP_SUM] += microseconds(metric->value);
}

static void take_server(EtcdSample *sample, const char *name, const Metric *metric) {
    uint64_t value = (uint64_t)metric->value;
    if (text_equal(name, "id"))
        sample->id = id_in(metric, "server_id");
    else if (text_equal(name, "has_leader"))
        sample->has_leader = value;
    else if (text_equal(name, "is_leader"))
        sample->is_leader = value;
    else if (text_equal(name, "quota_backend_bytes"))
        sample->quota = value;
    else if (text_equal(name, "leader_changes_seen_total"))
        sample->ledger.counts[COUNTER_LEADER_CHANGES] = value - (value > 0);
}

void etcd_sample_take(void *user, const Metric *metric) {
    EtcdSample *sample = user;
    const char *name = metric->name, *rest;
    if ((rest = text_after(name, "etcd_disk_wal_fsync_duration_seconds")))
        take_disk(sample->ledger.counts + COUNTER_FSYNC, rest, metric);
    else if ((rest = text_after(name, "etcd_disk_backend_commit_duration_seconds")))
        take_disk(sample->ledger.counts + COUNTER_COMMIT, rest, metric);
    else if ((rest = text_after(name, "etcd_network_")))
        take_network(sample, rest, metric);
    else if ((rest = text_after(name, "etcd_server_")))
        take_server(sample, rest, metric);
    else if (text_equal(name, "etcd_mvcc_db_total_size_in_bytes"))
        sample->database = (uint64_t)metric->value;
    else if (text_equal(name, "etcd_mvcc_db_total_size_in_use_in_bytes"))
        sample->in_use = (uint64_t)metric->value;
    else if (text_equal(name, "process_start_time_seconds"))
        sample->started = (usec_t)microseconds(metric->value);
}

/* etcd writes 64-bit numbers as strings, and leaves zeros out. */
static uint64_t number_in(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    uint64_t number;
    return text && text_to_unsigned(text, UINT64_MAX, &number) == 0 ? number : 0;
}

static char *name_in(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    return text && *text ? xstrndup(text, strnlen(text, NAME_LIMIT)) : nullptr;
}

/* "memberID:8211 alarm:NOSPACE " */
static void take_alarm(EtcdStatus *status, const char *error) {
    const char *alarm = error ? strstr(error, "alarm:") : nullptr;
    if (!alarm || status->alarms.count >= MOST_ALARMS)
        return;
    alarm += strlen("alarm:");
    const char *id = text_after(error, "memberID:");
    if (id && !status->alarms.count)
        status->alarmed = strtoull(id, nullptr, 10);
    size_t size = strcspn(alarm, " ");
    lines_add_once(&status->alarms, "%.*s", (int)(size < NAME_LIMIT ? size : NAME_LIMIT), alarm);
}

EtcdStatus etcd_status_parse(const Buffer *body) {
    json_auto_t *json = json_loadb(body->data, body->size, 0, nullptr);
    EtcdStatus status = {.id = number_in(json_object_get(json, "header"), "member_id")};
    if (!status.id)
        return status;
    status.leader = number_in(json, "leader");
    status.term = number_in(json, "raftTerm");
    status.database = number_in(json, "dbSize");
    status.in_use = number_in(json, "dbSizeInUse");
    status.quota = number_in(json, "dbSizeQuota");
    status.version = name_in(json, "version");
    size_t i;
    json_t *error;
    json_array_foreach (json_object_get(json, "errors"), i, error) {
        take_alarm(&status, json_string_value(error));
    }
    return status;
}

void etcd_status_clear(EtcdStatus *status) {
    free(status->version);
    lines_clear(&status->alarms);
    *status = (EtcdStatus){};
}

/* The peer port writes IDs as numbers, and half of them are too large for Jansson. */
static json_t *load_with_quoted_ids(const char *text) {
    static const char key[] = "\"id\":";
    AUTO_CLEAR(buffer_clear) Buffer quoted = {};
    for (const char *found; (found = strstr(text, key));) {
        const char *digits = found + strlen(key);
        digits += strspn(digits, " ");
        size_t size = strspn(digits, "0123456789");
        buffer_add(&quoted, text, (size_t)(found - text));
        buffer_format(&quoted, "\"ID\":\"%.*s\"", (int)size, digits);
        text = digits + size;
    }
    buffer_add(&quoted, text, strlen(text));
    return json_loadb(quoted.data, quoted.size, 0, nullptr);
}

static Lines urls_in(const json_t *member, const char *name) {
    Lines urls = {};
    size_t i;
    json_t *url;
    json_array_foreach (json_object_get(member, name), i, url) {
        if (json_is_string(url) && urls.count < MOST_URLS)
            lines_add(&urls, "%s", json_string_value(url));
    }
    return urls;
}

EtcdMember *etcd_members_add(EtcdMembers *members, uint64_t id) {
    EtcdMember *member = ARRAY_ADD(members);
    *member = (EtcdMember){.id = id, .name = text_format("%" PRIx64, id)};
    return member;
}

EtcdMembers etcd_members_parse(const Buffer *body) {
    json_auto_t *json = load_with_quoted_ids(body->data);
    json_t *list = json_is_array(json) ? json : json_object_get(json, "members"), *entry;
    EtcdMembers members = {};
    size_t i;
    /* A part of the list would give a wrong quorum. */
    if (json_array_size(list) > MOST_MEMBERS)
        return members;
    json_array_foreach (list, i, entry) {
        uint64_t id = number_in(entry, "ID");
        if (!id || etcd_member(&members, id))
            continue;
        EtcdMember *member = etcd_members_add(&members, id);
        AUTO_FREE char *name = name_in(entry, "name");
        if (name)
            text_set(&member->name, "%s", name);
        member->learner = json_is_true(json_object_get(entry, "isLearner"));
        member->client_urls = urls_in(entry, "clientURLs");
        member->peer_urls = urls_in(entry, "peerURLs");
    }
    return members;
}
