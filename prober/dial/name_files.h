/* resolv.conf and the hosts file, read as Go's own resolver reads them. */
#pragma once

#include "prober/base/address.h"
#include "prober/base/map.h"
#include "prober/base/text.h"

typedef struct ResolverConfig {
    Addresses servers;
    Lines search;
    unsigned ndots;
    bool use_tcp;
} ResolverConfig;

/* The domain of `hostname` is the search list where the file has none. */
ResolverConfig resolver_config_parse(const char *text, const char *hostname);
/* The names to ask for, in order and without a final dot. */
Lines resolver_config_candidates(const ResolverConfig *config, const char *name);
void resolver_config_clear(ResolverConfig *config);

typedef struct HostsFile {
    Map by_name;
    ARRAY(Addresses *) entries;
} HostsFile;

HostsFile hosts_file_parse(const char *text);
/* `name` is in lower case. Null if it is not there. */
const Addresses *hosts_file_find(const HostsFile *hosts, const char *name);
void hosts_file_clear(HostsFile *hosts);
