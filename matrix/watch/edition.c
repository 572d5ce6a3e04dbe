#include "matrix/watch/edition.h"

static bool has_learnt(const Edition *edition, PathKind kind) {
    for (size_t i = edition->own; i < edition->plan.paths.count; i++)
        if (edition->plan.paths.items[i]->kind == kind && !edition->plan.paths.items[i]->skipped)
            return true;
    return false;
}

static void inherit(Edition *edition, const Edition *previous) {
    Paths *paths = &edition->inherited.paths;
    for (size_t i = previous->own; i < previous->plan.paths.count; i++)
        if (!previous->plan.paths.items[i]->skipped)
            ARRAY_PUSH(paths, path_copy(previous->plan.paths.items[i]));
    FOREACH (path, &previous->inherited.paths)
        if (previous->inherits && !has_learnt(previous, (*path)->kind))
            ARRAY_PUSH(paths, path_copy(*path));
    edition->inherited.node = edition->plan.node;
    edition->inherits = paths->count;
}

int edition_make(PlanMaker *make_plan, void *user, const Edition *previous, Edition **edition,
                 Error *error) {
    Edition *made = edition_ref(NEW(Edition));
    int result = make_plan(user, &made->plan, &made->discovery, error);
    if (result < 0) {
        edition_unref(made);
        return result;
    }
    made->made = clock_monotonic();
    made->own = made->plan.paths.count;
    if (previous && made->discovery)
        inherit(made, previous);
    *edition = made;
    return 0;
}

Edition *edition_ref(Edition *edition) {
    edition->references++;
    return edition;
}

void edition_unref(Edition *edition) {
    if (!edition || --edition->references)
        return;
    discovery_free(edition->discovery);
    edition->inherited.node = (Node){};
    plan_clear(&edition->inherited);
    plan_clear(&edition->plan);
    free(edition);
}

/* Whether one of the paths by which discovery would have asked has failed. */
static bool was_cut_off(const Edition *edition, const Report *report, Service asked) {
    FOREACH (row, &report->rows) {
        if (row->service != asked || row->verdict.status != STATUS_FAILED)
            continue;
        for (size_t i = 0; i < edition->own; i++)
            if (text_equal(edition->plan.paths.items[i]->origin, row->origin))
                return true;
    }
    return false;
}

void edition_settle(Edition *edition, const Report *report) {
    discovery_free(TAKE(edition->discovery));
    edition->discovering = edition->inherits = false;
    bool no_api = edition->without_api = was_cut_off(edition, report, SERVICE_APISERVER);
    bool no_etcd = was_cut_off(edition, report, SERVICE_ETCD_PEER);
    FOREACH (path, &edition->inherited.paths) {
        PathKind kind = (*path)->kind;
        if ((kind == KIND_ETCD_PEER ? no_etcd : no_api) && !has_learnt(edition, kind))
            edition->inherits = true;
    }
}

bool edition_can_learn(const Edition *edition, const Report *report) {
    return edition->without_api && !was_cut_off(edition, report, SERVICE_APISERVER);
}
