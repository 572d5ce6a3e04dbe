/* Where a client finds the API and who it is there, read as client-go reads it. */
#pragma once

#include "matrix/discover/exec_plugin.h"
#include "matrix/discover/keyring.h"
#include "prober/proxy.h"

/* The selected context. It owns all but the credential, which is the keyring's. */
typedef struct Kubeconfig {
    char *origin; /* the file that names the server */
    Url server;   /* its path is the prefix of every request, with no slash at the end */
    char *server_name;
    Proxy proxy;            /* from proxy-url; if unused, the environment decides */
    Credential *credential; /* null for plain HTTP */
    ExecPlugin plugin;      /* kept only from the user's own files, and not run */
    bool in_cluster;        /* it is a pod's service account */
} Kubeconfig;

void kubeconfig_clear(Kubeconfig *config);

/* Merges `files`, skipping those that are missing. `context` may be null for the current one.
 * Returns -ENOENT if all are missing. */
int kubeconfig_load(const View *view, const Lines *files, const char *context, Keyring *keyring,
                    Kubeconfig *config, Error *error);
/* Whether the file is there, sound or not, and does not say that it is something else. */
bool kubeconfig_present(const View *view, const char *path);
/* The user's own: `file` alone if it is not null, else KUBECONFIG, else ~/.kube/config. */
int kubeconfig_load_own(const char *file, const char *context, Keyring *keyring, Kubeconfig *config,
                        Error *error);
/* The service account of the pod that whyconn runs in. Returns -ENOENT outside one. */
int kubeconfig_load_in_cluster(const View *view, Keyring *keyring, Kubeconfig *config,
                               Error *error);

/* The URL of `request`, such as "/version", on that server. */
Url kubeconfig_url(const Kubeconfig *config, const char *request);

/* A name in every apiserver's certificate. */
#define API_SERVICE_NAME "kubernetes.default.svc"
#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"
