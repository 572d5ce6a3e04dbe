/* Any bytes as a log: read, explained and planned. Nothing is probed. */
#include "matrix/logs/explain.h"
#include "matrix/logs/targets.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int fd = memfd_create("log", MFD_CLOEXEC);
    if (pwrite(fd, data, size, 0) != (ssize_t)size)
        abort();
    AUTO_CLEAR(digest_clear) Digest digest = {};
    if (digest_read(&digest, fd, "log", nullptr) < 0)
        return 0;

    AUTO_CLEAR(report_clear) Report report = digest_report(&digest);
    if (report.rows.count != digest.groups.count)
        abort();
    FOREACH (row, &report.rows)
        if (row->verdict.confidence == PROVEN || !row->verdict.summary)
            abort();

    AUTO_CLEAR(plan_clear) Plan plan = {};
    AUTO(targets_free) Targets *targets = nullptr;
    const TargetOptions options = {.second_hand = true};
    if (targets_open(&options, &plan, &targets, nullptr) < 0)
        abort();
    digest_plan(&digest, targets, &plan);
    return 0;
}
