#include "matrix/watch/outage.h"

#include "matrix/report/render.h"

constexpr usec_t USUAL_DEADLINE = 10 * SECOND;

static RenewDeadline deadline_of(const Component *component) {
    if (text_equal(component_flag(component, "leader-elect"), "false"))
        return (RenewDeadline){};
    const char *flag = component_flag(component, "leader-elect-renew-deadline");
    usec_t length;
    if (flag && duration_parse(flag, &length) == 0)
        return (RenewDeadline){length, text_format("%s, %s", component->name, component->origin)};
    return (RenewDeadline){USUAL_DEADLINE, text_format("%s's default", component->name)};
}

RenewDeadline renew_deadline_of(const Node *node) {
    const Component *electors[] = {node_component(node, "kube-controller-manager"),
                                   node_component(node, "kube-scheduler")};
    if (!electors[0] && !electors[1])
        return (RenewDeadline){USUAL_DEADLINE, xstrdup("Kubernetes' default")};
    RenewDeadline shortest = {};
    FOREACH_STATIC (elector, electors) {
        RenewDeadline own = *elector ? deadline_of(*elector) : (RenewDeadline){};
        bool shorter = own.length && (!shortest.length || own.length < shortest.length);
        free(shorter ? shortest.source : own.source);
        shortest = shorter ? own : shortest;
    }
    return shortest;
}

bool outage_exceeds(const Outage *outage, const RenewDeadline *deadline) {
    const Row *row = &outage->row;
    bool carries_leases = row->kind == KIND_CUSTOM || row->service == SERVICE_APISERVER ||
                          row->service == SERVICE_ETCD || row->service == SERVICE_ETCD_PEER;
    return carries_leases && deadline->length && outage->length > deadline->length;
}

json_t *moment_json(usec_t wall) {
    TimeText seconds = time_text(wall);
    return json_sprintf("%.*s.%03dZ", (int)strlen(seconds.text) - 1, seconds.text,
                        (int)(wall % SECOND / MILLISECOND));
}

json_t *outage_json(const Outage *outage, const RenewDeadline *deadline) {
    const Row *row = &outage->row;
    const Verdict *verdict = &row->verdict;
    json_t *end = outage->ended ? moment_json(outage->wall + outage->length) : json_null();
    json_t *object = json_object();
    json_object_set_new(object, "kind", json_string(kind_name(row->kind)));
    if (row->component)
        json_object_set_new(object, "component", text_json(row->component));
    json_object_set_new(object, "target", text_json(row->target));
    json_object_set_new(object, "address", text_json(row->address));
    json_object_set_new(object, "start", moment_json(outage->wall));
    json_object_set_new(object, "end", end);
    json_object_set_new(object, "duration_ms", milliseconds_json(outage->length));
    json_object_set_new(object, "began_earlier", json_boolean(outage->began_earlier));
    json_object_set_new(object, "abandoned", json_boolean(outage->abandoned));
    json_object_set_new(object, "exceeds_renew_deadline",
                        json_boolean(outage_exceeds(outage, deadline)));
    json_object_set_new(object, "cause", text_json(cause_info(verdict->cause)->code));
    json_object_set_new(object, "confidence", json_string(confidence_name(verdict->confidence)));
    json_object_set_new(object, "summary", text_json(verdict->summary));
    json_object_set_new(object, "evidence", lines_json(&verdict->evidence));
    json_object_set_new(object, "next", lines_json(&verdict->next));
    return object;
}
