/* etcd's real members. Its flags list those of the day it joined: later ones are missing, and
 * replaced ones would look like a fault. */
#include "matrix/discover/state.h"
#include "matrix/health/answers.h"

constexpr usec_t PATIENCE = 2 * SECOND;
#define MEMBERS "etcd's member list"

enum {
    REPLY_LIMIT = 1 << 20
};

static bool is_peer_of(const Path *path, const Program *etcd) {
    return path->kind == KIND_ETCD_PEER && !path->skipped &&
           text_equal(path->origin, etcd->component.origin);
}

/* `voting` leaves out learners, which nothing depends on yet. */
static Lines peer_urls(const EtcdMembers *members, bool voting) {
    Lines urls = {};
    FOREACH (member, members)
        if (!voting || !member->learner)
            lines_merge(&urls, &member->peer_urls);
    return urls;
}

static bool names_peer(const Lines *urls, const Url *peer) {
    FOREACH (text, urls) {
        AUTO_CLEAR(url_clear) Url url = {};
        if (url_parse(*text, SCHEME_HTTP, &url, nullptr) == 0 && url.port == peer->port &&
            text_equal(url.host, peer->host))
            return true;
    }
    return false;
}

/* A node may run several etcd clusters, and a list is that of the one whose member it names. */
static bool lists_member(const Lines *urls, const Program *etcd) {
    AUTO_CLEAR(lines_clear) Lines own = program_list(etcd, "initial-advertise-peer-urls");
    FOREACH (url, &own)
        if (lines_contain(urls, *url))
            return true;
    return false;
}

static void drop_line(Lines *lines, const char *unwanted) {
    FOREACH (line, lines)
        if (text_equal(*line, unwanted)) {
            free(*line);
            *line = lines->items[--lines->count];
        }
}

static void reconcile(Discovery *discovery, const Program *etcd, const EtcdMembers *members) {
    AUTO_CLEAR(lines_clear) Lines all = peer_urls(members, false);
    AUTO_CLEAR(lines_clear) Lines voting = peer_urls(members, true);
    if (!lists_member(&all, etcd))
        return;
    FOREACH (entry, &discovery->plan->paths) {
        Path *path = *entry;
        if (!is_peer_of(path, etcd))
            continue;
        drop_line(&path->unchecked, MEMBERSHIP_UNCHECKED);
        path->optional |= !names_peer(&voting, &path->url);
        if (!names_peer(&all, &path->url))
            path->skipped = xstrdup("no longer a member, although --initial-cluster lists it");
    }
    FOREACH (url, &all)
        etcd_add_peer(discovery, etcd, *url, MEMBERS, !lines_contain(&voting, *url));
}

/* Without an answer the flags stand, and their paths say so. */
static void on_members(Discovery *discovery, const Reply *reply, const char *problem) {
    if (problem) {
        lines_add_once(&discovery->plan->notices, "%s", problem);
        return;
    }
    AUTO_CLEAR(etcd_members_clear) EtcdMembers members = etcd_members_parse(&reply->body);
    FOREACH (program, &discovery->survey.programs)
        if (program_is(*program, ETCD))
            reconcile(discovery, *program, &members);
}

void members_ask(Discovery *discovery, const Path *peer, const Address *address) {
    if (text_equal(peer->origin, MEMBERS) || lines_contain(&discovery->members_asked, peer->origin))
        return;
    lines_add(&discovery->members_asked, "%s", peer->origin);
    AUTO_CLEAR(url_clear) Url url =
        url_make(peer->url.scheme, peer->url.host, peer->url.port, "/members");
    enquiry_start(discovery,
                  &(Request){.url = &url,
                             .address = *address,
                             .credential = peer->credential,
                             .proxy = &peer->proxy,
                             .http1 = true,
                             .limit = REPLY_LIMIT,
                             .deadline = clock_monotonic() + PATIENCE},
                  MEMBERS, on_members);
}
