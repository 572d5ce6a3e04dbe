/* The process that probes peers and answers requests. */
#include "matrix/agent/listener.h"
#include "matrix/report/render.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The first round waits this long for a roster, so that it has peers. */
constexpr usec_t ROSTER_WAIT = 2 * SECOND;
/* A pod is told to stop at the moment when its peers are told of it. It answers until they know. */
constexpr usec_t FAREWELL = 3 * SECOND;

static int drop_privileges(Error *error) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
    if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(error, errno, "cannot drop its capabilities: %m");
    return 0;
}

static void replan(const Listener *listener) {
    if (listener->watch)
        watch_replan(listener->watch);
}

/* The collector knows the kubelet's way to the apiserver, which works before the Service IP does.
 * Returns whether the plan is now out of date. */
static bool consult_collector(Listener *listener) {
    handover_refresh(&listener->handover);
    FOREACH (row, &listener->handover.report.rows) {
        Address address;
        if (listener->access && row->kind == KIND_NODE_APISERVER && !row->proxy &&
            row->service == SERVICE_APISERVER && endpoint_parse(row->address, &address) == 0)
            access_learn(listener->access, &address);
    }
    bool before = listener->collector_has_api;
    listener->collector_has_api = handover_covers(&listener->handover, KIND_SERVICE_APISERVER);
    return before != listener->collector_has_api;
}

static int make_plan(void *user, Plan *plan, Discovery **discovery, Error *error) {
    consult_collector(user);
    return listener_plan(user, plan, error);
}

/* Why a failure to reach that Node is no news, or null. */
static const char *excuse_of(const Listener *listener, const Row *row) {
    const Member *member = roster_find(membership_roster(listener->membership), row_peer(row));
    if (!member)
        return "gone";
    if (member_state(member) != MEMBER_READY)
        return member_state_name(member_state(member));
    return text_equal(address_text(&member->address).text, row->address) ? nullptr
                                                                         : "elsewhere now";
}

/* The roster may have changed since the round's plan was made. */
static void excuse_peers(const Listener *listener, Report *report) {
    bool excused = false;
    FOREACH (row, &report->rows) {
        const char *excuse =
            row_peer(row) && row->verdict.cause ? excuse_of(listener, row) : nullptr;
        if (!excuse)
            continue;
        verdict_clear(&row->verdict);
        row->verdict =
            (Verdict){.status = STATUS_SKIPPED,
                      .summary = text_format("the agent on %s is %s", row_peer(row), excuse)};
        excused = true;
    }
    if (excused)
        report_conclude(report);
}

static void name_peers(const Listener *listener, Report *report) {
    FOREACH (row, &report->rows) {
        if (!row_peer(row))
            continue;
        row->details = row->details ? row->details : json_object();
        json_object_set_new(row->details, "to", text_json(row_peer(row)));
        if (row->verdict.status == STATUS_FAILED)
            membership_doubt(listener->membership, row_peer(row));
    }
}

static void on_reported(void *user, Report *report) {
    Listener *listener = user;
    listener->report = report;
    listener->rounds++;
    excuse_peers(listener, report);
    name_peers(listener, report);
    scoreboard_enter(&listener->scoreboard, report);

    Error error;
    int renewed = secrets_read(listener->options->secrets, &listener->secrets, &error);
    if (renewed < 0)
        lines_add(&report->notices, "the old secrets stay in use: %s", error.message);
    if (consult_collector(listener) || renewed > 0)
        replan(listener);
    membership_add_notices(listener->membership, &report->notices);
    routine_tell(&listener->told, &report->notices);
}

static void on_start(evutil_socket_t fd, short what, void *user) {
    Listener *listener = user;
    WatchOptions watching = routine_watch_options(listener->options);
    watching.make_plan = make_plan;
    watching.reported = on_reported;
    watching.user = listener;
    Error error;
    if (watch_start(listener->base, &watching, &listener->watch, &error) == 0)
        return;
    /* The plan was sound at the start, so a file has changed since. */
    routine_tell(&listener->told, &(Lines){(char *[]){error.message}, 1});
    struct timeval pause = duration_timeval(listener->options->interval);
    evtimer_add(listener->start, &pause);
}

static void on_roster(void *user) {
    Listener *listener = user;
    replan(listener);
    if (listener->report)
        excuse_peers(listener, listener->report);
    if (!listener->watch && membership_synced(listener->membership))
        event_active(listener->start, EV_TIMEOUT, 0);
}

static int check_plan(Listener *listener, Error *error) {
    AUTO_CLEAR(plan_clear) Plan plan = {};
    return make_plan(listener, &plan, nullptr, error);
}

static int open_parts(Listener *listener, Error *error) {
    const AgentOptions *options = listener->options;
    struct event_base *base = listener->base;
    int result = server_start(base, options->listen, &listener->secrets, listener_pages, listener,
                              &listener->server, error);
    if (result < 0 || (result = drop_privileges(error)) < 0 ||
        (result = secrets_read(options->secrets, &listener->secrets, error)) < 0 ||
        (result = routine_check_folder("--state", options->state, true, error)) < 0 ||
        (result = routine_check_folder("--collected", options->collected, false, error)) < 0 ||
        (result = access_open(base, &options->access, &listener->access, error)) < 0)
        return result;
    listener->membership = membership_start(
        base,
        &(MembershipOptions){.access = listener->access,
                             .state = options->state,
                             .component = options->network == NETWORK_POD ? "pod-agent" : "agent",
                             .changed = on_roster,
                             .user = listener});
    return check_plan(listener, error);
}

static void listener_clear(Listener *listener) {
    server_free(listener->server);
    if (listener->watch)
        watch_free(listener->watch);
    membership_free(listener->membership);
    access_free(listener->access);
    event_free(listener->start);
    secrets_clear(&listener->secrets);
    handover_clear(&listener->handover);
    scoreboard_clear(&listener->scoreboard);
    lines_clear(&listener->told);
}

int listener_run(struct event_base *base, const AgentOptions *options, Error *error) {
    AUTO_CLEAR(listener_clear) Listener listener = {.options = options,
                                                    .base = base,
                                                    .handover.directory = options->collected,
                                                    .start =
                                                        evtimer_new(base, on_start, &listener)};
    int result = open_parts(&listener, error);
    if (result < 0)
        return result;
    struct timeval wait = duration_timeval(listener.access ? ROSTER_WAIT : 0);
    evtimer_add(listener.start, &wait);
    routine_run(base, 0);
    if (membership_synced(listener.membership))
        routine_run(base, FAREWELL);
    return 0;
}
