#include "matrix/watch/sample.h"

static usec_t time_taken(const Attempt *attempt) {
    usec_t total = 0;
    for (Stage stage = STAGE_TCP; stage < STAGE_COUNT; stage++)
        total += attempt->times[stage];
    return total;
}

Sample sample_take(const Evidence *evidence, const Row *row) {
    Sample sample = {.peer = evidence->peer};
    bool lossy = row->verdict.cause == CAUSE_PACKET_LOSS;
    FOREACH (attempt, &evidence->attempts) {
        if (attempt_failed(attempt)) {
            if (!sample.failed || sample.form.ending == ENDING_TIMEOUT)
                sample.form = (Form){attempt->stage, attempt->ending};
            sample.failed = true;
            sample.connections++;
            sample.lost++;
        } else if (attempt_works(attempt)) {
            usec_t time = evidence->dns.time + time_taken(attempt);
            sample.time = sample.time && sample.time < time ? sample.time : time;
            sample.connections++;
            sample.lost += attempt->tcp.syn_retransmits || (lossy && attempt->tcp.retransmits);
        }
    }
    /* A name may not resolve, and a server may answer well that it is ill. */
    if (!sample.failed && row->verdict.status >= STATUS_DEGRADED &&
        (!sample.connections || row->verdict.status == STATUS_FAILED)) {
        sample.failed = true;
        sample.form = (Form){row->verdict.stage, ENDING_DONE};
        sample.lost = sample.connections = sample.connections ? sample.connections : 1;
    }
    return sample;
}
