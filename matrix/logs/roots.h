/* Which groups of log lines follow from which others. */
#pragma once

#include "matrix/logs/digest.h"

/* The group that explains this one, or null. Following the answers never leads in a circle. */
const Group *group_explained_by(const Digest *digest, const Group *group);
/* Whether the same program still reported errors well after the group's last line. */
bool group_outlasted(const Digest *digest, const Group *group);
