#include "prober/dial/resolver.h"

#include "prober/base/file.h"
#include "prober/dial/gate.h"
#include "prober/dial/name_files.h"
#include "prober/dial/nameserver.h"

#include <limits.h>
#include <unistd.h>

/* After this long, every name is asked for at every server... */
constexpr usec_t ASK_ALL_AFTER = 500 * MILLISECOND;
/* ...and after this long an address counts although an earlier question is still open. */
constexpr usec_t SETTLE_AFTER = 1500 * MILLISECOND;

enum {
    MOST_OPEN_LOOKUPS = 1024,
    MOST_ADDRESSES = 256,
};

/* One name at one server. */
typedef struct Pair {
    Question v4, v6;
} Pair;

typedef struct Waiter {
    Resolved *callback;
    void *user;
} Waiter;

typedef struct Lookup {
    Ticket ticket;
    Resolver *resolver;
    DnsFacts facts;
    Addresses addresses;
    ARRAY(Waiter) waiters;
    Pair *pairs; /* for each of facts.names, one for each server: the order in which Go asks */
    size_t pair_count;
    usec_t began;
    struct event *timer;
} Lookup;

struct Resolver {
    struct event_base *base;
    NameFiles files;
    usec_t patience;
    Gate *gate;    /* null until the files are read */
    char *trouble; /* why they could not be */
    ResolverConfig config;
    HostsFile hosts;
    ARRAY(Nameserver *) servers;
    Map by_name;
    ARRAY(Lookup *) lookups;
};

static bool pair_has(const Pair *pair, Answer answer) {
    return pair->v4.answer == answer || pair->v6.answer == answer;
}

/* With one family unanswered, a name may well exist. */
static bool pair_denies(const Pair *pair) {
    return pair->v4.answer == ANSWER_NO_SUCH_NAME && pair->v6.answer == ANSWER_NO_SUCH_NAME;
}

static size_t server_count(const Lookup *lookup) {
    return lookup->resolver->config.servers.count;
}

static AddressText server_of(const Lookup *lookup, const Pair *pair) {
    size_t index = (size_t)(pair - lookup->pairs) % server_count(lookup);
    return address_host_text(&lookup->resolver->config.servers.items[index]);
}

static void on_answer(void *user) {
    event_active(((Lookup *)user)->timer, EV_TIMEOUT, 0);
}

static void ask(Lookup *lookup, size_t index) {
    Pair *pair = &lookup->pairs[index];
    if (!pair_has(pair, ANSWER_NOT_ASKED))
        return;
    Nameserver *server = lookup->resolver->servers.items[index % server_count(lookup)];
    const char *name = lookup->facts.names.items[index / server_count(lookup)];
    pair->v4 = pair->v6 = (Question){.changed = on_answer, .user = lookup};
    nameserver_ask(server, name, AF_INET, &pair->v4);
    nameserver_ask(server, name, AF_INET6, &pair->v6);
}

static void add_addresses(Lookup *lookup, const Addresses *addresses) {
    FOREACH (address, addresses)
        if (lookup->addresses.count < MOST_ADDRESSES &&
            !addresses_contain(&lookup->addresses, address))
            ARRAY_PUSH(&lookup->addresses, *address);
}

/* Notes each server that let down a question that Go would have asked before `end`. */
static void note_complaints(Lookup *lookup, const Pair *end) {
    for (size_t i = 0; lookup->pairs + i < end; i++) {
        const Pair *pair = &lookup->pairs[i];
        const Question *failed = pair->v4.answer == ANSWER_FAILED ? &pair->v4 : &pair->v6;
        bool half = !pair_has(pair, ANSWER_NOT_ASKED) && pair->v4.answer != pair->v6.answer;
        if (pair_denies(pair))
            i += server_count(lookup) - 1 - i % server_count(lookup);
        else if (pair_has(pair, ANSWER_FAILED) || pair_has(pair, ANSWER_AWAITED))
            lines_add_once(&lookup->facts.complaints, "nameserver %s %s%s",
                           server_of(lookup, pair).text,
                           failed->answer == ANSWER_FAILED ? failed->failure : "does not answer",
                           half ? " for one address family" : "");
    }
}

static void conclude(Lookup *lookup, DnsOutcome outcome, const Pair *deciding) {
    DnsFacts *facts = &lookup->facts;
    facts->outcome = outcome;
    facts->time = clock_monotonic() - lookup->began;
    if (outcome == DNS_TROUBLE)
        lines_add(&facts->complaints, "whyconn lacks the memory or descriptors to ask DNS");
    else
        note_complaints(lookup,
                        outcome == DNS_FOUND ? deciding + 1 : lookup->pairs + lookup->pair_count);
    if (deciding) {
        facts->source = text_format("nameserver %s", server_of(lookup, deciding).text);
        add_addresses(lookup, &deciding->v4.addresses);
        add_addresses(lookup, &deciding->v6.addresses);
    }
    event_del(lookup->timer);
    gate_leave(lookup->resolver->gate, &lookup->ticket);
    FOREACH (waiter, &lookup->waiters)
        waiter->callback(waiter->user, &lookup->addresses, facts);
}

/* Goes through the questions in Go's order, asking as it goes. An open question stops it, unless
 * it is time to `overtake`. Returns whether the look-up is over. */
static bool walk(Lookup *lookup, bool overtake, bool last_chance) {
    const Pair *denial = nullptr;
    bool open = false;
    size_t denied = 0, servers = server_count(lookup);
    for (size_t i = 0; i < lookup->pair_count; i++) {
        const Pair *pair = &lookup->pairs[i];
        ask(lookup, i);
        if (pair_has(pair, ANSWER_AWAITED) && !overtake)
            return false;
        open = open || pair_has(pair, ANSWER_AWAITED);
        if (pair_has(pair, ANSWER_FOUND) || pair_has(pair, ANSWER_TROUBLE)) {
            conclude(lookup, pair_has(pair, ANSWER_FOUND) ? DNS_FOUND : DNS_TROUBLE, pair);
            return true;
        }
        if (pair_denies(pair)) {
            denial = pair;
            denied++;
            i += servers - 1 - i % servers;
        }
    }
    if (open && !last_chance)
        return false;
    bool all_denied = denied == lookup->facts.names.count;
    conclude(lookup, all_denied ? DNS_NOT_FOUND : DNS_FAILING, all_denied ? denial : nullptr);
    return true;
}

static void consider(evutil_socket_t fd, short what, void *user) {
    Lookup *lookup = user;
    if (lookup->facts.outcome != DNS_UNFINISHED)
        return;
    usec_t age = clock_monotonic() - lookup->began, patience = lookup->resolver->patience;
    usec_t ask_all = patience > 2 * ASK_ALL_AFTER ? ASK_ALL_AFTER : patience / 2;
    usec_t settle = patience > SETTLE_AFTER ? SETTLE_AFTER : patience;
    for (size_t i = 0; age >= ask_all && i < lookup->pair_count; i++)
        ask(lookup, i);
    if (walk(lookup, age >= settle, age >= patience))
        return;
    usec_t next = age < ask_all ? ask_all : age < settle ? settle : patience;
    struct timeval delay = duration_timeval(next - age);
    /* Adding a timer would cancel the call that an immediate answer has just asked for. */
    if (!event_pending(lookup->timer, EV_TIMEOUT, nullptr))
        event_add(lookup->timer, &delay);
}

static void admit(Ticket *ticket) {
    Lookup *lookup = (Lookup *)ticket;
    lookup->began = clock_monotonic();
    on_answer(lookup);
}

/* Like Go, this takes a file that is missing or forbidden for an empty one. */
static char *read_or_empty(Resolver *resolver, const char *path) {
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    Error error;
    int result = file_read_under(nullptr, path, FILE_LIMIT, &content, &error);
    if (result == -EMFILE || result == -ENFILE || result == -EFBIG || result == -EIO)
        text_set(&resolver->trouble, "%s", error.message);
    return xstrdup(result < 0 ? "" : file_text(&content));
}

static void read_files(Resolver *resolver) {
    char hostname[HOST_NAME_MAX + 1] = "";
    gethostname(hostname, HOST_NAME_MAX);
    AUTO_FREE char *config = read_or_empty(resolver, resolver->files.resolv_conf);
    AUTO_FREE char *hosts = read_or_empty(resolver, resolver->files.hosts);
    resolver->config = resolver_config_parse(config, hostname);
    resolver->hosts = hosts_file_parse(hosts);
    resolver->gate = gate_new(resolver->base, MOST_OPEN_LOOKUPS);
}

static void start_asking(Lookup *lookup) {
    Resolver *resolver = lookup->resolver;
    const ResolverConfig *config = &resolver->config;
    if (!resolver->servers.count)
        FOREACH (server, &config->servers)
            ARRAY_PUSH(&resolver->servers, nameserver_new(resolver->base, server, config->use_tcp));
    lookup->facts.names = resolver_config_candidates(config, lookup->facts.name);
    lookup->pair_count = lookup->facts.names.count * config->servers.count;
    lookup->pairs = xcalloc(lookup->pair_count, sizeof(Pair));
    lookup->timer = evtimer_new(resolver->base, consider, lookup);
    gate_enter(resolver->gate, &lookup->ticket, &config->servers.items[0]);
}

static Lookup *lookup_new(Resolver *resolver, const char *name) {
    if (!resolver->gate)
        read_files(resolver);
    Lookup *lookup = NEW(Lookup);
    *lookup = (Lookup){
        .ticket.admit = admit,
        .resolver = resolver,
        .facts = {.outcome = DNS_UNFINISHED, .files = resolver->files, .name = xstrdup(name)}};
    ARRAY_PUSH(&resolver->lookups, lookup);
    const Addresses *listed = hosts_file_find(&resolver->hosts, name);
    if (resolver->trouble) {
        lookup->facts.outcome = DNS_TROUBLE;
        lines_add(&lookup->facts.complaints, "whyconn cannot read %s", resolver->trouble);
    } else if (listed) {
        lookup->facts.outcome = DNS_FOUND;
        lookup->facts.source = xstrdup(resolver->files.hosts);
        add_addresses(lookup, listed);
    } else {
        start_asking(lookup);
    }
    return lookup;
}

void resolver_find(Resolver *resolver, const char *host, Resolved *callback, void *user) {
    Address literal;
    if (address_parse(host, 0, &literal) == 0) {
        callback(user, &(Addresses){&literal, 1}, &(DnsFacts){});
        return;
    }
    void **slot = map_text_slot(&resolver->by_name, host);
    if (!*slot)
        *slot = lookup_new(resolver, host);
    Lookup *lookup = *slot;
    if (lookup->facts.outcome == DNS_UNFINISHED)
        ARRAY_PUSH(&lookup->waiters, ((Waiter){callback, user}));
    else
        callback(user, &lookup->addresses, &lookup->facts);
}

Resolver *resolver_new(struct event_base *base, const NameFiles *files, usec_t patience) {
    Resolver *resolver = NEW(Resolver);
    *resolver = (Resolver){.base = base, .files = *files, .patience = patience};
    return resolver;
}

static void lookup_free(Lookup *lookup) {
    for (size_t i = 0; i < lookup->pair_count; i++) {
        ARRAY_CLEAR(&lookup->pairs[i].v4.addresses);
        ARRAY_CLEAR(&lookup->pairs[i].v6.addresses);
    }
    if (lookup->timer)
        event_free(lookup->timer);
    dns_facts_clear(&lookup->facts);
    ARRAY_CLEAR(&lookup->addresses);
    ARRAY_CLEAR(&lookup->waiters);
    free(lookup->pairs);
    free(lookup);
}

void resolver_free(Resolver *resolver) {
    if (!resolver)
        return;
    FOREACH (server, &resolver->servers)
        nameserver_free(*server);
    FOREACH (lookup, &resolver->lookups)
        lookup_free(*lookup);
    ARRAY_CLEAR(&resolver->servers);
    ARRAY_CLEAR(&resolver->lookups);
    map_clear(&resolver->by_name);
    resolver_config_clear(&resolver->config);
    hosts_file_clear(&resolver->hosts);
    gate_free(resolver->gate);
    free(resolver->trouble);
    free(resolver);
}
