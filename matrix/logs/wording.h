/* A group of log lines as a row of the report, with its verdict in words.
 *
 * The symptoms' texts may hold {program}, {Program}, {peer}, {host}, {reason}, {probe} and {dig}.
 */
#pragma once

#include "matrix/logs/digest.h"
#include "matrix/report/report.h"

/* `name_host` tells apart the same program on several hosts. */
Row group_row(const Group *group, bool name_host);
