#include "matrix/plan.h"

void plan_clear(Plan *plan) {
    FOREACH (path, &plan->paths)
        path_free(*path);
    ARRAY_CLEAR(&plan->paths);
    node_clear(&plan->node);
    lines_clear(&plan->notices);
    free(plan->role);
    *plan = (Plan){};
}
