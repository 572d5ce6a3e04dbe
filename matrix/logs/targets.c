#include "matrix/logs/targets.h"

#include <inttypes.h>

/* Clouds serve their metadata, credentials included, on such addresses. */
static bool may_be_metadata(const Url *url) {
    static const struct {
        const char *prefix;
        unsigned bits;
    } ranges[] = {{"169.254.0.0", 16}, {"fd00:ec2::", 32}, {"fe80::", 10}, {"100.100.100.200", 32}};
    Address address, prefix;
    if (!url_literal(url, &address))
        return text_equal(url->host, "metadata") || text_after(url->host, "metadata.") ||
               text_after(url->host, "instance-data");
    FOREACH_STATIC (range, ranges)
        if (address_parse(range->prefix, 0, &prefix) == 0 &&
            address_in_prefix(&address, &prefix, range->bits))
            return true;
    return false;
}

/* Returns why the group's peer cannot be probed, or else null. */
static const char *target_of(const Group *group, Url *url) {
    static const char *const health_paths[] = {
        [SERVICE_APISERVER] = "/readyz",
        [SERVICE_ETCD] = "/health",
        [SERVICE_ETCD_PEER] = "/version",
        [SERVICE_KUBELET] = "/healthz",
    };
    if (*group->peer == '/' || group->symptom == SYMPTOM_DATAGRAM_FAILED)
        return "it is not a TCP endpoint";
    /* A bare connect would make a TLS server log the very error that whyconn explains. */
    bool secure = !group->plain_http && group->symptom != SYMPTOM_PROXY_FAILED &&
                  (group->requested || group->service);
    Scheme scheme = !secure ? SCHEME_TCP : group->service ? SCHEME_HTTPS : SCHEME_TLS;
    /* Only a URL implies a port. */
    bool implied =
        text_equal(group->peer, group->requested) && !peer_port(span_of(group->peer)).size;
    AUTO_FREE char *peer = text_format("%s%s", group->peer,
                                       !implied            ? ""
                                       : group->plain_http ? ":80"
                                                           : ":443");
    if (!peer_port(span_of(peer)).size)
        return "the log gives no port";
    if (peer_url(peer, scheme, url) < 0 || (group->literal && !url_literal(url, &(Address){})))
        return "the address is redacted";
    if (may_be_metadata(url))
        return "it may be a cloud's metadata service";
    if (scheme == SCHEME_HTTPS)
        text_set(&url->path, "%s", health_paths[group->service]);
    return nullptr;
}

static void add_path(Targets *targets, const Group *group, const Url *url) {
    AUTO_FREE char *origin = text_format("%s:%" PRIu64, group->file, group->line_number);
    Path *path = path_new(KIND_CUSTOM, group->service, url_copy(url), origin);
    AUTO_CLEAR(url_clear) Url requested = {};
    if (group->requested && peer_url(group->requested, SCHEME_HTTPS, &requested) == 0 &&
        !text_equal(requested.host, url->host))
        path->server_name = xstrdup(requested.host);
    targets_adopt(targets, path);
    if (group->symptom == SYMPTOM_PROXY_FAILED)
        proxy_clear(&path->proxy);
}

void digest_plan(const Digest *digest, Targets *targets, Plan *plan) {
    AUTO_CLEAR(map_clear) Map seen = {};
    size_t beyond = 0;
    FOREACH (each, &digest->groups) {
        Group *group = *each;
        if (symptom_info(group->symptom)->side != SIDE_CLIENT || !group->peer)
            continue;
        AUTO_CLEAR(url_clear) Url url = {};
        const char *obstacle = target_of(group, &url);
        AUTO_FREE char *endpoint = obstacle ? xstrdup(group->peer) : url_endpoint(&url);
        void **slot = map_text_slot(&seen, endpoint);
        if (*slot)
            continue;
        *slot = group;
        if ((obstacle ? plan->notices.count : plan->paths.count) >= MOST_LOG_TARGETS)
            beyond++;
        else if (obstacle)
            lines_add(&plan->notices, "%s was not probed: %s", endpoint, obstacle);
        else
            add_path(targets, group, &url);
    }
    if (beyond)
        lines_add(&plan->notices, "%zu more endpoint%s not probed: the limit is %d", beyond,
                  beyond == 1 ? " was" : "s were", MOST_LOG_TARGETS);
}

static void cite(Report *logged, const Row *probe) {
    AUTO_FREE char *endpoint = row_endpoint(probe);
    const Verdict *verdict = &probe->verdict;
    FOREACH (row, &logged->rows) {
        if (row->kind != KIND_OBSERVED ||
            (!text_equal(row->origin, probe->origin) && !text_equal(row->address, endpoint)))
            continue;
        if (verdict->cause)
            lines_add_once(&row->verdict.evidence, "probed now from %s: %s (%s)", probe->from,
                           verdict->summary, cause_info(verdict->cause)->code);
        else if (verdict->status == STATUS_OK)
            lines_add_once(&row->verdict.evidence, "probed now from %s: %s answers", probe->from,
                           probe->address);
        if (verdict->status == STATUS_OK && row->verdict.stage >= STAGE_TLS)
            lines_merge(&row->verdict.unchecked, &verdict->unchecked);
    }
}

void digest_join(Report *logged, Report *probed) {
    FOREACH (row, &probed->rows)
        cite(logged, row);
    FOREACH (finding, &probed->findings) {
        FOREACH (index, &finding->rows)
            *index += logged->rows.count;
        ARRAY_PUSH(&logged->findings, *finding);
    }
    FOREACH (row, &probed->rows)
        ARRAY_PUSH(&logged->rows, *row);
    lines_merge(&logged->notices, &probed->notices);
    lines_add(&logged->notices, "%s",
              probed->rows.count
                  ? "the probes show this host and this moment; the log may be of another"
                  : "the log names no endpoint that can be probed");
    logged->interrupted = probed->interrupted;
    ARRAY_CLEAR(&probed->findings);
    ARRAY_CLEAR(&probed->rows);
}
