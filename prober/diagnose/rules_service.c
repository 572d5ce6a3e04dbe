/* From the control plane's own answers. */
#include "prober/diagnose/rules_service.h"

bool rule_service(const Case *c, Verdict *verdict) {
    if (c->attempt->ending != ENDING_DONE)
        return false;
    return rule_apiserver(c, verdict) || rule_etcd(c, verdict);
}

bool rule_service_degraded(const Case *c, Verdict *verdict) {
    return attempt_works(c->attempt) && speaks_for_member(c) &&
           (rule_etcd_elections(c, verdict) || rule_etcd_disk(c, verdict) ||
            rule_etcd_quota(c, verdict));
}

void remark_service(const Case *c, Verdict *verdict) {
    if (!c->evidence->service)
        return;
    lines_merge(&verdict->unchecked, &c->evidence->service->unchecked);
    if (case_member(c))
        remark_etcd(c, verdict);
    else if (c->path->service == SERVICE_APISERVER)
        remark_apiserver(c, verdict);
}

void concern_cluster(const Case *c, Verdict *verdict) {
    text_set(&verdict->subject, "the etcd cluster of %s",
             c->evidence->service->etcd->members.items[0].name);
}
