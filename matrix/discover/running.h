/* The node's running components, from /proc. */
#pragma once

#include "matrix/discover/program.h"

typedef struct Running {
    /* Components, and processes that contain several, such as k3s. One whose environment cannot be
     * read has no environment_source. */
    Programs programs;
    bool service_proxy; /* something here translates Service IPs */
    bool visible;       /* the list was the whole node's, so what is not in it does not run */
} Running;

/* Leaves out other network namespaces: a pod's etcd is not the node's. */
Running running_scan(const char *root);
void running_clear(Running *running);
