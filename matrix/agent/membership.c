#include "matrix/agent/membership.h"

#include "matrix/agent/departures.h"
#include "matrix/agent/reflector.h"
#include "prober/base/file.h"

#define SLICES "/apis/discovery.k8s.io/v1/namespaces/%s/endpointslices"
#define LABELS "app.kubernetes.io/name=whyconn,app.kubernetes.io/component="

/* Changes come in bursts, and each new roster costs time for every member. */
constexpr usec_t SETTLING = 50 * MILLISECOND;
constexpr usec_t SETTLING_PER_MEMBER = MILLISECOND / 2;

typedef enum Source {
    SOURCE_AGENTS,
    SOURCE_CORDONS,
    SOURCE_APISERVERS,
    SOURCE_COUNT,
} Source;

struct Membership {
    MembershipOptions options;
    Roster roster;
    char *file, *file_problem;
    Reflector *sources[SOURCE_COUNT];
    Departures *departures;
    struct event *settled;
};

static void load(Membership *membership) {
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    Error error;
    int result = file_read_under(nullptr, membership->file, FILE_LIMIT, &content, &error);
    if (result == 0) {
        const char *text = file_text(&content);
        result = roster_parse(text, strlen(text), &membership->roster, &error);
        if (result < 0)
            error_format(&error, "%s: %s", membership->file, error.message);
    }
    if (result < 0 && result != -ENOENT)
        text_set(&membership->file_problem, "the saved roster was ignored: %s", error.message);
}

static void print_roster(FILE *out, const void *roster) {
    roster_print(out, roster);
}

static void save(Membership *membership) {
    Error error;
    free(TAKE(membership->file_problem));
    if (file_replace(membership->file, print_roster, &membership->roster, &error) < 0)
        text_set(&membership->file_problem, "the roster was not saved: %s", error.message);
}

/* Kubernetes also calls a pod unready when its Node is cut off, which is the very thing to report.
 * So a pod that has served once counts as serving. */
static void add_member(const Membership *membership, const Member *endpoint, Members *members) {
    const Member *before = roster_find(&membership->roster, endpoint->name);
    Member member = member_copy(endpoint);
    member.served |= before && before->served && text_equal(before->pod, member.pod);
    member.cordoned = before && before->cordoned;
    member.terminating |= departures_include(membership->departures, member.name);
    ARRAY_PUSH(members, member);
}

static void gather_members(const Membership *membership, Roster *roster) {
    const Objects *slices = reflector_objects(membership->sources[SOURCE_AGENTS]);
    if (!slices) {
        FOREACH (member, &membership->roster.members)
            ARRAY_PUSH(&roster->members, member_copy(member));
        return;
    }
    FOREACH (slice, slices)
        FOREACH (endpoint, &slice->endpoints)
            if (endpoint->name)
                add_member(membership, endpoint, &roster->members);
    roster_settle(roster);
}

static void mark_cordons(const Membership *membership, Roster *roster) {
    const Objects *nodes = reflector_objects(membership->sources[SOURCE_CORDONS]);
    if (!nodes)
        return;
    FOREACH (member, &roster->members)
        member->cordoned = false;
    FOREACH (node, nodes) {
        Member *member = roster_find(roster, node->name);
        if (member)
            member->cordoned = true;
    }
}

static void gather_apiservers(const Membership *membership, Addresses *apiservers) {
    const Objects *slices = reflector_objects(membership->sources[SOURCE_APISERVERS]);
    if (slices)
        FOREACH (slice, slices)
            FOREACH (endpoint, &slice->endpoints)
                if (apiservers->count < MOST_APISERVERS)
                    ARRAY_PUSH(apiservers, endpoint->address);
    /* The last apiserver takes itself off the list as it stops. */
    if (!apiservers->count)
        FOREACH (address, &membership->roster.apiservers)
            ARRAY_PUSH(apiservers, *address);
}

static void learn_apiservers(const Membership *membership) {
    FOREACH (address, &membership->roster.apiservers)
        access_learn(membership->options.access, address);
}

/* Returns whether the roster changed. */
static bool update(Membership *membership) {
    Roster roster = {};
    gather_members(membership, &roster);
    mark_cordons(membership, &roster);
    gather_apiservers(membership, &roster.apiservers);
    bool changed = !roster_equal(&roster, &membership->roster);
    roster_clear(&membership->roster);
    membership->roster = roster;
    learn_apiservers(membership);
    if (membership->file && (changed || membership->file_problem))
        save(membership);
    return changed;
}

static void on_settled(evutil_socket_t fd, short what, void *user) {
    Membership *membership = user;
    if (update(membership))
        membership->options.changed(membership->options.user);
}

static void on_change(void *user) {
    Membership *membership = user;
    struct timeval delay =
        duration_timeval(SETTLING + SETTLING_PER_MEMBER * (usec_t)membership->roster.members.count);
    if (!evtimer_pending(membership->settled, nullptr))
        evtimer_add(membership->settled, &delay);
}

static void start_sources(struct event_base *base, Membership *membership) {
    Access *access = membership->options.access;
    AUTO_FREE char *agents = text_format(SLICES "?labelSelector=" LABELS "%s",
                                         access_namespace(access), membership->options.component);
    AUTO_FREE char *apiservers =
        text_format(SLICES "?fieldSelector=metadata.name=kubernetes", "default");
    ReflectorOptions sources[SOURCE_COUNT] = {
        [SOURCE_AGENTS] = {"the agents' EndpointSlices", agents},
        [SOURCE_CORDONS] = {"the cordoned Nodes",
                            "/api/v1/nodes?fieldSelector=spec.unschedulable=true", true},
        [SOURCE_APISERVERS] = {"the apiservers' EndpointSlice", apiservers},
    };
    for (Source source = 0; source < SOURCE_COUNT; source++) {
        sources[source].changed = on_change;
        sources[source].user = membership;
        membership->sources[source] = reflector_start(base, access, &sources[source]);
    }
    membership->departures = departures_new(base, access, on_change, membership);
    learn_apiservers(membership);
}

Membership *membership_start(struct event_base *base, const MembershipOptions *options) {
    Membership *membership = NEW(Membership);
    *membership =
        (Membership){.options = *options, .settled = evtimer_new(base, on_settled, membership)};
    if (options->state) {
        membership->file = text_format("%s/roster.json", options->state);
        load(membership);
    }
    if (options->access)
        start_sources(base, membership);
    return membership;
}

void membership_free(Membership *membership) {
    if (!membership)
        return;
    if (evtimer_pending(membership->settled, nullptr))
        update(membership);
    FOREACH_STATIC (source, membership->sources)
        reflector_free(*source);
    departures_free(membership->departures);
    event_free(membership->settled);
    roster_clear(&membership->roster);
    free(membership->file);
    free(membership->file_problem);
    free(membership);
}

const Roster *membership_roster(const Membership *membership) {
    return &membership->roster;
}

bool membership_synced(const Membership *membership) {
    FOREACH_STATIC (source, membership->sources)
        if (!*source || !reflector_objects(*source) || reflector_problem(*source))
            return false;
    return true;
}

void membership_add_notices(const Membership *membership, Lines *notices) {
    if (membership->file_problem)
        lines_add(notices, "%s", membership->file_problem);
    if (!membership->options.access) {
        lines_add(notices, "the roster is not updated: there is no service account, and no "
                           "--kubeconfig");
        return;
    }
    const Objects *slices = reflector_objects(membership->sources[SOURCE_AGENTS]);
    if (slices && !slices->count)
        lines_add(notices,
                  "there are no peers: no Service in namespace %s has the labels " LABELS "%s",
                  access_namespace(membership->options.access), membership->options.component);
    FOREACH_STATIC (source, membership->sources)
        if (reflector_problem(*source)) {
            lines_add(notices, "the roster may be out of date: %s", reflector_problem(*source));
            return;
        }
}

void membership_doubt(Membership *membership, const char *node) {
    if (membership->departures)
        departures_ask(membership->departures, node);
}
