#include "prober/host/inventory.h"

void inventory_clear(Inventory *inventory) {
    routing_clear(&inventory->routing);
    neighbour_table_clear(&inventory->neighbours);
    conntrack_clear(&inventory->conntrack);
    listener_table_clear(&inventory->listeners);
    socket_owners_clear(&inventory->owners);
    ARRAY_CLEAR(&inventory->processes);
    ARRAY_CLEAR(&inventory->retransmitting);
    free(inventory->fatal_line);
    free(inventory->fatal_source);
    *inventory = (Inventory){.node = inventory->node};
}

Process inventory_owner(Inventory *inventory, const Socket *socket) {
    if (!inventory->owners_read)
        socket_owners_read(&inventory->owners, nullptr);
    inventory->owners_read = true;
    const Process *owner = socket_owner(&inventory->owners, socket->inode);
    return owner ? *owner : (Process){};
}

Process inventory_process(Inventory *inventory, const char *name) {
    if (!inventory->processes_read)
        inventory->processes_visible = processes_list(&inventory->processes) == 0 &&
                                       inventory->node && inventory->node->processes_visible;
    inventory->processes_read = true;
    /* Under k3s and MicroK8s a component runs inside a process of another name. */
    const Component *component = inventory->node ? node_component(inventory->node, name) : nullptr;
    Process known;
    if (component && component->pid && process_read(component->pid, &known) == 0)
        return known;
    const Process *named = processes_find(&inventory->processes, name);
    return named ? *named : (Process){};
}
