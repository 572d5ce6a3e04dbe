/* Giving up privileges before strangers' bytes are parsed. */
#pragma once

#include "prober/base/error.h"

/* Drops every capability for good. Root also becomes user and group 65534 ("nobody"), unless its
 * container has no such user or lets it be no other. */
int privileges_drop(Error *error);
