#include "matrix/observe/groups.h"

#include "matrix/observe/period.h"
#include "prober/diagnose/judge.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    /* Failures have their own allowance, so that no amount of other traffic can hide them. */
    MOST_GROUPS = 2048,
    /* Further clients of one server with one signature are counted together. */
    MOST_FAILING_CLIENTS = 256,
    MOST_OTHER_CLIENTS = 32,
    PORTS_KEPT = 4,
};

typedef struct Key {
    Address server, client; /* no client for the rest of them */
    Signature signature;
} Key;

typedef struct Tally {
    uint64_t connections, retransmitted_syns;
    usec_t first, last;
    uint16_t ports[PORTS_KEPT]; /* of the first clients */
} Tally;

typedef struct Group {
    Key key;
    Tally tally;
    Outcome sample;
    const Voices *voices;
    unsigned named_clients; /* in the group without a client: how many have their own */
    usec_t starts[PERIOD_SAMPLE];
} Group;

static void tally_add(Tally *tally, const Tally *more) {
    tally->first = tally->connections ? MIN(tally->first, more->first) : more->first;
    tally->last = MAX(tally->last, more->last);
    for (uint64_t i = 0; i < more->connections && tally->connections + i < PORTS_KEPT; i++)
        tally->ports[tally->connections + i] = more->ports[i];
    tally->connections += more->connections;
    tally->retransmitted_syns += more->retransmitted_syns;
}

static Group *group_new(Groups *groups, const Key *key) {
    Group *group = *map_slot(&groups->by_key, key, sizeof *key) = NEW(Group);
    group->key = *key;
    ARRAY_PUSH(&groups->all, group);
    return group;
}

static Group *group_for(Groups *groups, const Outcome *outcome, bool failed) {
    Key key = {outcome->server, address_with_port(&outcome->client, 0), outcome->signature};
    Group *own = map_get(&groups->by_key, &key, sizeof key);
    if (own)
        return own;
    Key rest_key = {.server = key.server, .signature = key.signature};
    Group *rest = map_get(&groups->by_key, &rest_key, sizeof rest_key);
    if (groups->named[failed] == MOST_GROUPS)
        return rest;
    rest = rest ? rest : group_new(groups, &rest_key);
    if (rest->named_clients == (failed ? MOST_FAILING_CLIENTS : MOST_OTHER_CLIENTS))
        return rest;
    rest->named_clients++;
    groups->named[failed]++;
    return group_new(groups, &key);
}

void groups_add(Groups *groups, const Outcome *outcome, const Voices *voices) {
    bool failed = course_failed(outcome->signature.course);
    Group *group = group_for(groups, outcome, failed);
    if (!group) {
        groups->left_out[failed]++;
        return;
    }
    if (!group->tally.connections) {
        group->sample = *outcome;
        group->voices = voices;
    }
    if (group->tally.connections < PERIOD_SAMPLE)
        group->starts[group->tally.connections] = outcome->first;
    tally_add(&group->tally, &(Tally){.connections = 1,
                                      .retransmitted_syns = outcome->syns ? outcome->syns - 1U : 0,
                                      .first = outcome->first,
                                      .last = outcome->last,
                                      .ports = {outcome->client.port}});
}

/* A group with its verdict. */
typedef struct Judged {
    const Group *group;
    Tally tally; /* its own, and those of the groups with the same verdict */
    Path *path;
    Evidence evidence;
    Verdict verdict;
} Judged;

static Service service_on(uint16_t port) {
    return port == 6443    ? SERVICE_APISERVER
           : port == 2379  ? SERVICE_ETCD
           : port == 2380  ? SERVICE_ETCD_PEER
           : port == 10250 ? SERVICE_KUBELET
                           : SERVICE_OTHER;
}

static Path *observed_path(const Outcome *sample, const char *origin) {
    Scheme scheme = sample->language == LANGUAGE_TLS    ? SCHEME_TLS
                    : sample->language == LANGUAGE_HTTP ? SCHEME_HTTP
                                                        : SCHEME_TCP;
    const Address *server = &sample->server;
    Path *path =
        path_new(KIND_OBSERVED, service_on(server->port),
                 url_make(scheme, address_host_text(server).text, server->port, ""), origin);
    path->server_name = xstrdup(sample->server_name);
    return path;
}

static Judged judge_group(const Group *group, const char *origin) {
    const Outcome *sample = &group->sample;
    Judged judged = {.group = group, .tally = group->tally, .path = observed_path(sample, origin)};
    outcome_evidence(sample, &judged.evidence);
    WireFacts *wire = judged.evidence.wire;
    wire->client = group->key.client;
    wire->voice = voices_recall(group->voices, &sample->client, &sample->server, group->tally.first,
                                group->tally.last);
    if (wire->course == COURSE_BARE && wire->client.family)
        wire->period = steady_period(group->starts, MIN(group->tally.connections, PERIOD_SAMPLE));
    judged.verdict = judge(judged.path, &judged.evidence, nullptr);
    return judged;
}

static void judged_clear(Judged *judged) {
    path_free(judged->path);
    evidence_clear(&judged->evidence);
    verdict_clear(&judged->verdict);
}

/* `tcp.port` also finds the ICMP errors that quote a segment. */
static char *display_filter(const Key *key, const Tally *tally) {
    const char *ip = key->server.family == AF_INET ? "ip" : "ipv6";
    Buffer filter = {};
    if (key->client.family)
        buffer_format(&filter, "%s.addr==%s && ", ip, address_text(&key->client).text);
    buffer_format(&filter, "%s.addr==%s && tcp.port==%u", ip, address_host_text(&key->server).text,
                  key->server.port);
    for (size_t i = 0; tally->connections <= PORTS_KEPT && i < tally->connections; i++)
        buffer_format(&filter, "%stcp.port==%u%s", i ? " || " : " && (", tally->ports[i],
                      i + 1 == tally->connections ? ")" : "");
    return filter.data;
}

static void add_row(Report *report, Judged *judged) {
    const Group *group = judged->group;
    const Tally *tally = &judged->tally;
    Row *row = report_add(report, judged->path, &judged->evidence, judged->verdict);
    judged->verdict = (Verdict){};
    text_set(&row->from, "%s",
             group->key.client.family ? address_text(&group->key.client).text : "other clients");
    row->connections = tally->connections;
    row->retransmits = (unsigned)MIN(tally->retransmitted_syns, UINT_MAX);
    row->first = tally->first;
    row->last = tally->last;
    row->filter = display_filter(&group->key, tally);
    if (row->verdict.status >= STATUS_DEGRADED) {
        ladder_draw(&group->sample.ladder, &group->sample.icmp, &row->ladder);
        if (tally->connections > 1)
            lines_add(&row->verdict.evidence,
                      "%" PRIu64 " connections went like this one, from "
                      "port %u",
                      tally->connections, group->sample.client.port);
    }
    if (judged->evidence.wire->period)
        row->details =
            json_pack("{sf}", "period_ms", (double)judged->evidence.wire->period / MILLISECOND);
    if (row->verdict.status == STATUS_OK && group->key.signature.certificate_stale)
        lines_add_once(&report->notices,
                       "the certificate of %s is expired or not yet valid at the "
                       "time of the capture, and the client goes on regardless",
                       row->address);
}

static int compare_numbers(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

/* Orders so that what makes one row is adjacent. */
static int compare_identity(const Judged *a, const Judged *b) {
    const Verdict *left = &a->verdict, *right = &b->verdict;
    int order = compare_numbers(right->status, left->status);
    order = order ? order : compare_numbers(!left->cause, !right->cause);
    order = order ? order : memcmp(&a->group->key, &b->group->key, offsetof(Key, signature));
    order = order ? order : compare_numbers(left->cause, right->cause);
    return order || !left->cause ? order : strcmp(left->subject, right->subject);
}

/* Within a row, the surest verdict and then the commonest speaks for all. */
static int compare_judged(const void *left, const void *right) {
    const Judged *a = left, *b = right;
    int order = compare_identity(a, b);
    order = order ? order : compare_numbers(b->verdict.confidence, a->verdict.confidence);
    order = order ? order : compare_numbers(b->tally.connections, a->tally.connections);
    return order ? order : compare_numbers((uint64_t)a->tally.first, (uint64_t)b->tally.first);
}

void groups_report(const Groups *groups, const char *origin, Report *report) {
    ARRAY(Judged) all = {};
    FOREACH (group, &groups->all)
        if ((*group)->tally.connections)
            ARRAY_PUSH(&all, judge_group(*group, origin));
    ARRAY_SORT(&all, compare_judged);
    for (size_t lead = 0, next = 1; lead < all.count; lead = next++) {
        for (; next < all.count && !compare_identity(&all.items[lead], &all.items[next]); next++)
            tally_add(&all.items[lead].tally, &all.items[next].tally);
        add_row(report, &all.items[lead]);
    }
    FOREACH (judged, &all)
        judged_clear(judged);
    ARRAY_CLEAR(&all);

    for (int failed = 0; failed <= 1; failed++)
        if (groups->left_out[failed])
            lines_add(&report->notices,
                      "%" PRIu64 " more connections that %s are not listed: the "
                      "limit is %d groups",
                      groups->left_out[failed], failed ? "failed" : "did not fail", MOST_GROUPS);
}

void groups_clear(Groups *groups) {
    FOREACH (group, &groups->all)
        free(*group);
    ARRAY_CLEAR(&groups->all);
    map_clear(&groups->by_key);
}

static void group_outcome(const Flow *flow, const Outcome *outcome, void *user) {
    Grouping *grouping = user;
    groups_add(&grouping->groups, outcome, tracker_voices(grouping->tracker));
}

void grouping_open(Grouping *grouping) {
    grouping->tracker = tracker_new(group_outcome, grouping);
}

void grouping_clear(Grouping *grouping) {
    groups_clear(&grouping->groups);
    tracker_free(TAKE(grouping->tracker));
}
