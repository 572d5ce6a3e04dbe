/* Where each Kubernetes distribution keeps things. All of it is static; lists are separated by
 * spaces, and any member but the name may be null. */
#pragma once

#include "matrix/discover/running.h"

/* The flags of a component for which no process, manifest or unit shows any. */
typedef struct Preset {
    const char *component;
    const char *marker; /* it applies only if this file exists */
    const char *flags;
    const char *flags_file;
    const char *unless; /* it does not apply if this file exists */
} Preset;

/* A balancer on loopback, and the file that lists the servers behind it. */
typedef struct Balancer {
    const char *file;
    const char *list;    /* the path of keys to the list */
    const char *member;  /* the key of the address in each item; "" if the item is the address */
    const char *seed;    /* the key of one more URL */
    const char *request; /* for servers other than the apiserver */
    uint16_t port;       /* where it listens, if that is not where the kubelet dials */
} Balancer;

typedef struct Distribution {
    const char *name;
    const char *markers;     /* one of these exists, if there are any */
    const char *kubeconfigs; /* the kubelet's, in order of preference */
    const char *manifests;
    const char *authority;         /* the cluster's CA, where anyone may read it */
    const char *process;           /* the one process that contains the presets' components */
    const char *units;             /* the services that may start the kubelet */
    const char *environment_files; /* theirs, by convention */
    const char *variables;         /* those that its flag files use */
    const char *domain;            /* the end of a managed apiserver's name */
    const char *hidden_etcd;       /* why a node without an apiserver has no path to etcd */
    Preset presets[5];
    Balancer balancers[2];
} Distribution;

/* What runs decides before what lies on disk. If nothing fits, the result is a generic one. */
const Distribution *distribution_detect(const View *view, const Running *running);
/* The managed service that a server's name belongs to, or null. */
const Distribution *distribution_hosting(const char *host);
/* Every place where a kubelet's kubeconfig or a manifest is looked for. */
Lines distribution_places(void);

/* The items of one of the lists above. */
Lines distribution_list(const char *list);
