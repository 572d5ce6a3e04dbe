/* A kubeconfig's exec plugin: a program that prints a credential. */
#pragma once

#include "prober/credential.h"

/* Owns its strings. */
typedef struct ExecPlugin {
    Lines command;     /* the program and its arguments; empty if there is no plugin */
    Lines environment; /* NAME=value, on top of whyconn's own */
} ExecPlugin;

void exec_plugin_clear(ExecPlugin *plugin);

/* Runs it without standard input, blocks for up to 30 s, and puts what it prints in `credential`.
 * Only for the user's own kubeconfig, and only when the API must be called. */
int exec_plugin_run(const ExecPlugin *plugin, Credential *credential, Error *error);
