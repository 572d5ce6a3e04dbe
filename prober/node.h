/* What this node is configured to run. Discovery fills it; inspectors and rules read it.
 * It owns all that it points to. */
#pragma once

#include "prober/base/clock.h"
#include "prober/path.h"

#include <sys/types.h>

/* One of kube-apiserver, etcd, kube-scheduler, kube-controller-manager and kubelet. */
typedef struct Component {
    char *name;
    char *origin; /* its manifest, configuration file or process */
    bool static_pod;
    pid_t pid;         /* 0 if no process was seen */
    Lines arguments;   /* its flags, each as --name=value */
    Addresses listens; /* what it is told to bind, wildcards too; never an advertise address */
    char *serving_certificate_file;
    uint8_t serving_certificate_digest[32]; /* SHA-256 of that file's first certificate */
} Component;

typedef struct Node {
    char *name;
    char *root;             /* where the node's files are; null for "/" */
    bool processes_visible; /* if not, a pid of 0 says nothing */
    ARRAY(Component) components;
} Node;

/* This machine's host name; the caller frees it. */
char *node_own_name(void);
const Component *node_component(const Node *node, const char *name);
/* The value of the last --name, or null. `component` may be null. */
const char *component_flag(const Component *component, const char *name);
void component_clear(Component *component);
void node_clear(Node *node);
