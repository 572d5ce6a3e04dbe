/* What the listener serves. */
#include "matrix/agent/listener.h"
#include "matrix/report/render.h"

static const Member *own_entry(const Listener *listener) {
    return roster_find(membership_roster(listener->membership), listener->options->node_name);
}

static const char *own_zone(const Listener *listener) {
    return own_entry(listener) ? own_entry(listener)->zone : nullptr;
}

static const char *own_state(const Listener *listener) {
    const Member *self = own_entry(listener);
    return member_state_name(self ? member_state(self) : MEMBER_JOINING);
}

static bool print_report(FILE *out, void *user) {
    Listener *listener = user;
    if (!listener->report)
        return false;
    json_object_update_new(listener->report->details,
                           json_pack("{so ss ss}", "zone", text_json(own_zone(listener)), "network",
                                     network_name(listener->options->network), "state",
                                     own_state(listener)));
    handover_refresh(&listener->handover);
    handover_render(out, &listener->handover, listener->report);
    return true;
}

static bool print_roster(FILE *out, void *user) {
    roster_print(out, membership_roster(((const Listener *)user)->membership));
    return true;
}

static void print_single(FILE *out, const char *name, const char *help, double value) {
    metric_describe(out, name, help);
    metric_print(out, name, nullptr, value);
}

static void print_identity(FILE *out, const Listener *listener) {
    AUTO_CLEAR(buffer_clear) Buffer labels = {};
    labels_add(&labels, "from", listener->options->node_name);
    labels_add(&labels, "zone", own_zone(listener));
    labels_add(&labels, "network", network_name(listener->options->network));
    labels_add(&labels, "state", own_state(listener));
    labels_add(&labels, "version", WHYCONN_VERSION);
    metric_describe(out, "agent_info", "The agent, and the state of its Node in the roster.");
    metric_print(out, "agent_info", labels.data, 1);
}

static void print_rounds(FILE *out, const Listener *listener) {
    const Report *report = listener->report;
    print_single(out, "rounds_total", "Rounds completed.", (double)listener->rounds);
    if (!report)
        return;
    print_single(out, "last_round_timestamp_seconds", "When the last round began.",
                 (double)report->time / SECOND);
    print_single(out, "last_round_duration_seconds", "How long the last round took.",
                 (double)report->duration / SECOND);
}

static void print_membership(FILE *out, const Listener *listener) {
    unsigned counts[MEMBER_STATE_COUNT] = {};
    FOREACH (member, &membership_roster(listener->membership)->members)
        counts[member_state(member)]++;
    metric_describe(out, "roster_nodes", "Nodes in the roster.");
    for (MemberState state = 0; state < MEMBER_STATE_COUNT; state++) {
        AUTO_FREE char *label = text_format("state=\"%s\"", member_state_name(state));
        metric_print(out, "roster_nodes", label, counts[state]);
    }
    print_single(out, "roster_synced", "Whether the apiserver keeps the roster up to date.",
                 membership_synced(listener->membership));
    AccessCounts api = listener->access ? *access_counts(listener->access) : (AccessCounts){};
    print_single(out, "api_requests_total", "Requests to the API for the roster.",
                 (double)api.requests);
    print_single(out, "api_received_bytes_total", "Their answers' size after decompression.",
                 (double)api.bytes);
}

static bool print_metrics(FILE *out, void *user) {
    Listener *listener = user;
    handover_refresh(&listener->handover);
    metrics_print_paths(out, &listener->handover.scoreboard, &listener->scoreboard);
    print_identity(out, listener);
    print_rounds(out, listener);
    print_membership(out, listener);
    if (listener->handover.directory)
        print_single(out, "collector_up", "Whether the collector's report is fresh.",
                     !listener->handover.problem);
    print_single(out, "unauthorized_requests_total", "Requests without the right token.",
                 (double)server_refusals(listener->server));
    return true;
}

const Page listener_pages[] = {
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", print_metrics},
    {"/report", "application/json", print_report},
    {"/roster", "application/json", print_roster},
    {},
};
