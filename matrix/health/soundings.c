/* Which of etcd's endpoints are asked what. */
#include "matrix/health/state.h"

/* A member answers all of these from memory. */
constexpr usec_t PATIENCE = 3 * SECOND;

enum {
    MOST_SOUNDINGS = 64,
    REPLY_LIMIT = 256 << 10,
    METRICS_LIMIT = 16 << 20,
};

uint64_t sounding_member(const Sounding *sounding) {
    if (sounding->status.id)
        return sounding->status.id;
    return sounding->sample.id ? sounding->sample.id : sounding->expected;
}

static void replied(Sounding *sounding) {
    sounding->pending--;
    health_replied(sounding->health);
}

static void note_gap(Sounding *sounding, const char *subject, const Reply *reply) {
    AUTO_FREE char *problem = reply_problem(reply), *endpoint = url_endpoint(&sounding->url);
    lines_add(&sounding->unchecked, "%s at %s: %s", subject, endpoint,
              problem ? problem : "the answer is not etcd's");
}

static bool on_metrics_piece(const char *bytes, size_t size, void *user) {
    Sounding *sounding = user;
    metrics_reader_feed(&sounding->reader, bytes, size);
    return sounding->reader.total <= METRICS_LIMIT;
}

static void on_metrics(const Reply *reply, void *user) {
    Sounding *sounding = user;
    if (reply->problem || sounding->reader.total > METRICS_LIMIT || !sounding->sample.id) {
        sounding->sample = (EtcdSample){};
        note_gap(sounding, "etcd's disk and peer figures", reply);
    }
    sounding->sample.taken = clock_monotonic();
    replied(sounding);
}

static void on_status(const Reply *reply, void *user) {
    Sounding *sounding = user;
    sounding->status = etcd_status_parse(&reply->body);
    if (!sounding->status.id)
        note_gap(sounding, "etcd's raft term and alarms", reply);
    replied(sounding);
}

static void on_members(const Reply *reply, void *user) {
    Sounding *sounding = user;
    sounding->members = etcd_members_parse(&reply->body);
    replied(sounding);
}

static void ask(Sounding *sounding, const char *resource, Request request, FetchDone *done) {
    request.limit = REPLY_LIMIT;
    request.deadline = clock_monotonic() + PATIENCE;
    sounding->pending++;
    health_ask(sounding->health, &sounding->way, &sounding->url, resource, request, done, sounding);
}

/* The list of alarms is not asked for: that request goes through raft. The status has them. */
static void sound(Health *health, const Contact *way, const Url *url, uint64_t expected) {
    if (health->soundings.count >= MOST_SOUNDINGS)
        return;
    Sounding *sounding = ARRAY_PUSH(&health->soundings, NEW(Sounding));
    *sounding = (Sounding){.health = health,
                           .url = url_copy(url),
                           .way = *way,
                           .expected = expected,
                           .reader = {etcd_sample_take, &sounding->sample}};
    Request post = {.body = "{}", .headers = {"Content-Type: application/json"}};
    ask(sounding, "/metrics", (Request){.stream = on_metrics_piece}, on_metrics);
    ask(sounding, "/v3/maintenance/status", post, on_status);
    if (!expected)
        ask(sounding, "/v3/cluster/member/list", post, on_members);
}

void etcd_answered(Health *health, const Contact *contact, const Attempt *attempt) {
    const Buffer *body = &attempt->http.body;
    if (!body->size || !strstr(body->data, "\"health\""))
        return;
    FOREACH (sounding, &health->soundings)
        if ((*sounding)->way.path == contact->path &&
            address_equal(&(*sounding)->way.address, &contact->address))
            return;
    sound(health, contact, &contact->path->url, 0);
}

void etcd_peer_answered(Health *health, const Contact *contact) {
    FOREACH (peer, &health->peers)
        if ((*peer)->contact.path == contact->path)
            return;
    PeerContact *peer = ARRAY_PUSH(&health->peers, NEW(PeerContact));
    *peer = (PeerContact){.health = health, .contact = *contact};
}

static bool runs_here(const EtcdMember *member, const Node *node) {
    FOREACH (component, &node->components)
        if (text_equal(component->name, "etcd") &&
            text_equal(component_flag(component, "name"), member->name))
            return true;
    return false;
}

bool path_leads_to(const Path *path, const EtcdMember *member, const Node *node) {
    if (path->skipped || (path->service != SERVICE_ETCD && path->service != SERVICE_ETCD_PEER))
        return false;
    FOREACH (text, path->service == SERVICE_ETCD ? &member->client_urls : &member->peer_urls) {
        AUTO_CLEAR(url_clear) Url url = {};
        if (url_parse(*text, SCHEME_HTTP, &url, nullptr) < 0 || url.port != path->url.port)
            continue;
        /* Every member may call itself localhost. */
        if (host_is_loopback(path->url.host) && path->service == SERVICE_ETCD
                ? runs_here(member, node)
                : text_equal(url.host, path->url.host))
            return true;
    }
    return false;
}

/* Whether the member is asked already, or will be if its path answers. */
static bool is_covered(const Health *health, const EtcdMember *member) {
    FOREACH (sounding, &health->soundings)
        if (sounding_member(*sounding) == member->id || (*sounding)->expected == member->id)
            return true;
    FOREACH (path, &health->plan->paths)
        if ((*path)->service == SERVICE_ETCD && path_leads_to(*path, member, &health->plan->node))
            return true;
    return false;
}

/* The apiserver's path to a port like this one, whose credential the member will accept too. */
static const Path *model_for(const Plan *plan, const Url *url) {
    FOREACH (each, &plan->paths) {
        const Path *path = *each;
        const Credential *credential = path->credential;
        if (path->kind == KIND_APISERVER_ETCD && !path->skipped && !path->grpc_only &&
            path->url.scheme == url->scheme && path->url.port == url->port &&
            !(credential &&
              (credential->token || credential->ca_unreadable || credential->identity_unreadable)))
            return path;
    }
    return nullptr;
}

/* A list cannot send whyconn to a new host: the URL's must be that of a direct path to a peer. */
static bool locate(const Health *health, const Url *url, Address *address) {
    FOREACH (each, &health->plan->paths) {
        const Path *path = *each;
        if (path->kind != KIND_ETCD_PEER || path->skipped || proxy_used(&path->proxy) ||
            !text_equal(path->url.host, url->host))
            continue;
        if (url_literal(url, address))
            return true;
        FOREACH (peer, &health->peers)
            if ((*peer)->contact.path == path) {
                *address = address_with_port(&(*peer)->contact.address, url->port);
                return true;
            }
    }
    return false;
}

/* A stacked control plane's apiserver knows only its own node's member. */
static void sound_others(Health *health, const EtcdMembers *members) {
    FOREACH (member, members)
        FOREACH (text, &member->client_urls) {
            AUTO_CLEAR(url_clear) Url url = {};
            Contact way = {};
            if (!is_covered(health, member) && url_parse(*text, SCHEME_HTTP, &url, nullptr) == 0 &&
                (way.path = model_for(health->plan, &url)) && locate(health, &url, &way.address))
                sound(health, &way, &url, member->id);
        }
}

static void on_peer_members(const Reply *reply, void *user) {
    PeerContact *peer = user;
    peer->members = etcd_members_parse(&reply->body);
    health_replied(peer->health);
}

static bool lists_peer(const Health *health, const EtcdMembers *members, const PeerContact *peer) {
    FOREACH (member, members)
        if (path_leads_to(peer->contact.path, member, &health->plan->node))
            return true;
    return false;
}

static bool needs_list(const Health *health, const PeerContact *peer) {
    FOREACH (sounding, &health->soundings)
        if (lists_peer(health, &(*sounding)->members, peer))
            return false;
    FOREACH (other, &health->peers)
        if ((*other)->asked && (*other)->contact.path->url.port == peer->contact.path->url.port)
            return false;
    FOREACH (path, &health->plan->paths)
        if ((*path)->service == SERVICE_ETCD && !(*path)->skipped)
            return true;
    return false;
}

/* The member on this node may be down, or have no JSON gateway, as under k3s and RKE2. */
static void ask_peers(Health *health) {
    FOREACH (each, &health->peers) {
        PeerContact *peer = *each;
        if (!needs_list(health, peer))
            continue;
        peer->asked = true;
        Request request = {
            .http1 = true, .limit = REPLY_LIMIT, .deadline = clock_monotonic() + PATIENCE};
        health_ask(health, &peer->contact, &peer->contact.path->url, "/members", request,
                   on_peer_members, peer);
    }
}

void etcd_pursue(Health *health, bool settled) {
    /* Until the paths' own members have said who they are, one could be asked twice. */
    FOREACH (sounding, &health->soundings)
        if (!(*sounding)->expected && (*sounding)->pending && !sounding_member(*sounding))
            return;
    /* The array grows meanwhile. */
    for (size_t i = 0; i < health->soundings.count; i++)
        sound_others(health, &health->soundings.items[i]->members);
    FOREACH (peer, &health->peers)
        sound_others(health, &(*peer)->members);
    if (settled && !health->pending)
        ask_peers(health);
}

void etcd_forget(Health *health) {
    FOREACH (each, &health->soundings) {
        Sounding *sounding = *each;
        url_clear(&sounding->url);
        etcd_status_clear(&sounding->status);
        etcd_members_clear(&sounding->members);
        lines_clear(&sounding->unchecked);
        free(sounding);
    }
    FOREACH (peer, &health->peers) {
        etcd_members_clear(&(*peer)->members);
        free(*peer);
    }
    ARRAY_CLEAR(&health->soundings);
    ARRAY_CLEAR(&health->peers);
}
