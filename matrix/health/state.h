/* What the files of this folder share. */
#pragma once

#include "matrix/fetch.h"
#include "matrix/health/history.h"

/* A path that answered, and where. */
typedef struct Contact {
    const Path *path;
    Address address; /* its proxy's, if it has one */
} Contact;

/* The questions to one client endpoint of etcd, and the answers. */
typedef struct Sounding {
    Health *health;
    Url url;
    Contact way;       /* the path whose credential it uses, and the address that it dials */
    uint64_t expected; /* the member that a list led it to; 0 if the path itself answered */
    unsigned pending;

    MetricsReader reader;
    EtcdSample sample;
    EtcdStatus status;
    EtcdMembers members;
    Lines unchecked;
} Sounding;

/* A peer port, which is asked for the members where no client port tells them. */
typedef struct PeerContact {
    Health *health;
    Contact contact;
    bool asked;
    EtcdMembers members;
} PeerContact;

typedef struct Look Look;

struct Health {
    const Plan *plan;
    HealthHistory *history;
    HealthProgress *progress;
    void *user;

    Fetcher *fetcher;
    unsigned pending;
    ARRAY(Sounding *) soundings;
    ARRAY(PeerContact *) peers;
    ARRAY(Look *) looks;
};

/* Asks `url`'s server for `resource`, with the path's credential. `request` gives the rest. `done`
 * must end with health_replied. */
void health_ask(Health *health, const Contact *way, const Url *url, const char *resource,
                Request request, FetchDone *done, void *user);
void health_replied(Health *health);
/* "HTTP 403", or libcurl's words; null for a whole reply with status 200. The caller frees it. */
char *reply_problem(const Reply *reply);
/* The evidence's facts, made if need be. */
ServiceFacts *facts_of(Evidence *evidence);

/* soundings.c */
void etcd_answered(Health *health, const Contact *contact, const Attempt *attempt);
void etcd_peer_answered(Health *health, const Contact *contact);
void etcd_pursue(Health *health, bool settled);
void etcd_forget(Health *health);
/* The member that answered, or else the one that was meant to; 0 if neither is known. */
uint64_t sounding_member(const Sounding *sounding);
/* Whether a path to etcd's client or peer port is one to this member, by the member's URLs. */
bool path_leads_to(const Path *path, const EtcdMember *member, const Node *node);

/* clusters.c */
void etcd_attach(Health *health, const Probes *probes);

/* apiserver.c */
void apiserver_answered(Health *health, const Contact *contact, const Attempt *attempt);
void apiserver_attach(Health *health, const Probes *probes);
void apiserver_forget(Health *health);
