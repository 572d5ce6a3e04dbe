/* Finding a node's paths: first from its processes and files, then from whatever answers. */
#pragma once

#include "matrix/plan.h"

#include <event2/event.h>

/* Borrowed strings; null where the user gave none. */
typedef struct DiscoverOptions {
    const char *root;
    bool only_needed_files; /* the other components' kubeconfigs are left out of `root` by design */
    const char *kubeconfig, *context;
    Lines external_ips;
    bool nodes;
    const char *cloud; /* "aws", "gcp" or "azure" */
    const char *metadata_url;
} DiscoverOptions;

typedef struct Discovery Discovery;

/* Fills the empty plan and sends no packet. It fails if an option is wrong or nothing was found;
 * the error then says where it looked and what to pass. `options` and `plan` outlive the result. */
int discovery_open(const DiscoverOptions *options, Plan *plan, Discovery **discovery, Error *error);
void discovery_free(Discovery *discovery);
DEFINE_AUTO(Discovery, discovery_free)

/* Called from the event loop after paths were appended to the plan or an enquiry ended. */
typedef void DiscoveryProgress(void *user);

/* Lets discovery use the network, and starts what needs no apiserver: the cloud's metadata.
 * Call it before the first probe: under `nodes` it waits for the user's exec plugin. */
void discovery_start(Discovery *discovery, struct event_base *base, DiscoveryProgress *progress,
                     void *user);
/* A path of the plan got an HTTP answer from a verified server at `address` (its proxy's, if it
 * has one). The first that leads to the API starts the enquiries there, and the first etcd peer is
 * asked for the members. A peer that turns out to have left becomes `skipped`. */
void discovery_answered(Discovery *discovery, const Path *path, const Address *address);
/* Whether an enquiry is under way. Each ends by itself within a few seconds. */
bool discovery_busy(const Discovery *discovery);
/* Ends what is under way, and notes in the plan what could not be asked. It adds no path but
 * skipped ones. */
void discovery_finish(Discovery *discovery);
