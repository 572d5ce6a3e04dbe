/* A set of hosts, and the ways to name it in a sentence. The caller frees the strings. */
#pragma once

#include "matrix/overview/overview.h"

/* A zeroed one is empty. It does not own its hosts. */
typedef struct HostSet {
    ARRAY(const Host *) hosts;
    Map known;
} HostSet;

void host_set_add(HostSet *set, const Host *host);
bool host_set_has(const HostSet *set, const Host *host);
void host_set_clear(HostSet *set);

/* "a", "a and b", "a, b, c and 40 more" */
char *host_set_list(const HostSet *set);
/* As the list while that is short, and then "43 nodes" or "43 targets". */
char *host_set_title(const HostSet *set);
/* "zone a", "zones a and b", "5 zones"; hosts without a zone are passed over. */
char *host_set_zones(const HostSet *set);
