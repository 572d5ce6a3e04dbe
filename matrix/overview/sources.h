/* The three ways to fill an overview. An agent that gives no report is no error: it becomes a
 * silent reporter. */
#pragma once

#include "matrix/overview/overview.h"

/* All is borrowed, and null or empty where the user gave none. */
typedef struct GatherOptions {
    Lines agents; /* HOST[:PORT] of those to ask for the roster */
    const char *secrets;
    const char *kubeconfig, *context, *namespace;
    usec_t timeout; /* for each request */
    /* May be null. */
    void (*progress)(size_t asked, size_t all);
} GatherOptions;

/* `path` is a file of one or more reports, a folder of *.json files, or "-". */
int overview_read(Overview *overview, const char *path, Error *error);
/* The same from a file's text. */
int overview_parse(Overview *overview, const char *text, size_t size, const char *name,
                   Error *error);

/* Asks the agents directly. */
int overview_ask_agents(Overview *overview, const GatherOptions *options, Error *error);
/* Asks them through the apiserver's pod proxy. */
int overview_ask_cluster(Overview *overview, const GatherOptions *options, Error *error);
