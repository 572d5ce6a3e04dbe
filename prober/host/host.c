#include "prober/host/host.h"

static void host_free(Inspector *inspector) {
    free(inspector);
}

Inspector *host_inspector_new(const Node *node) {
    Inspector *inspector = NEW(Inspector);
    inspector->free = host_free;
    return inspector;
}
