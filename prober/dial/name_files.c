#include "prober/dial/name_files.h"

enum {
    MOST_SERVERS = 3,
    MOST_SEARCH_DOMAINS = 32,
    MOST_NDOTS = 15,
    NAME_LIMIT = 253,
    DNS_PORT = 53,
};

static size_t size_without_dot(const char *name) {
    return strlen(name) - text_ends_with(name, ".");
}

static void add_server(ResolverConfig *config, const char *literal) {
    Address server;
    if (config->servers.count < MOST_SERVERS && address_parse(literal, DNS_PORT, &server) == 0)
        ARRAY_PUSH(&config->servers, server);
}

static void take_option(ResolverConfig *config, const char *option) {
    const char *ndots = text_after(option, "ndots:");
    uint64_t number;
    if (ndots && text_to_unsigned(ndots, UINT64_MAX, &number) == 0)
        config->ndots = number < MOST_NDOTS ? (unsigned)number : MOST_NDOTS;
    if (text_equal(option, "use-vc") || text_equal(option, "usevc") || text_equal(option, "tcp"))
        config->use_tcp = true;
}

static void take_directive(ResolverConfig *config, const Lines *words) {
    const char *directive = words->items[0];
    bool search = text_equal(directive, "search") || text_equal(directive, "domain");
    if (text_equal(directive, "nameserver"))
        add_server(config, words->items[1]);
    if (search)
        lines_clear(&config->search);
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        if (search && size_without_dot(word) && config->search.count < MOST_SEARCH_DOMAINS)
            ARRAY_PUSH(&config->search, xstrndup(word, size_without_dot(word)));
        if (text_equal(directive, "options"))
            take_option(config, word);
    }
}

static Lines words_before_comment(char *line) {
    line[strcspn(line, "#;")] = '\0';
    return lines_split(line, " \t");
}

ResolverConfig resolver_config_parse(const char *text, const char *hostname) {
    ResolverConfig config = {.ndots = 1};
    const char *domain = strchr(hostname, '.');
    if (domain && domain[1])
        lines_add(&config.search, "%s", domain + 1);
    AUTO_CLEAR(lines_clear) Lines lines = lines_split(text, "\r\n");
    FOREACH (line, &lines) {
        AUTO_CLEAR(lines_clear) Lines words = words_before_comment(*line);
        if (words.count > 1)
            take_directive(&config, &words);
    }
    if (!config.servers.count) {
        add_server(&config, "127.0.0.1");
        add_server(&config, "::1");
    }
    return config;
}

Lines resolver_config_candidates(const ResolverConfig *config, const char *name) {
    Lines names = {};
    unsigned dots = 0;
    for (const char *at = name; *at; at++)
        dots += *at == '.';
    bool rooted = text_ends_with(name, ".");
    if (rooted || dots >= config->ndots)
        ARRAY_PUSH(&names, xstrndup(name, size_without_dot(name)));
    if (rooted)
        return names;
    FOREACH (domain, &config->search)
        if (strlen(name) + 1 + strlen(*domain) <= NAME_LIMIT)
            lines_add_once(&names, "%s.%s", name, *domain);
    lines_add_once(&names, "%s", name);
    return names;
}

void resolver_config_clear(ResolverConfig *config) {
    ARRAY_CLEAR(&config->servers);
    lines_clear(&config->search);
}

HostsFile hosts_file_parse(const char *text) {
    HostsFile hosts = {};
    AUTO_CLEAR(lines_clear) Lines lines = lines_split(text, "\r\n");
    FOREACH (line, &lines) {
        text_lower(*line);
        AUTO_CLEAR(lines_clear) Lines words = words_before_comment(*line);
        Address address;
        if (!words.count || address_parse(words.items[0], 0, &address) < 0)
            continue;
        for (size_t i = 1; i < words.count; i++) {
            void **slot =
                map_slot(&hosts.by_name, words.items[i], size_without_dot(words.items[i]));
            if (!*slot)
                ARRAY_PUSH(&hosts.entries, *slot = NEW(Addresses));
            ARRAY_PUSH((Addresses *)*slot, address);
        }
    }
    return hosts;
}

const Addresses *hosts_file_find(const HostsFile *hosts, const char *name) {
    return map_get(&hosts->by_name, name, size_without_dot(name));
}

void hosts_file_clear(HostsFile *hosts) {
    FOREACH (entry, &hosts->entries) {
        ARRAY_CLEAR(*entry);
        free(*entry);
    }
    ARRAY_CLEAR(&hosts->entries);
    map_clear(&hosts->by_name);
}
