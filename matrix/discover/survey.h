/* What this node runs or is meant to run, put together from its processes, manifests, units and
 * the habits of its distribution, in that order of authority. */
#pragma once

#include "matrix/discover/distribution.h"

typedef struct Survey {
    View view; /* the node's own files */
    const Distribution *distribution;
    Programs programs; /* one of each component, but there may be several of etcd */
    bool service_proxy, processes_visible;
} Survey;

/* `root` is null or outlives the result. Files that cannot be read are added to `notices`. */
Survey survey_take(const char *root, Lines *notices);
void survey_clear(Survey *survey);

/* The kubeconfig that a component uses, or null. */
char *survey_kubeconfig(const Survey *survey, const Program *program);
