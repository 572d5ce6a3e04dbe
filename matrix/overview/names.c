#include "matrix/overview/names.h"

enum {
    MOST_IN_TITLE = 3,
    MOST_IN_LIST = 6,
};

void host_set_add(HostSet *set, const Host *host) {
    void **slot = map_slot(&set->known, &host->id, sizeof host->id);
    if (!*slot)
        ARRAY_PUSH(&set->hosts, host);
    *slot = set;
}

bool host_set_has(const HostSet *set, const Host *host) {
    return map_get(&set->known, &host->id, sizeof host->id);
}

void host_set_clear(HostSet *set) {
    ARRAY_CLEAR(&set->hosts);
    map_clear(&set->known);
}

static char *join(const Lines *names, size_t more) {
    Buffer list = {};
    buffer_add(&list, "", 0);
    FOREACH (name, names) {
        bool last = !more && name == names->items + names->count - 1;
        buffer_format(&list, "%s%s", name == names->items ? "" : last ? " and " : ", ", *name);
    }
    if (more)
        buffer_format(&list, " and %zu more", more);
    return list.data;
}

static int by_id(const void *left, const void *right) {
    const Host *const *a = left, *const *b = right;
    return ((*a)->id > (*b)->id) - ((*a)->id < (*b)->id);
}

char *host_set_list(const HostSet *set) {
    ARRAY_SORT(&set->hosts, by_id);
    AUTO_CLEAR(lines_clear) Lines names = {};
    for (size_t i = 0; i < set->hosts.count && i < MOST_IN_LIST; i++)
        lines_add(&names, "%s", set->hosts.items[i]->name);
    return join(&names, set->hosts.count - names.count);
}

char *host_set_title(const HostSet *set) {
    if (set->hosts.count <= MOST_IN_TITLE)
        return host_set_list(set);
    bool nodes = true;
    FOREACH (host, &set->hosts)
        nodes = nodes && (*host)->is_node;
    return text_format("%zu %s", set->hosts.count, nodes ? "nodes" : "targets");
}

char *host_set_zones(const HostSet *set) {
    ARRAY_SORT(&set->hosts, by_id);
    AUTO_CLEAR(lines_clear) Lines names = {};
    AUTO_CLEAR(map_clear) Map known = {};
    FOREACH (host, &set->hosts) {
        Zone *zone = (*host)->zone;
        if (zone && !map_text_get(&known, zone->name)) {
            *map_text_slot(&known, zone->name) = zone;
            lines_add(&names, "%s", zone->name);
        }
    }
    if (names.count > MOST_IN_TITLE)
        return text_format("%zu zones", names.count);
    AUTO_FREE char *list = join(&names, 0);
    return text_format("zone%s %s", plural(names.count), list);
}
