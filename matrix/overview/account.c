/* A group's finding in words: who fails to reach whom, what the paths that work rule out, and what
 * the far end knows. The rest is the verdict of the path that speaks for the group. */
#include "matrix/overview/steps.h"

#include <ctype.h>

typedef struct Account {
    const Group *group;
    const Edge *speaker;
    const Verdict *spoken;
    Verdict *verdict;

    HostSet sources, targets;
    HostSet witnesses;           /* other nodes that get further to the same ports */
    bool one_port, pods, agents; /* true of all the group's paths */
    bool silence;                /* nothing answers them */
    bool targets_up, way_back;
    char *who, *whom;
} Account;

static void account_clear(Account *account) {
    host_set_clear(&account->sources);
    host_set_clear(&account->targets);
    host_set_clear(&account->witnesses);
    free(account->who);
    free(account->whom);
}

static bool gets_further(const Account *account, const Edge *edge) {
    return edge->level > account->speaker->level && !edge->leader &&
           edge_channel(edge) == edge_channel(account->speaker);
}

/* A saved report does not show that its node is still up. */
static bool is_up(const Host *host) {
    const Reporter *reporter = host->reporters[0];
    return host->alive || (reporter && reporter->asked && !reporter->problem);
}

static void survey_group(Account *account) {
    account->one_port = account->pods = account->agents = true;
    FOREACH (edge, &account->group->edges) {
        host_set_add(&account->sources, (*edge)->from);
        host_set_add(&account->targets, (*edge)->to);
        account->one_port = account->one_port && (*edge)->port == account->speaker->port;
        account->pods = account->pods && (*edge)->reporter->pod;
        account->agents = account->agents && edge_between_agents(*edge);
    }
}

static void survey_targets(Account *account) {
    account->targets_up = true;
    FOREACH (target, &account->targets.hosts) {
        account->targets_up = account->targets_up && is_up(*target);
        FOREACH (edge, &(*target)->in)
            if (gets_further(account, *edge) && !host_set_has(&account->sources, (*edge)->from))
                host_set_add(&account->witnesses, (*edge)->from);
        FOREACH (edge, &(*target)->out)
            if (gets_further(account, *edge) && host_set_has(&account->sources, (*edge)->to))
                account->way_back = true;
    }
}

static bool is_directed(const Account *account) {
    Shape shape = account->group->shape;
    return account->silence && account->way_back && account->group->alike == 1 &&
           (shape == SHAPE_PAIR || shape == SHAPE_ZONE_TO_ZONE);
}

static const char *scope_of(const Account *account) {
    switch (account->group->shape) {
    case SHAPE_LOCAL:
    case SHAPE_NODE:
        return "node";
    case SHAPE_EVERYWHERE:
        return "everywhere";
    case SHAPE_TARGET:
    case SHAPE_SOME_SOURCES:
        return "target";
    case SHAPE_SOURCE:
    case SHAPE_SOME_TARGETS:
        return "source";
    case SHAPE_BOTH_WAYS:
        return "pair";
    case SHAPE_OLD:
        return "old";
    case SHAPE_PAIR:
        if (account->speaker->from == account->speaker->to)
            return "node";
        if (is_directed(account))
            return "direction";
        return account->witnesses.hosts.count && !account->agents ? "source" : "pair";
    default:
        return "zone";
    }
}

static void name_ends(Account *account) {
    Shape shape = account->group->shape;
    bool between = shape == SHAPE_INTO_ZONE || shape == SHAPE_OUT_OF_ZONE ||
                   shape == SHAPE_ZONE_TO_ZONE || shape == SHAPE_BETWEEN_ZONES;
    account->who = between || shape == SHAPE_ZONE_TO_TARGETS ? host_set_zones(&account->sources)
                                                             : host_set_title(&account->sources);
    account->whom = between ? host_set_zones(&account->targets) : host_set_title(&account->targets);
    if (account->pods)
        text_set(&account->who, "pods %s %s", text_after(account->who, "zone") ? "in" : "on",
                 account->who);
    if (account->pods && account->agents)
        text_set(&account->whom, "pods %s %s", between ? "in" : "on", account->whom);
}

static char *describe_isolation(const Account *account) {
    const Group *group = account->group;
    bool zone = group->shape == SHAPE_ZONE;
    AUTO_FREE char *subjects =
        zone ? host_set_zones(&group->subjects) : host_set_title(&group->subjects);
    const char *pods = !account->pods ? "" : zone ? "pods in " : "pods on ";
    if (!group->whole)
        return text_format("Connections to and from %s%s fail", pods, subjects);
    if (zone)
        return text_format("%s%s %s cut off from the other zones", pods, subjects,
                           account->pods ? "are" : "is");
    return text_format("Nothing gets to or from %s%s", pods, subjects);
}

static char *describe_reach(const Account *account) {
    const Group *group = account->group;
    switch (group->shape) {
    case SHAPE_EVERYWHERE:
        if (!account->agents || account->witnesses.hosts.count)
            break;
        return xstrdup(account->pods ? "No pod reaches a pod on another node"
                                     : "No node reaches another");
    case SHAPE_ZONE:
    case SHAPE_NODE:
        return describe_isolation(account);
    case SHAPE_BETWEEN_ZONES:
    case SHAPE_BOTH_WAYS:
        if (group->alike == 1)
            return text_format("%s cannot reach each other", account->who);
        [[fallthrough]];
    case SHAPE_PAIR:
        if (group->alike > 1)
            return text_format("%zu scattered paths from %s get no answer", group->edges.count,
                               account->who);
        break;
    default:
        break;
    }
    return text_format("%s cannot reach %s", account->who, account->whom);
}

/* Where the far host answers otherwise, the port is part of the pattern. Between pods it is only
 * the one that the agents happen to use. */
static bool names_port(const Account *account) {
    Cause cause = account->spoken->cause;
    return account->one_port &&
           (!account->agents || cause == CAUSE_PORT_FILTERED || cause == CAUSE_FIREWALL_REJECT);
}

static char *summarize_silence(const Account *account) {
    char *summary = describe_reach(account);
    Cause cause = account->spoken->cause;
    if (names_port(account))
        text_set(&summary, "%s on TCP %u", summary, account->speaker->port);
    if (is_directed(account))
        text_set(&summary, "%s, while the other direction works", summary);
    if (cause == CAUSE_FIREWALL_REJECT)
        text_set(&summary, "%s: a firewall rejects it", summary);
    else if (cause == CAUSE_PORT_FILTERED)
        text_set(&summary, "%s: a security group or firewall drops it", summary);
    else if (!account->targets_up && account->group->shape == SHAPE_TARGET)
        text_set(&summary, "%s: %s down, or cut off", summary,
                 account->targets.hosts.count == 1 ? "it is" : "they are");
    return summary;
}

/* A RST need not come from the host that it claims to, and reports are a round apart. */
static bool refused_yet_open(const Account *account) {
    const Edge *speaker = account->speaker;
    if (account->spoken->cause != CAUSE_NOT_LISTENING || speaker->from == speaker->to ||
        account->group->shape == SHAPE_OLD)
        return false;
    const Reporter *agent = speaker->to->reporters[speaker->reporter->pod];
    if (account->agents && agent && agent->asked && !agent->problem)
        return true;
    FOREACH (other, &speaker->to->in)
        if (gets_further(account, *other) &&
            text_equal((*other)->row->address, speaker->row->address))
            return true;
    return false;
}

static char *summarize(const Account *account) {
    const Edge *speaker = account->speaker;
    const char *said = account->spoken->summary;
    if (account->group->shape == SHAPE_OLD)
        return text_format("%s, %s ago: %s", account->who,
                           duration_text(speaker->reporter->age).text, said);
    if (account->silence && speaker->from != speaker->to)
        return summarize_silence(account);
    if (refused_yet_open(account))
        return text_format("TCP %u on %s is open to others, and refused to %s", speaker->port,
                           account->whom, account->who);
    if (account->agents && account->spoken->cause == CAUSE_NOT_LISTENING)
        return text_format("whyconn's agent does not listen on %s; it is not the network",
                           account->whom);
    size_t others = account->group->shape == SHAPE_LOCAL ? 0 : account->targets.hosts.count - 1;
    if (others)
        return text_format("%s: %s, and likewise %zu more target%s", account->who, said, others,
                           plural(others));
    return text_format("%s: %s", account->who, said);
}

/* A node's name keeps its case. */
static void capitalise(char *summary) {
    if (text_after(summary, "zone ") || text_after(summary, "zones ") ||
        text_after(summary, "pods "))
        *summary = (char)toupper(*summary);
}

static void state_extent(const Account *account) {
    Verdict *verdict = account->verdict;
    size_t paths = account->group->edges.count;
    bool inward = account->speaker->from == account->speaker->to &&
                  account->sources.hosts.count == 1 && account->targets.hosts.count == 1;
    AUTO_FREE char *sources = host_set_list(&account->sources);
    AUTO_FREE char *targets = host_set_list(&account->targets);
    if (paths > 1 && !inward)
        lines_add(&verdict->evidence, "%zu paths from %s to %s", paths, sources, targets);
    AUTO_FREE char *title = row_title(account->speaker->row, true);
    lines_add(&verdict->evidence, "%s%s: %s", paths > 1 && !inward ? "such as " : "", title,
              account->spoken->summary);
    lines_merge(&verdict->evidence, &account->spoken->evidence);
}

/* What other nodes see of a fault that this one has found in itself. */
static void state_other_end(const Account *account) {
    AUTO_CLEAR(host_set_clear) HostSet others = {};
    const Edge *example = nullptr;
    FOREACH (edge, &account->group->followers)
        if (!host_set_has(&account->sources, (*edge)->from)) {
            host_set_add(&others, (*edge)->from);
            example = example ? example : *edge;
        }
    AUTO_FREE char *list = host_set_list(&others);
    if (!example)
        return;
    lines_add(&account->verdict->evidence, "it likely explains what %s see%s: %s", list,
              others.hosts.count == 1 ? "s" : "", example->row->verdict.summary);
    if (account->spoken->cause == CAUSE_LOCAL_FIREWALL && edge_family(example) == CAUSE_NONE &&
        example->port == account->speaker->port)
        lines_add(&account->verdict->next, "on %s, allow TCP %u from %s",
                  account->speaker->from->name, example->port, list);
}

/* What the target says of the same port. */
static void state_own_view(const Account *account) {
    const Edge *speaker = account->speaker, *found = nullptr;
    FOREACH (own, &speaker->to->own)
        if (speaker->from != speaker->to && gets_further(account, *own) &&
            (!found || text_equal((*own)->row->address, speaker->row->address)))
            found = *own;
    if (!found || !found->row->address ||
        !(account->silence || speaker->row->verdict.stage == STAGE_TCP))
        return;
    if (text_equal(found->row->address, speaker->row->address))
        lines_add(&account->verdict->ruled_out, "the server: %s itself reaches %s",
                  speaker->to->name, found->row->address);
    else
        lines_add(&account->verdict->evidence, "on %s itself, the port answers at %s",
                  speaker->to->name, found->row->address);
}

static void state_witnesses(const Account *account) {
    Verdict *verdict = account->verdict;
    AUTO_FREE char *list = host_set_list(&account->witnesses);
    const char *them = account->targets.hosts.count == 1 ? account->whom : "the same targets";
    if (account->witnesses.hosts.count)
        lines_add(&verdict->evidence, "the paths to %s from %s %s", them, list,
                  account->speaker->level == LEVEL_UNREACHED ? "get through" : "fare better");
    if (!account->silence)
        return;
    const Reporter *agent = account->speaker->to->reporters[account->speaker->reporter->pod];
    if (account->targets_up && account->spoken->cause != CAUSE_PORT_FILTERED)
        lines_add(&verdict->ruled_out, "a host that is down: %s",
                  account->speaker->to->alive ? "other paths get an answer from it"
                                              : "its agent gave a report");
    else if (account->group->shape == SHAPE_TARGET && agent && agent->problem)
        lines_add(&verdict->evidence, "%s gave no report either", agent->node);
    if (account->group->shape == SHAPE_BOTH_WAYS || account->group->shape == SHAPE_BETWEEN_ZONES)
        lines_add(&verdict->unchecked, "which direction loses the packets: a drop in one also "
                                       "loses the replies of the other");
}

static void advise(const Account *account) {
    Verdict *verdict = account->verdict;
    const Edge *speaker = account->speaker;
    if (account->group->shape == SHAPE_OLD) {
        lines_add(&verdict->next, "see whether it still holds: run whyconn on %s",
                  speaker->from->name);
    } else if (refused_yet_open(account)) {
        verdict->confidence = LIKELY;
        lines_add(&verdict->next,
                  "take the matrix again: the server may just have started or "
                  "stopped; if it stays so, look for a firewall that rejects with a RST");
    } else if (account->agents && account->spoken->cause == CAUSE_NOT_LISTENING) {
        lines_add(&verdict->next, "look at the agents' pods: kubectl get pods -A -o wide -l "
                                  "app.kubernetes.io/name=whyconn");
    } else if (account->silence && account->agents && account->pods) {
        lines_add(&verdict->next, "check the network plugin and network policies, and that its "
                                  "tunnel may pass: VXLAN is UDP 8472 or 4789, Geneve UDP 6081");
    } else if (account->silence && speaker->from != speaker->to &&
               (account->targets_up || account->spoken->cause == CAUSE_PORT_FILTERED) &&
               account->spoken->cause != CAUSE_FIREWALL_REJECT &&
               (account->group->edges.count > 1 || account->spoken->cause != CAUSE_PORT_FILTERED)) {
        lines_add(&verdict->next,
                  "look for a security group, ACL, route or host firewall that all of these paths "
                  "share; to begin with, allow TCP %u from %s to %s",
                  speaker->port, speaker->row->source ? speaker->row->source : speaker->from->name,
                  speaker->to->name);
    } else {
        FOREACH (step, &account->spoken->next)
            lines_add(&verdict->next, "%s", *step);
    }
}

void account_give(const Group *group, Finding *finding) {
    const Edge *speaker = *group->edges.items;
    const Verdict *spoken = &speaker->row->verdict;
    Verdict *verdict = finding->verdict = NEW(Verdict);
    *verdict = (Verdict){.status = finding->status,
                         .stage = spoken->stage,
                         .cause = spoken->cause,
                         .confidence = spoken->confidence};
    AUTO_CLEAR(account_clear) Account account = {.group = group,
                                                 .speaker = speaker,
                                                 .spoken = spoken,
                                                 .verdict = verdict,
                                                 .silence = edge_family(speaker) == CAUSE_NONE};
    survey_group(&account);
    if (group->shape != SHAPE_OLD)
        survey_targets(&account);
    name_ends(&account);
    finding->scope = scope_of(&account);
    verdict->summary = summarize(&account);
    capitalise(verdict->summary);
    state_extent(&account);
    if (group->shape != SHAPE_OLD) {
        state_other_end(&account);
        state_own_view(&account);
        state_witnesses(&account);
    }
    if (!refused_yet_open(&account))
        lines_merge(&verdict->ruled_out, &spoken->ruled_out);
    lines_merge(&verdict->unchecked, &spoken->unchecked);
    advise(&account);
}
