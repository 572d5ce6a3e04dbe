/* What an agent reads out of the API's objects. */
#pragma once

#include "matrix/agent/roster.h"

#include <jansson.h>

/* Appends an EndpointSlice's endpoints, with its port `https`. Those without a Node have no name.
 * Any other object has none. */
void slice_read(const json_t *slice, Members *endpoints);
/* Whether the Node is being deleted, or has the taint that an autoscaler or a shutdown sets. */
bool node_is_leaving(const json_t *node);
