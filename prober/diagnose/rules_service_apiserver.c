/* The apiserver's readiness checks, and why it may be slow. */
#include "prober/diagnose/rules_service.h"

#include <inttypes.h>

enum {
    MOST_CHECKS_NAMED = 4,
    MANY_FAILED_PODS = 250,
};

/* From lines such as "[-]etcd failed: reason withheld". */
static Lines failing_checks(const Buffer *body) {
    AUTO_CLEAR(lines_clear) Lines lines = lines_split(body->size ? body->data : "", "\n");
    Lines checks = {};
    FOREACH (line, &lines) {
        const char *name = text_after(*line, "[-]"),
                   *end = name ? strstr(name, " failed") : nullptr;
        if (end)
            lines_add_once(&checks, "%.*s", (int)(end - name), name);
    }
    return checks;
}

static char *name_some(const Lines *checks) {
    Lines first = *checks;
    if (first.count > MOST_CHECKS_NAMED)
        first.count = MOST_CHECKS_NAMED;
    char *names = lines_join(&first, ", ");
    if (first.count < checks->count)
        text_set(&names, "%s and %zu more", names, checks->count - first.count);
    return names;
}

static void follow_store(const Port *store, Verdict *verdict) {
    lines_add(&verdict->evidence, "this node's path to etcd at %s %s too",
              address_text(&store->address).text, port_fails(store) ? "fails" : "is slow");
    verdict->blames = SERVICE_ETCD;
    verdict->blamed_address = store->address;
}

static void blame_etcd(const Case *c, Verdict *verdict) {
    Port store = c->evidence->service ? c->evidence->service->store : (Port){};
    if (port_fails(&store) || store.late) {
        follow_store(&store, verdict);
    } else if (store.reach == REACH_WORKS) {
        lines_add(&verdict->evidence, "etcd at %s answers this node as healthy",
                  address_text(&store.address).text);
        lines_add(&verdict->next, "run whyconn on that apiserver's own node, if this is another");
    } else {
        lines_add(&verdict->unchecked, "etcd itself: this node probed no path to it");
        lines_add(&verdict->next, "run whyconn on a control-plane node, to see what ails etcd");
    }
}

bool rule_apiserver(const Case *c, Verdict *verdict) {
    const Attempt *attempt = c->attempt;
    if (c->path->service != SERVICE_APISERVER || attempt->http.status < 500)
        return false;
    AUTO_CLEAR(lines_clear) Lines checks = failing_checks(&attempt->http.body);
    if (!checks.count)
        return false;
    AUTO_FREE char *some = name_some(&checks), *all = lines_join(&checks, ", ");
    verdict_set(verdict, CAUSE_APISERVER_NOT_READY, PROVEN,
                "The apiserver at %s is reachable and not ready: %s fail%s", c->peer.text, some,
                checks.count == 1 ? "s" : "");
    /* One apiserver is reached by several addresses. */
    verdict->subject = xstrdup(all);
    lines_add(&verdict->evidence, "HTTP %d after %s; failing checks: %s", attempt->http.status,
              duration_text(attempt->times[STAGE_HEALTH]).text, all);
    if (attempt->tcp.round_trip && !proxy_used(&c->path->proxy))
        lines_add(&verdict->ruled_out, "the network to the apiserver: its round trip is %s",
                  duration_text(attempt->tcp.round_trip).text);
    if (lines_contain(&checks, "etcd") || lines_contain(&checks, "etcd-readiness"))
        blame_etcd(c, verdict);
    else if (lines_contain(&checks, "shutdown"))
        lines_add(&verdict->evidence, "it is shutting down");
    else if (strstr(all, "poststarthook/"))
        lines_add(&verdict->evidence, "it has not finished starting");
    suggest_server_log(c, verdict);
    return true;
}

static void state_pods(const ApiLoad *load, Verdict *verdict) {
    if (load->failed_pods < MANY_FAILED_PODS) {
        lines_add(&verdict->evidence, "the cluster has %" PRIu64 " Pod%s", load->pods,
                  plural(load->pods));
        return;
    }
    lines_add(&verdict->evidence,
              "a likely reason: the cluster has %" PRIu64 " Pods, and %s%" PRIu64 " have failed",
              load->pods, load->more_failed ? "more than " : "", load->failed_pods);
    lines_add_once(&verdict->next, "stop what makes the failed Pods, then remove them: "
                                   "kubectl delete pods -A --field-selector=status.phase=Failed");
}

static void state_throttling(const ApiLoad *load, Verdict *verdict) {
    if (load->queued)
        lines_add(&verdict->evidence,
                  "a likely reason: it is throttling, with %" PRIu64 " request%s in its queues",
                  load->queued, plural(load->queued));
    if (load->rejected)
        lines_add(&verdict->evidence,
                  "its throttling has rejected %" PRIu64 " request%s since its start",
                  load->rejected, plural(load->rejected));
    if (load->queued || load->rejected)
        lines_add(&verdict->next, "see whose requests wait: kubectl get --raw "
                                  "/debug/api_priority_and_fairness/dump_priority_levels");
    else
        lines_add(&verdict->ruled_out, "throttling: no request waits or was rejected");
    AUTO_FREE char *numerous = lines_join(&load->numerous, ", ");
    if (load->numerous.count)
        lines_add(&verdict->evidence, "it stores many objects: %s", numerous);
}

void remark_apiserver(const Case *c, Verdict *verdict) {
    const ServiceFacts *facts = c->evidence->service;
    const ApiLoad *load = &facts->load;
    if (verdict->cause != CAUSE_SERVER_SLOW)
        return;
    if (load->pods_known)
        state_pods(load, verdict);
    if (load->metrics_known)
        state_throttling(load, verdict);
    /* One credential may have been allowed what another was not. */
    if (!load->pods_known || !load->metrics_known)
        lines_merge(&verdict->unchecked, &load->unchecked);
    /* /readyz waits for etcd; a handshake does not. */
    if (facts->store.late && verdict->stage == STAGE_HEALTH)
        follow_store(&facts->store, verdict);
}
