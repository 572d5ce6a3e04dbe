/* Any bytes as each answer of etcd, and as two samples of its metrics in a watch. */
#include "matrix/health/history.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void review(HealthHistory *history, const char *bytes, size_t size, usec_t now) {
    EtcdSample sample = {.taken = now};
    MetricsReader reader = {etcd_sample_take, &sample};
    metrics_reader_feed(&reader, bytes, size / 3);
    metrics_reader_feed(&reader, bytes + size / 3, size - size / 3);
    EtcdMember member = {.id = 1};
    health_review(history, &member, &sample, now);
    if (member.recent.fsync.p99 < 0 || member.recent.commit.p99 < 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_CLEAR(buffer_clear) Buffer body = {};
    buffer_add(&body, data, size);
    EtcdStatus status = etcd_status_parse(&body);
    etcd_status_clear(&status);
    EtcdMembers members = etcd_members_parse(&body);
    etcd_members_clear(&members);

    review(nullptr, body.data, size, SECOND);
    AUTO(health_history_free) HealthHistory *history = health_history_new();
    review(history, body.data, size / 2, SECOND);
    review(history, body.data + size / 2, size - size / 2, 2 * SECOND);
    return 0;
}
