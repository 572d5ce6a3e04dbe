/* What the listener and the collector do alike. */
#pragma once

#include "matrix/agent/agent.h"
#include "matrix/watch/watch.h"

/* Jittered rounds that log each change to standard output. The caller adds its callbacks. */
WatchOptions routine_watch_options(const AgentOptions *options);
/* Logs the notices that are not among those `told`, which they replace. */
void routine_tell(Lines *told, const Lines *notices);
/* Fails unless the folder is there and, if asked, writable. Null passes. */
int routine_check_folder(const char *option, const char *folder, bool writable, Error *error);
/* Runs the event loop until a signal comes, or until `limit` is over if it is not 0. */
void routine_run(struct event_base *base, usec_t limit);
