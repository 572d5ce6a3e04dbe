#include "matrix/logs/explain.h"

#include "matrix/logs/roots.h"
#include "matrix/logs/wording.h"

#include <inttypes.h>

/* What will be one finding. */
typedef struct Topic {
    ARRAY(const Group *) groups; /* the one that speaks for all comes first */
    bool fatal;                  /* a program ended on it, and did not get past it later */
    Status status;
    uint64_t lines;
} Topic;

typedef ARRAY(Topic *) Topics;

static Side side_of(const Group *group) {
    return symptom_info(group->symptom)->side;
}

static bool is_plain_exit(const Group *group) {
    return group->symptom == SYMPTOM_KUBELET_EXITED || group->symptom == SYMPTOM_EXITED;
}

static const Group *root_of(const Digest *digest, const Group *group) {
    for (const Group *deeper; (deeper = group_explained_by(digest, group));)
        group = deeper;
    return group;
}

/* All who report the same of one server are one finding, and so are all of a server's clients. */
static char *subject_of(const Group *root) {
    const char *subject = side_of(root) == SIDE_CLIENT    ? root->peer
                          : side_of(root) == SIDE_PROGRAM ? root->program
                                                          : nullptr;
    /* Each host has a loopback of its own. */
    bool per_host = side_of(root) == SIDE_PROGRAM || (subject && peer_is_local(subject));
    return text_format("%d %d %s %s", group_symptom(root), root->overflow, subject ? subject : "",
                       per_host && root->host ? root->host : "");
}

static int compare_groups(const void *left, const void *right) {
    const Group *a = *(const Group *const *)left, *b = *(const Group *const *)right;
    if (a->lines != b->lines)
        return a->lines > b->lines ? -1 : 1;
    return (a->first.order > b->first.order) - (a->first.order < b->first.order);
}

static void topic_add(Topic *topic, const Digest *digest, const Group *group, bool is_root) {
    ARRAY_PUSH(&topic->groups, group);
    topic->lines += group->lines;
    Status status = symptom_info(group_symptom(group))->status;
    if (status > topic->status)
        topic->status = status;
    bool ends =
        group->fatal_lines || (side_of(group) == SIDE_PROGRAM && !is_root) || is_plain_exit(group);
    topic->fatal = topic->fatal || (ends && !group_outlasted(digest, group));
}

static int compare_topics(const void *left, const void *right) {
    const Topic *a = *(Topic *const *)left, *b = *(Topic *const *)right;
    if (a->fatal != b->fatal)
        return a->fatal ? -1 : 1;
    if (a->status != b->status)
        return a->status > b->status ? -1 : 1;
    /* An exit that waiting did not cause is where to start. */
    if (a->fatal && is_plain_exit(a->groups.items[0]) != is_plain_exit(b->groups.items[0]))
        return is_plain_exit(a->groups.items[0]) ? -1 : 1;
    if (a->lines != b->lines)
        return a->lines > b->lines ? -1 : 1;
    return compare_groups(a->groups.items, b->groups.items);
}

static Topics topics_of(const Digest *digest) {
    ARRAY(const Group *) groups = {}, roots = {};
    FOREACH (group, &digest->groups)
        ARRAY_PUSH(&groups, *group);
    ARRAY_SORT(&groups, compare_groups);
    FOREACH (group, &groups)
        ARRAY_PUSH(&roots, root_of(digest, *group));

    Topics topics = {};
    AUTO_CLEAR(map_clear) Map by_subject = {};
    /* Roots in the first pass, consequences in the second. */
    for (size_t step = 0; step < 2 * groups.count; step++) {
        const Group *group = groups.items[step % groups.count];
        const Group *root = roots.items[step % groups.count];
        if ((group == root) != (step < groups.count))
            continue;
        AUTO_FREE char *subject = subject_of(root);
        void **topic = map_text_slot(&by_subject, subject);
        if (!*topic)
            *topic = ARRAY_PUSH(&topics, NEW(Topic));
        topic_add(*topic, digest, group, group == root);
    }
    ARRAY_CLEAR(&groups);
    ARRAY_CLEAR(&roots);
    ARRAY_SORT(&topics, compare_topics);
    return topics;
}

/* The log does not say which addresses are the node's own. */
static void remark_on_kubelet(Verdict *verdict, const Topic *topic) {
    FOREACH (each, &topic->groups) {
        const Group *group = *each;
        if (group->symptom != SYMPTOM_REFUSED)
            continue;
        bool local = peer_is_local(group->peer);
        lines_add_once(&verdict->evidence, "the refusals on %s are consequences%s", group->peer,
                       local ? "" : ", if only this node serves that address");
        if (!local)
            lines_add_once(&verdict->unchecked, "whether %s is this node's own", group->peer);
    }
}

static void add_finding(Report *report, const Digest *digest, const Topic *topic, bool name_hosts) {
    Finding *finding = ARRAY_ADD(&report->findings);
    finding->status = topic->status;
    FOREACH (group, &topic->groups) {
        ARRAY_PUSH(&finding->rows, report->rows.count);
        ARRAY_PUSH(&report->rows, group_row(*group, name_hosts));
    }
    const Group *root = topic->groups.items[0];
    Verdict *verdict = &report->rows.items[finding->rows.items[0]].verdict;
    if (root->symptom == SYMPTOM_KUBELET_EXITED)
        remark_on_kubelet(verdict, topic);
    if (is_plain_exit(root) && group_outlasted(digest, root))
        lines_add(&verdict->evidence, "the program ran again later, so this may be mended");
}

static bool has_several_hosts(const Digest *digest) {
    FOREACH (group, &digest->groups)
        if (!text_equal((*group)->host, digest->groups.items[0]->host))
            return true;
    return false;
}

static void add_notices(Report *report, const Digest *digest) {
    lines_merge(&report->notices, &digest->notices);
    bool any_connection = false;
    FOREACH (each, &digest->groups) {
        const Group *group = *each;
        any_connection = any_connection || !is_plain_exit(group);
        if (group->overflow)
            lines_add(&report->notices,
                      "only %d groups of the kind \"%s\" are told apart; the other %" PRIu64
                      " line%s share one row",
                      MOST_GROUPS, symptom_info(group->symptom)->code, group->lines,
                      plural(group->lines));
    }
    if (any_connection)
        return;
    if (digest->lines)
        lines_add(&report->notices, "no connection error in %" PRIu64 " line%s", digest->lines,
                  plural(digest->lines));
    else
        lines_add(&report->notices, "no connection error: the log is empty");
    /* An exit is worth showing, but no path is known to have failed. */
    FOREACH (row, &report->rows)
        row->verdict.status = STATUS_UNKNOWN;
    FOREACH (finding, &report->findings)
        finding->status = STATUS_UNKNOWN;
}

Report digest_report(const Digest *digest) {
    Report report = {
        .role = lines_join(&digest->files, ", "),
        .details = json_pack("{s:I}", "lines_read", (json_int_t)digest->lines),
    };
    Topics topics = topics_of(digest);
    bool name_hosts = has_several_hosts(digest);
    FOREACH (topic, &topics) {
        add_finding(&report, digest, *topic, name_hosts);
        ARRAY_CLEAR(&(*topic)->groups);
        free(*topic);
    }
    ARRAY_CLEAR(&topics);
    add_notices(&report, digest);
    return report;
}
