#include "prober/host/facts.h"

static void component_state_clear(ComponentState *state) {
    free(state->name);
    free(state->origin);
}

void host_facts_free(HostFacts *facts) {
    if (!facts)
        return;
    lines_clear(&facts->reverse_path.strict);
    ARRAY_CLEAR(&facts->listeners.others);
    ARRAY_CLEAR(&facts->ports.holders);
    ARRAY_CLEAR(&facts->node.addresses);
    component_state_clear(&facts->node.server);
    component_state_clear(&facts->node.kubelet);
    component_state_clear(&facts->node.etcd);
    component_state_clear(&facts->node.moved);
    free(facts->node.fatal_line);
    free(facts->node.fatal_source);
    free(facts->stuck.component);
    lines_clear(&facts->unchecked);
    free(facts);
}

static bool any_connected(const Attempts *attempts) {
    FOREACH (attempt, attempts)
        if (attempt_connected(attempt))
            return true;
    return false;
}

bool evidence_connected(const Evidence *evidence) {
    return any_connected(&evidence->attempts) || any_connected(&evidence->retries);
}
