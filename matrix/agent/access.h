/* An agent's way to the API. It knows several addresses and moves on when one fails, so that it
 * depends on neither the Service IP nor DNS. */
#pragma once

#include "matrix/fetch.h"

/* Borrowed; null or empty where the user gave none. */
typedef struct AccessOptions {
    const char *kubeconfig; /* in place of the service account */
    const char *namespace;
    Lines apiservers; /* URLs to try first */
} AccessOptions;

typedef struct Access Access;

typedef struct AccessCounts {
    uint64_t requests, bytes;
} AccessCounts;

/* Sets `access` to null outside a pod if no kubeconfig is named. `options` outlives the result. */
int access_open(struct event_base *base, const AccessOptions *options, Access **access,
                Error *error);
/* Cancels what is under way. */
void access_free(Access *access);

const char *access_namespace(const Access *access);
/* Where the service account or the kubeconfig says that the API is. */
const Url *access_server(const Access *access);
/* What to probe an apiserver with: no token, and so nothing that expires in an outage. */
Credential *access_probing_credential(const Access *access);
/* For its users to add the bytes that they get. */
AccessCounts *access_counts(Access *access);

/* Another address of the API. It gets the token only if it proves to be the cluster's. */
void access_learn(Access *access, const Address *address);

/* GETs `path`, with its query. This fills in the request's destination and credential. */
Fetch *access_get(Access *access, const char *path, Request request, FetchDone *done, void *user);
/* Names the address now in use. Of the requests that fail there, only the first moves on. */
unsigned access_turn(const Access *access);
void access_failed(Access *access, unsigned turn);
