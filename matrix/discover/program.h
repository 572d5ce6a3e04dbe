/* A component, with all that is needed to dial as it does: its files and its environment. */
#pragma once

#include "matrix/discover/keyring.h"
#include "prober/node.h"

#define APISERVER "kube-apiserver"
#define CONTROLLER_MANAGER "kube-controller-manager"
#define SCHEDULER "kube-scheduler"
#define ETCD "etcd"
#define KUBELET "kubelet"

extern const char *const component_names[5];

/* It owns all that it points to. */
typedef struct Program {
    Component component;
    View view;
    Lines environment;
    char *environment_source; /* the process or file that its proxy variables come from */
    bool environment_hidden;  /* it runs, but its real environment could not be read */
} Program;

typedef ARRAY(Program *) Programs;

Program *program_new(const char *name, const char *origin, const char *root);
void program_free(Program *program);
DEFINE_AUTO(Program, program_free)
void programs_clear(Programs *programs);
/* The first of that name, or null. */
Program *programs_find(const Programs *programs, const char *name);

bool program_is(const Program *program, const char *name);
/* Null if the flag is unset or empty. `program` may be null. */
const char *program_flag(const Program *program, const char *name);
/* The items of a comma-separated flag. */
Lines program_list(const Program *program, const char *name);
/* The file that a flag names. */
Material program_material(const Program *program, const char *name);
void program_copy_environment(Program *to, const Program *from);
/* The proxy that it would use. */
Proxy program_proxy(const Program *program, const Url *target, Lines *notices);
