#include "matrix/health/state.h"

Health *health_new(struct event_base *base, const Plan *plan, HealthHistory *history,
                   HealthProgress *progress, void *user) {
    Health *health = NEW(Health);
    *health = (Health){.plan = plan,
                       .history = history,
                       .progress = progress,
                       .user = user,
                       .fetcher = fetcher_new(base)};
    return health;
}

void health_free(Health *health) {
    fetcher_free(health->fetcher);
    etcd_forget(health);
    apiserver_forget(health);
    free(health);
}

void health_ask(Health *health, const Contact *way, const Url *url, const char *resource,
                Request request, FetchDone *done, void *user) {
    AUTO_CLEAR(url_clear) Url asked = url_make(url->scheme, url->host, url->port, resource);
    request.url = &asked;
    request.address = way->address;
    request.credential = way->path->credential;
    /* A server name and a proxy were chosen for the path's own host. */
    if (text_equal(url->host, way->path->url.host)) {
        request.server_name = way->path->server_name;
        request.proxy = &way->path->proxy;
    }
    health->pending++;
    fetch_start(health->fetcher, &request, done, user);
}

void health_replied(Health *health) {
    health->pending--;
    health->progress(health->user);
}

char *reply_problem(const Reply *reply) {
    if (reply->problem)
        return xstrdup(reply->problem);
    return reply->status == 200 ? nullptr : text_format("HTTP %d", reply->status);
}

ServiceFacts *facts_of(Evidence *evidence) {
    if (!evidence->service)
        evidence->service = NEW(ServiceFacts);
    return evidence->service;
}

void health_answered(Health *health, const Path *path, const Attempt *attempt) {
    Contact contact = {path, attempt->peer};
    /* libcurl would break off its handshake, and the server would log that. */
    if (path->credential && path->credential->ca_unreadable)
        return;
    if (path->service == SERVICE_ETCD)
        etcd_answered(health, &contact, attempt);
    else if (path->service == SERVICE_ETCD_PEER)
        etcd_peer_answered(health, &contact);
    else if (path->service == SERVICE_APISERVER)
        apiserver_answered(health, &contact, attempt);
}

void health_pursue(Health *health, bool settled) {
    etcd_pursue(health, settled);
}

bool health_busy(const Health *health) {
    return health->pending;
}

void health_finish(Health *health, const Probes *probes) {
    fetcher_free(TAKE(health->fetcher));
    etcd_attach(health, probes);
    apiserver_attach(health, probes);
}
