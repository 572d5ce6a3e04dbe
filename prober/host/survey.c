#include "prober/host/survey.h"

void survey_clear(Survey *survey) {
    routing_clear(&survey->routing);
    neighbour_table_clear(&survey->neighbours);
    conntrack_clear(&survey->conntrack);
    listener_table_clear(&survey->listeners);
    socket_owners_clear(&survey->owners);
    ARRAY_CLEAR(&survey->processes);
    ARRAY_CLEAR(&survey->retransmitting);
    free(survey->fatal_line);
    free(survey->fatal_source);
    *survey = (Survey){.node = survey->node};
}

Process survey_owner(Survey *survey, const Socket *socket) {
    if (!survey->owners_read)
        socket_owners_read(&survey->owners, NULL);
    survey->owners_read = true;
    const Process *owner = socket_owner(&survey->owners, socket->inode);
    return owner ? *owner : (Process){0};
}

Process survey_process(Survey *survey, const char *name) {
    if (!survey->processes_read)
        survey->processes_visible = processes_list(&survey->processes) == 0 && survey->node &&
                                    survey->node->processes_visible;
    survey->processes_read = true;
    /* Under k3s and MicroK8s a component runs inside a process of another name. */
    const Component *component = survey->node ? node_component(survey->node, name) : NULL;
    Process known;
    if (component && component->pid && process_read(component->pid, &known) == 0)
        return known;
    const Process *named = processes_find(&survey->processes, name);
    return named ? *named : (Process){0};
}
