/* The line with which the kubelet last gave up. */
#pragma once

/* Looks in the journal, which gets a second, and then in the usual log files under `root` (null
 * for "/"). Returns the line and sets `source`, or returns null. The caller frees both. */
char *kubelet_fatal_line(const char *root, char **source);

/* The last fatal line of the kubelet's last run in `log`, or null. A `shared` log, such as syslog,
 * has other programs' lines too. */
char *kubelet_log_scan(const char *log, bool shared);
