/* What systemd would run for a service, and in which environment, from its files alone. */
#pragma once

#include "matrix/discover/view.h"

/* Owns its strings. */
typedef struct Unit {
    char *origin;  /* the file with its ExecStart, or null */
    char *command; /* as written there */
    Lines environment;
    Lines environment_files; /* still to be read */
    char *proxy_source;      /* the last file that set a proxy, or null */
} Unit;

/* Reads NAME.service, its drop-ins and its environment files. If nothing says how it starts, the
 * environment comes from `usual_files`, a list separated by spaces, which may be null. */
Unit unit_read(const View *view, const char *name, const char *usual_files, Lines *notices);
bool unit_enabled(const View *view, const char *name);
void unit_clear(Unit *unit);

/* These apply the text of one file. */
void unit_parse(Unit *unit, const char *file, const char *text);
void unit_parse_environment(Unit *unit, const char *file, const char *text);
