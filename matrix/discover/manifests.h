/* The components among the kubelet's static pods. */
#pragma once

#include "matrix/discover/program.h"

/* `place` is a directory or one file. Files that cannot be read are added to `notices`. */
void manifests_read(const char *root, const char *place, Programs *programs, Lines *notices);
/* The components that one Pod runs, or none if it is something else. */
void manifest_programs(const Document *pod, const char *root, Programs *programs);
