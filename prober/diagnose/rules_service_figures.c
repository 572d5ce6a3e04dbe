/* An etcd member that serves, and whose figures show trouble: its disk, elections, its size. */
#include "prober/diagnose/rules_service.h"

#include <inttypes.h>

/* etcd wants an election timeout of ten round trips, and its default is a second. */
constexpr usec_t CRIPPLING_ROUND_TRIP = 100 * MILLISECOND;
constexpr double NEARLY_FULL_PERCENT = 90;

enum {
    /* Fewer say nothing of a percentile: a new member has made only a dozen writes. */
    FEWEST_SLOW = 10,
    /* Restarting three members in turn may take two elections. */
    FEWEST_WATCHED_ELECTIONS = 3,
    FEWEST_ELECTIONS_SINCE_START = 5,
    /* An event explains elections only if there is one for every so many of them. */
    ELECTIONS_PER_EVENT = 3,
};

static char *period_text(const Period *period) {
    if (period->since_start && !period->length)
        return xstrdup("since its start");
    return text_format(period->since_start ? "since its start %s ago" : "in the last %s",
                       duration_text(period->length).text);
}

static bool is_slow(const DiskFigure *figure) {
    return figure->slow >= FEWEST_SLOW && figure->slow > figure->count / 100;
}

static bool disk_is_slow(const Period *period) {
    return is_slow(&period->fsync) || is_slow(&period->commit);
}

void state_disk(const EtcdMember *member, const Period *period, Verdict *verdict) {
    if (!period->fsync.count && !period->commit.count)
        return;
    AUTO_FREE char *when = period_text(period);
    AUTO_CLEAR(lines_clear) Lines parts = {};
    if (period->fsync.count)
        lines_add(&parts, "WAL fsync p99 %s over %" PRIu64, duration_text(period->fsync.p99).text,
                  period->fsync.count);
    if (period->commit.count)
        lines_add(&parts, "backend commit p99 %s over %" PRIu64,
                  duration_text(period->commit.p99).text, period->commit.count);
    if (period->round_trip)
        lines_add(&parts, "peer round trip %s", duration_text(period->round_trip).text);
    AUTO_FREE char *figures = lines_join(&parts, ", ");
    lines_add_once(&verdict->evidence, "%s %s: %s", member->name, when, figures);
}

static double mebibytes(uint64_t bytes) {
    return (double)bytes / (1 << 20);
}

void state_database(const EtcdMember *member, Verdict *verdict) {
    if (member->database && member->quota)
        lines_add_once(&verdict->evidence,
                       "the database of %s has %.1f MiB, %.1f MiB of them in use, and a quota of "
                       "%.1f MiB",
                       member->name, mebibytes(member->database), mebibytes(member->in_use),
                       mebibytes(member->quota));
}

void advise_on_space(Verdict *verdict) {
    lines_add(&verdict->next, "free space with etcdctl compact REVISION, then etcdctl defrag on "
                              "one member at a time; or raise --quota-backend-bytes");
}

bool rule_etcd_quota(const Case *c, Verdict *verdict) {
    const EtcdMember *member = case_member(c);
    double percent = member->quota ? 100 * (double)member->database / (double)member->quota : 0;
    if (percent < NEARLY_FULL_PERCENT)
        return false;
    verdict_set(verdict, CAUSE_ETCD_NEARLY_FULL, PROVEN,
                "The database of etcd member %s is at %.0f%% of its quota", member->name, percent);
    concern_cluster(c, verdict);
    advise_on_space(verdict);
    return true;
}

static void advise_on_disk(const EtcdMember *member, Verdict *verdict) {
    lines_add(&verdict->next,
              "on %s, see what else uses etcd's disk (iostat -x 1), and give etcd a faster one or "
              "one of its own",
              member->name);
}

bool rule_etcd_disk(const Case *c, Verdict *verdict) {
    const EtcdMember *member = case_member(c);
    const Period *period = &member->recent;
    if (!disk_is_slow(period))
        return false;
    bool wal = is_slow(&period->fsync);
    AUTO_FREE char *when = period_text(period);
    /* Totals since the start may be about a fault that is over. */
    verdict_set(verdict, CAUSE_ETCD_SLOW_DISK, period->since_start ? LIKELY : PROVEN,
                "The disk of etcd member %s is slow: %s p99 is %s %s, and should be under %s",
                member->name, wal ? "WAL fsync" : "backend commit",
                duration_text(wal ? period->fsync.p99 : period->commit.p99).text, when,
                duration_text(wal ? SLOW_FSYNC : SLOW_COMMIT).text);
    text_set(&verdict->subject, "etcd member %s", member->name);
    FOREACH (other, &c->evidence->service->etcd->members)
        state_disk(other, &other->recent, verdict);
    if (period->round_trip >= LONG_ROUND_TRIP)
        lines_add(&verdict->evidence, "its peer round trips are long too; the disk does not "
                                      "explain that");
    lines_add(&verdict->ruled_out,
              "the network: it has no part in times that are measured at the disk");
    advise_on_disk(member, verdict);
    if (period->since_start)
        lines_add(&verdict->next, "see whether it is slow now: whyconn --watch");
    return true;
}

static bool is_unstable(const Period *period) {
    if (!period->since_start)
        return period->elections >= FEWEST_WATCHED_ELECTIONS;
    return period->elections >= FEWEST_ELECTIONS_SINCE_START && period->length &&
           period->elections >= (uint64_t)(period->length / HOUR);
}

static uint64_t disk_stalls(const Period *period) {
    return period->fsync.stalls;
}

static uint64_t restarts(const Period *period) {
    return period->restarts;
}

static uint64_t losses(const Period *period) {
    return period->lossy;
}

static uint64_t pauses(const Period *period) {
    return period->unresponsive;
}

/* What can cost a leader its office, from the most telling. */
typedef struct Suspect {
    uint64_t (*events)(const Period *period);
    const char *before, *after; /* around the names */
    const char *counted, *next;
} Suspect;

static const Suspect suspects[] = {
    {disk_stalls, "the disk of ", " stalls", "WAL fsyncs that took over half a second",
     "see what else uses etcd's disk there (iostat -x 1), and give etcd a faster one or its own"},
    {restarts, "", " restarted", "restarts",
     "see why etcd ends there: crictl logs --previous, and the kernel's log for an OOM kill"},
    {losses, "the network to ", " loses packets",
     "sweeps in which packets to its peer port got lost",
     "keep the packets of the next loss: whyconn --watch --capture FILE"},
    {pauses, "the process of ", " pauses; it is not the network",
     "sweeps in which its peer port took what was sent and was slow to answer",
     "look there for a lack of CPU or memory, swapping, or pauses of the virtual machine"},
};

/* Returns the explanation, or null if these events are too few to be one. */
static char *weigh(const Suspect *suspect, const EtcdCluster *cluster, uint64_t elections,
                   Verdict *verdict) {
    AUTO_CLEAR(lines_clear) Lines names = {};
    uint64_t total = 0, most = 0;
    FOREACH (member, &cluster->members) {
        uint64_t events = suspect->events(&member->lasting);
        total += events;
        most = events > most ? events : most;
        if (events)
            lines_add(&verdict->evidence, "%s, %s: %" PRIu64, member->name, suspect->counted,
                      events);
    }
    if (!total || total < elections / ELECTIONS_PER_EVENT)
        return nullptr;
    FOREACH (member, &cluster->members)
        if (suspect->events(&member->lasting) > most / 2)
            lines_add(&names, "%s", member->name);
    AUTO_FREE char *joined = lines_join(&names, " and ");
    return text_format("%s%s%s", suspect->before, joined, suspect->after);
}

/* A distant member has long round trips to all its peers, and each of those only to it. */
static const EtcdMember *farthest(const EtcdCluster *cluster) {
    const EtcdMember *found = cluster->members.items;
    FOREACH (member, &cluster->members)
        if (member->lasting.round_trip > found->lasting.round_trip)
            found = member;
    return found;
}

static void rule_out(const EtcdCluster *cluster, Verdict *verdict) {
    bool all = cluster->listed, stalls = false;
    uint64_t disconnects = 0;
    FOREACH (member, &cluster->members) {
        state_disk(member, &member->lasting, verdict);
        all = all && member->lasting.fsync.count;
        stalls = stalls || member->lasting.fsync.stalls || member->lasting.commit.stalls;
        disconnects += member->lasting.disconnects;
    }
    if (disconnects)
        lines_add(&verdict->evidence, "connections between the members broke %" PRIu64 " time%s",
                  disconnects, plural(disconnects));
    if (all && !stalls)
        lines_add(&verdict->ruled_out, "the disks: no member's write took half a second");
    if (!all)
        lines_add(&verdict->unchecked, "the disks of the members that gave no figures");
}

static char *explain_elections(const EtcdCluster *cluster, uint64_t elections, Verdict *verdict) {
    char *reason = nullptr;
    FOREACH_STATIC (suspect, suspects) {
        AUTO_FREE char *offered = weigh(suspect, cluster, elections, verdict);
        if (offered && !reason) {
            reason = TAKE(offered);
            lines_add(&verdict->next, "%s", suspect->next);
        }
    }
    const EtcdMember *far = farthest(cluster);
    if (!reason && far->lasting.round_trip >= CRIPPLING_ROUND_TRIP) {
        reason = text_format("the network is slow, with round trips of %s from %s",
                             duration_text(far->lasting.round_trip).text, far->name);
        lines_add(&verdict->next, "mend that link, or raise etcd's --heartbeat-interval and "
                                  "--election-timeout on every member");
    }
    rule_out(cluster, verdict);
    return reason;
}

bool rule_etcd_elections(const Case *c, Verdict *verdict) {
    const EtcdCluster *cluster = c->evidence->service->etcd;
    const EtcdMember *witness = nullptr;
    FOREACH (member, &cluster->members)
        if (is_unstable(&member->lasting) &&
            (!witness || member->lasting.elections > witness->lasting.elections))
            witness = member;
    if (!witness)
        return false;
    const Period *period = &witness->lasting;
    AUTO_FREE char *when = period_text(period);
    lines_add(&verdict->evidence, "%s saw %" PRIu64 " elections %s", witness->name,
              period->elections, when);
    AUTO_FREE char *reason = explain_elections(cluster, period->elections, verdict);
    verdict_set(verdict, CAUSE_ETCD_LEADER_UNSTABLE, LIKELY, "etcd keeps electing leaders%s%s",
                reason ? ": " : ", and no figure says whether by disk or network",
                reason ? reason : "");
    concern_cluster(c, verdict);
    if (period->since_start)
        lines_add(&verdict->next, "see whether it goes on, and catch the moment: whyconn --watch");
    else if (!reason)
        lines_add(&verdict->next, "watch from each member's node, to see the paths between the "
                                  "others: whyconn --watch");
    return true;
}
