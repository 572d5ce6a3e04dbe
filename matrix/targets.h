/* Plans of the targets that a user names. */
#pragma once

#include "matrix/plan.h"

enum {
    MOST_TARGETS = 200000
};

/* Borrowed strings; null where the user gave none. */
typedef struct TargetOptions {
    const char *ca_file, *certificate_file, *key_file;
    const char *server_name;
    bool insecure;
    /* The targets are another program's. A CA or certificate that was not given is then a gap in
     * what whyconn can check, and no fault. */
    bool second_hand;
} TargetOptions;

/* Adds targets to a plan, each once, with the proxy that Go would pick from this process's
 * environment. */
typedef struct Targets Targets;

/* `options` and `plan` outlive the result. */
int targets_open(const TargetOptions *options, Plan *plan, Targets **targets, Error *error);
void targets_free(Targets *targets);
DEFINE_AUTO(Targets, targets_free)

/* Takes over the path, and gives it the credential, the server name if there is one, and a proxy.
 */
void targets_adopt(Targets *targets, Path *path);
int targets_add(Targets *targets, const char *text, const char *origin, Error *error);
/* A list with one target a line, and # for comments. The error names the line. */
int targets_add_list(Targets *targets, const Buffer *list, const char *name, Error *error);
