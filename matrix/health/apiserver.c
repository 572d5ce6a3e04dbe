/* A cheap look at why an apiserver is slow. One that answers quickly is asked nothing. */
#include "matrix/health/state.h"

#include <inttypes.h>

constexpr usec_t SLOW = SECOND;
constexpr usec_t MOST_PATIENCE = 8 * SECOND;

/* A table without the objects has a short line for each. The apiserver counts what a limit leaves
 * out, except under a selector; that search is cut off by its own timeout. */
#define ACCEPT_TABLE "Accept: application/json;as=Table;v=v1;g=meta.k8s.io"
#define ONE_POD "/api/v1/pods?includeObject=None&limit=1"
#define FAILED_PODS                                                                                \
    "/api/v1/pods?includeObject=None&limit=500&timeout=5s&fieldSelector=status.phase%3DFailed"

enum {
    MOST_LOOKS = 4,
    MANY_PODS = 1000,
    MANY_OBJECTS = 5000,
    MOST_NUMEROUS = 3,
    REPLY_LIMIT = 256 << 10,
    METRICS_LIMIT = 64 << 20,
};

typedef struct Stock {
    LabelText resource;
    uint64_t count;
} Stock;

/* At one endpoint with one credential. */
struct Look {
    Health *health;
    Contact contact;
    char *key;
    bool fresh; /* and not recalled from the history */
    usec_t patience;
    MetricsReader reader;
    const char *stock_metric;
    Stock largest[MOST_NUMEROUS];
    ApiLoad load;
};

static void ask(Look *look, const char *resource, Request request, FetchDone *done) {
    const Url *url = &look->contact.path->url;
    /* A kubeconfig's server may have a path, which then comes before /readyz. */
    const char *last = memrchr(url->path, '/', strcspn(url->path, "?"));
    AUTO_FREE char *full =
        text_format("%.*s%s", last ? (int)(last - url->path) : 0, url->path, resource);
    request.limit = REPLY_LIMIT;
    request.deadline = clock_monotonic() + look->patience;
    health_ask(look->health, &look->contact, url, full, request, done, look);
}

static void note_gap(Look *look, const char *subject, const Reply *reply) {
    AUTO_FREE char *problem = reply_problem(reply);
    if (reply->status == 401 || reply->status == 403)
        lines_add(&look->load.unchecked, "%s: that takes an administrator's credential", subject);
    else
        lines_add(&look->load.unchecked, "%s: %s", subject,
                  problem ? problem : "the answer is not the apiserver's");
}

/* Whether the reply is a page of a table. */
static bool count_page(const Reply *reply, uint64_t *count, bool *more) {
    json_auto_t *table = reply->status == 200 ? reply_json(reply) : nullptr;
    const json_t *metadata = json_object_get(table, "metadata");
    const json_t *remaining = json_object_get(metadata, "remainingItemCount");
    if (!text_equal(json_string_value(json_object_get(table, "kind")), "Table"))
        return false;
    *count = json_array_size(json_object_get(table, "rows"));
    if (json_integer_value(remaining) > 0)
        *count += (uint64_t)json_integer_value(remaining);
    *more = !remaining && json_string_length(json_object_get(metadata, "continue"));
    return true;
}

static void on_failed_pods(const Reply *reply, void *user) {
    Look *look = user;
    if (!count_page(reply, &look->load.failed_pods, &look->load.more_failed))
        note_gap(look, "the number of failed Pods", reply);
    health_replied(look->health);
}

static void on_pods(const Reply *reply, void *user) {
    Look *look = user;
    bool more;
    look->load.pods_known = count_page(reply, &look->load.pods, &more) && !more;
    if (!look->load.pods_known)
        note_gap(look, "the number of Pods", reply);
    else if (look->load.pods >= MANY_PODS)
        ask(look, FAILED_PODS, (Request){.headers = {ACCEPT_TABLE}}, on_failed_pods);
    health_replied(look->health);
}

static void take_stock(Look *look, Stock stock) {
    FOREACH_STATIC (place, look->largest)
        if (stock.count > place->count) {
            Stock smaller = *place;
            *place = stock;
            stock = smaller;
        }
}

/* The metric was renamed twice, and some releases have two of the names. The first seen counts. */
static bool counts_objects(Look *look, const Metric *metric) {
    static const char *const names[] = {"apiserver_resource_objects", "apiserver_storage_objects",
                                        "etcd_object_counts"};
    FOREACH_STATIC (name, names)
        if (!look->stock_metric && text_equal(metric->name, *name))
            look->stock_metric = *name;
    return text_equal(metric->name, look->stock_metric);
}

static void take_metric(void *user, const Metric *metric) {
    Look *look = user;
    uint64_t value = (uint64_t)metric->value;
    if (text_equal(metric->name, "apiserver_flowcontrol_rejected_requests_total"))
        look->load.rejected += value;
    else if (text_equal(metric->name, "apiserver_flowcontrol_current_inqueue_requests"))
        look->load.queued += value;
    else if (value >= MANY_OBJECTS && counts_objects(look, metric))
        take_stock(look, (Stock){metric_label(metric, "resource"), value});
    else if (text_equal(metric->name, "apiserver_current_inflight_requests"))
        look->load.metrics_known = true;
}

static bool on_metrics_piece(const char *bytes, size_t size, void *user) {
    Look *look = user;
    metrics_reader_feed(&look->reader, bytes, size);
    return look->reader.total <= METRICS_LIMIT;
}

static void on_metrics(const Reply *reply, void *user) {
    Look *look = user;
    if (reply->problem || look->reader.total > METRICS_LIMIT)
        look->load.metrics_known = false;
    if (!look->load.metrics_known)
        note_gap(look, "the apiserver's throttling", reply);
    FOREACH_STATIC (stock, look->largest)
        if (stock->count)
            lines_add(&look->load.numerous, "%" PRIu64 " %s", stock->count, stock->resource.text);
    look->reader.total = 0;
    health_replied(look->health);
}

void apiserver_answered(Health *health, const Contact *contact, const Attempt *attempt) {
    usec_t time = attempt->times[STAGE_TLS] + attempt->times[STAGE_HEALTH];
    if (time <= SLOW || !attempt_works(attempt) || health->looks.count >= MOST_LOOKS)
        return;
    AUTO_FREE char *key =
        text_format("%s %s", address_text(&contact->address).text, contact->path->origin);
    FOREACH (look, &health->looks)
        if (text_equal((*look)->key, key))
            return;
    Look *look = ARRAY_PUSH(&health->looks, NEW(Look));
    usec_t patience = 2 * time + 2 * SECOND;
    *look = (Look){.health = health,
                   .contact = *contact,
                   .key = TAKE(key),
                   .fresh = true,
                   .patience = patience < MOST_PATIENCE ? patience : MOST_PATIENCE,
                   .reader = {take_metric, look}};
    if (health->history)
        health_recall(health->history, look->key, clock_monotonic(), &look->fresh);
    if (!look->fresh)
        return;
    ask(look, ONE_POD, (Request){.headers = {ACCEPT_TABLE}}, on_pods);
    ask(look, "/metrics", (Request){.stream = on_metrics_piece}, on_metrics);
}

/* A member's own complaint says most, then a failure, then a late answer. */
static int gravity(const Port *port) {
    if (port_fails(port))
        return port->reach == REACH_UNHEALTHY ? 4 : 3;
    return port->late ? 2 : port->reach == REACH_WORKS;
}

static Port worst_store(const Probes *probes) {
    Port worst = {};
    FOREACH (probe, probes) {
        /* "localhost" may also stand for ::1, where nothing needs to listen. */
        bool spare = false;
        if (probe->path->service != SERVICE_ETCD)
            continue;
        Port port = port_of(probe->evidence);
        if (port.reach == REACH_REFUSED)
            FOREACH (other, probes)
                spare = spare || (other->path == probe->path &&
                                  port_of(other->evidence).reach == REACH_WORKS);
        if (!spare && gravity(&port) > gravity(&worst))
            worst = port;
    }
    return worst;
}

/* A fresh look is remembered, and any other takes what was. */
static void consult_history(Look *look) {
    bool due;
    ApiLoad *kept = &health_recall(look->health->history, look->key, clock_monotonic(), &due)->load;
    api_load_merge(look->fresh ? kept : &look->load, look->fresh ? &look->load : kept);
}

void apiserver_attach(Health *health, const Probes *probes) {
    FOREACH (look, &health->looks) {
        /* The metrics were cut short by the end of the sweep. */
        if ((*look)->reader.total)
            (*look)->load.metrics_known = false;
        if (health->history)
            consult_history(*look);
    }
    Port store = worst_store(probes);
    FOREACH (probe, probes) {
        if (probe->path->service != SERVICE_APISERVER)
            continue;
        ServiceFacts *facts = facts_of(probe->evidence);
        /* Nothing says that two named targets belong together. */
        if (probe->path->kind != KIND_CUSTOM)
            facts->store = store;
        FOREACH (look, &health->looks)
            if (address_equal(&(*look)->contact.address, &probe->evidence->peer))
                api_load_merge(&facts->load, &(*look)->load);
    }
}

void apiserver_forget(Health *health) {
    FOREACH (look, &health->looks) {
        free((*look)->key);
        api_load_clear(&(*look)->load);
        free(*look);
    }
    ARRAY_CLEAR(&health->looks);
}
