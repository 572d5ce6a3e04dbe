/* What the parts of discovery share. Nothing outside matrix/discover includes this. */
#pragma once

#include "matrix/discover/discover.h"
#include "matrix/discover/kubeconfig.h"
#include "matrix/discover/survey.h"
#include "matrix/fetch.h"

#define READY_REQUEST "/readyz?verbose"
#define HEALTH_REQUEST "/healthz"

/* Someone who dials the apiserver: a component, the user or a pod. */
typedef struct Client {
    const Program *program;
    Kubeconfig config;
    Path *path;
    Address answered; /* where its path was first answered; no address until then */
    /* The first path with its identity to be answered, and where. Enquiries go this way, so they
     * also pass a balancer that is down. */
    const Path *way;
    Address way_address;
} Client;

typedef struct Enquiry Enquiry;

struct Discovery {
    const DiscoverOptions *options;
    Plan *plan;
    Survey survey;
    Keyring keyring;
    Program *self; /* whyconn, for its environment */
    const Program *apiserver, *kubelet;

    ARRAY(Client *) clients; /* the kubelet first */
    Client *node_client;     /* the one that asks the API about this node, or null */
    Client *user_client;     /* from the user's kubeconfig or service account, or null */
    Client *nodes_client;    /* the one that lists the Nodes, or null */
    Map paths;               /* by kind, component and URL */

    Fetcher *fetcher;
    DiscoveryProgress *progress;
    void *user;
    ARRAY(Enquiry *) enquiries; /* those under way */

    /* What the API said about the Service and its endpoints, until both have answered. */
    Addresses endpoints;
    Address service;
    unsigned service_replies_due;
    size_t nodes_listed, pages_asked;
    Lines members_asked; /* the origins of the peers that were */
};

/* paths.c */

/* Takes over `path`, and returns it or the like one that the plan has already. */
Path *discovery_add(Discovery *discovery, Path *path);
/* `program` dials it, with this credential and through the proxy of its environment. */
Path *path_dialled_by(const Program *program, Path *path, Credential *credential, Lines *notices);
PRINTF_LIKE(4, 5) void discovery_skip(Discovery *discovery, PathKind kind, const char *origin,
                                      const char *reason, ...);
/* The first path of that kind to the host and port, or null. */
Path *discovery_find(const Discovery *discovery, PathKind kind, const Url *url);
/* What a kubelet gets: the apiserver's own view of it, or with a null `apiserver`, no checks. */
Credential *kubelet_credential(Discovery *discovery, const Program *apiserver);

/* clients.c */

void clients_add_components(Discovery *discovery);
/* Adds the user's kubeconfig or service account where it is asked for or needed. */
int clients_add_user(Discovery *discovery, Error *error);
/* Decides who makes which enquiry. */
void clients_choose(Discovery *discovery);
/* A path to another address of the client's apiservers, without its token or its proxy. */
Path *client_path_to(Discovery *discovery, const Client *client, PathKind kind, Url url,
                     const char *origin);
bool client_has_identity(const Client *client);
/* Whether the client dials this node's own apiserver by loopback. */
bool client_is_local(const Discovery *discovery, const Client *client);
void client_free(Client *client);

/* etcd.c */

#define MEMBERSHIP_UNCHECKED "whether it is still a member: --initial-cluster is never updated"

void etcd_add_paths(Discovery *discovery);
/* Returns the plan's path to that peer URL, or null if it is no URL. */
Path *etcd_add_peer(Discovery *discovery, const Program *etcd, const char *url, const char *origin,
                    bool optional);

/* members.c */

/* Asks the first peer of each etcd that answers. */
void members_ask(Discovery *discovery, const Path *peer, const Address *address);

/* external.c */

int external_add_configured(Discovery *discovery, Error *error);
/* An address of this node that the user did not name. */
void external_add(Discovery *discovery, const char *literal, const char *origin);

/* enquiry.c */

/* `problem` is null if the status was 200. */
typedef void EnquiryDone(Discovery *discovery, const Reply *reply, const char *problem);
/* `subject` says what is asked for, should it stay unanswered. */
void enquiry_start(Discovery *discovery, const Request *request, const char *subject,
                   EnquiryDone *done);
/* A GET that the client makes by its way. */
void enquiry_ask_api(Discovery *discovery, const Client *client, const char *request,
                     const char *subject, EnquiryDone *done);
/* Tells `notices`, unless it is null, what stays unanswered. */
void enquiries_cancel(Discovery *discovery, Lines *notices);

/* api.c */

void api_ask_about_node(Discovery *discovery);
void api_list_nodes(Discovery *discovery);

/* cloud.c */

int cloud_check(const DiscoverOptions *options, Error *error);
void cloud_ask(Discovery *discovery);
