/* What a sweep is to probe. It owns all that it points to. */
#pragma once

#include "prober/node.h"

typedef struct Plan {
    Node node;
    char *role;    /* "kubeadm control plane", or null */
    Paths paths;   /* a path keeps its address when others are added */
    Lines notices; /* about no one path, such as a malformed file by name and line */
} Plan;

void plan_clear(Plan *plan);
