/* Who gave a report and who did not, beside what their neighbours see. A missing report is
 * whyconn's own trouble, so it makes a notice and never a finding. */
#include "matrix/overview/steps.h"

enum {
    MOST_NOTICES = 12
};

/* One thing to say about some nodes. */
typedef struct Note {
    char *text;
    char *example; /* what the first of them adds, or null */
    HostSet nodes;
} Note;

typedef struct Notes {
    ARRAY(Note *) list;
    Map by_text;
} Notes;

Neighbours neighbours_of(const Reporter *reporter) {
    Neighbours neighbours = {};
    FOREACH (each, &reporter->host->in) {
        const Edge *edge = *each;
        if (!edge_between_agents(edge) || edge->reporter->pod != reporter->pod)
            continue;
        if (edge->level >= LEVEL_DEGRADED)
            neighbours.working++;
        else if (edge->row->verdict.cause == CAUSE_NOT_LISTENING)
            neighbours.refused++;
        else
            neighbours.failing++;
    }
    return neighbours;
}

char *reporter_remark(const Reporter *reporter) {
    char *remark = reporter_expected(reporter) ? nullptr : xstrdup(reporter->state);
    if (reporter->presence != PRESENCE_FRESH)
        text_set(&remark, "%s%s%s", reporter->presence == PRESENCE_OLD ? "old" : "silent",
                 remark ? ", " : "", remark ? remark : "");
    return remark;
}

static const char *view_of_neighbours(const Reporter *reporter) {
    Neighbours seen = neighbours_of(reporter);
    if (seen.working)
        return seen.failing || seen.refused ? "some neighbours reach the agent and some do not"
                                            : "every neighbour reaches the agent";
    if (seen.refused)
        return "neighbours find the node up and the agent's port closed";
    if (seen.failing)
        return "no neighbour reaches the agent";
    return reporter->host->alive ? "other nodes' paths show that the node is up"
                                 : "no other report shows whether the node is up";
}

static Note *note(Notes *notes, const Reporter *reporter, const char *text) {
    void **slot = map_text_slot(&notes->by_text, text);
    if (!*slot) {
        Note *added = *slot = NEW(Note);
        added->text = xstrdup(text);
        ARRAY_PUSH(&notes->list, added);
    }
    host_set_add(&((Note *)*slot)->nodes, reporter->host);
    return *slot;
}

static void note_absence(Notes *notes, const Reporter *reporter) {
    bool silent = reporter->presence == PRESENCE_SILENT;
    AUTO_FREE char *text =
        text_format("%s%s%s; %s", silent ? "no report" : "an old report",
                    reporter->pod ? " from the pod network" : "",
                    reporter_expected(reporter) ? "" : ", while joining or draining",
                    view_of_neighbours(reporter));
    Note *shared = note(notes, reporter, text);
    if (shared->example)
        return;
    shared->example = silent ? xstrdup(reporter->problem)
                             : text_format("from %s ago, by that node's clock",
                                           duration_text(reporter->age).text);
}

static void add_notices(Report *report, Notes *notes) {
    FOREACH (each, &notes->list) {
        Note *note = *each;
        size_t place = (size_t)(each - notes->list.items);
        if (place < MOST_NOTICES) {
            const char *first = note->nodes.hosts.items[0]->name;
            bool several = note->nodes.hosts.count > 1;
            AUTO_FREE char *list = host_set_list(&note->nodes);
            if (note->example)
                lines_add(&report->notices, "%s: %s (%s%s%s)", list, note->text,
                          several ? first : "", several ? ": " : "", note->example);
            else
                lines_add(&report->notices, "%s: %s", list, note->text);
        } else if (place == MOST_NOTICES) {
            lines_add(&report->notices, "%zu more notices are in -o json, under \"reporters\"",
                      notes->list.count - place);
        }
        free(note->text);
        free(note->example);
        host_set_clear(&note->nodes);
        free(note);
    }
    ARRAY_CLEAR(&notes->list);
    map_clear(&notes->by_text);
}

static void set_text(json_t *object, const char *name, const char *text) {
    if (text)
        json_object_set_new_nocheck(object, name, text_json(text));
}

static json_t *reporter_json(const Reporter *reporter) {
    static const char *const presences[] = {
        [PRESENCE_FRESH] = "fresh", [PRESENCE_OLD] = "old", [PRESENCE_SILENT] = "silent"};
    const Report *report = &reporter->report;
    json_t *object = json_object();
    set_text(object, "node", reporter->node);
    set_text(object, "network", reporter->pod ? "pod" : "host");
    set_text(object, "zone", reporter->zone);
    set_text(object, "state", reporter->state);
    set_text(object, "address", reporter->address);
    set_text(object, "origin", reporter->origin);
    set_text(object, "report", presences[reporter->presence]);
    set_text(object, "problem", reporter->problem);
    if (report->time)
        set_text(object, "time", time_text(report->time).text);
    if (reporter->presence != PRESENCE_FRESH) {
        Neighbours seen = neighbours_of(reporter);
        json_object_set_new(object, "neighbours",
                            json_pack("{s:I,s:I,s:I}", "working", (json_int_t)seen.working,
                                      "refused", (json_int_t)seen.refused, "failing",
                                      (json_int_t)seen.failing));
    }
    if (report->notices.count)
        json_object_set_new(object, "notices", lines_json(&report->notices));
    json_t *outages = json_object_get(report->details, "outages");
    if (json_array_size(outages))
        json_object_set(object, "outages", outages);
    return object;
}

void attendance_note(Overview *overview) {
    Notes notes = {};
    json_t *reporters = json_array();
    FOREACH (reporter, &overview->reporters) {
        json_array_append_new(reporters, reporter_json(*reporter));
        if ((*reporter)->presence != PRESENCE_FRESH)
            note_absence(&notes, *reporter);
    }
    FOREACH (reporter, &overview->reporters) {
        if ((*reporter)->report.interrupted)
            note(&notes, *reporter, "the sweep was interrupted");
        FOREACH (notice, &(*reporter)->report.notices)
            note(&notes, *reporter, *notice);
    }
    add_notices(&overview->report, &notes);
    overview->report.details = json_pack("{s:o}", "reporters", reporters);
}
