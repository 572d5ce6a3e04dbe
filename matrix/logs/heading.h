/* What stands before a line's message: the prefixes of kubectl, the container runtime and the
 * journal, in any nesting, and the headers of klog, etcd and JSON loggers. */
#pragma once

#include "matrix/logs/span.h"
#include "matrix/logs/stamp.h"

enum {
    HEADING_NAME_LIMIT = 253
};

/* Borrows the line. Any part may be missing. */
typedef struct Heading {
    Stamp stamp;
    Span host, program;
    const char *message;
} Heading;

Heading heading_read(const char *line);
/* Whether the line has a klog header of the fatal level. Quick enough for every line. */
bool heading_is_fatal(const char *line, size_t size);
