/* The inspector of this host's routes, neighbours, sockets and processes. It fills
 * Evidence.host; see facts.h. */
#pragma once

#include "prober/inspector.h"

/* `node` may be null, and outlives the inspector. */
Inspector *host_inspector_new(const Node *node);
