#include "matrix/overview/local.h"

#include "prober/base/address.h"
#include "prober/base/file.h"
#include "prober/host/process.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    IMAGE_USER = 65532,
    MOST_ARGUMENT_BYTES = 1 << 20,
};

static Buffer read_of(pid_t pid, const char *name) {
    AUTO_FREE char *path = text_format("/proc/%d/%s", pid, name);
    Buffer content = {};
    file_read(path, MOST_ARGUMENT_BYTES, &content, nullptr);
    return content;
}

/* The command line names files that we read and an address that we send one of them to, so a
 * process that merely calls itself whyconn must not be believed. */
static bool has_trusted_user(pid_t pid) {
    AUTO_CLEAR(buffer_clear) Buffer status = read_of(pid, "status");
    const char *line = status.data ? strstr(status.data, "\nUid:") : nullptr;
    if (!line)
        return false;
    unsigned long user = strtoul(line + strlen("\nUid:"), nullptr, 10);
    return user == 0 || user == IMAGE_USER || user == getuid();
}

static Lines arguments_of(pid_t pid) {
    AUTO_CLEAR(buffer_clear) Buffer line = read_of(pid, "cmdline");
    Lines arguments = {};
    for (size_t at = 0; at < line.size; at += strlen(line.data + at) + 1)
        lines_add(&arguments, "%s", line.data + at);
    return arguments;
}

static const char *option_of(const Lines *arguments, const char *name) {
    const char *value = nullptr;
    for (size_t i = 2; i < arguments->count; i++) {
        const char *rest = text_after(arguments->items[i], name);
        if (rest && *rest == '=')
            value = rest + 1;
        else if (rest && !*rest && i + 1 < arguments->count)
            value = arguments->items[++i];
    }
    return value;
}

static bool shares_our_network(pid_t pid) {
    AUTO_FREE char *path = text_format("/proc/%d/net/dev", pid);
    struct stat theirs, ours;
    return stat(path, &theirs) == 0 && stat("/proc/self/net/dev", &ours) == 0 &&
           theirs.st_ino == ours.st_ino;
}

/* In the kernel's trie of routes, "|-- ADDRESS" is followed by a line for each route to it. */
static char *ipv4_address_of(pid_t pid) {
    AUTO_CLEAR(buffer_clear) Buffer trie = read_of(pid, "net/fib_trie");
    AUTO_CLEAR(lines_clear) Lines lines = lines_split(trie.data ? trie.data : "", "\n");
    const char *leaf = nullptr;
    FOREACH (line, &lines)
        if (text_after(*line, "|-- "))
            leaf = text_after(*line, "|-- ");
        else if (leaf && text_equal(*line, "/32 host LOCAL") && !text_after(leaf, "127."))
            return xstrdup(leaf);
    return nullptr;
}

/* Each line has the address in hexadecimal, the link, the prefix length and the scope. */
static char *ipv6_address_of(pid_t pid) {
    AUTO_CLEAR(buffer_clear) Buffer table = read_of(pid, "net/if_inet6");
    AUTO_CLEAR(lines_clear) Lines lines = lines_split(table.data ? table.data : "", "\n");
    FOREACH (line, &lines) {
        AUTO_CLEAR(lines_clear) Lines fields = lines_split(*line, " ");
        if (fields.count < 4 || strlen(*fields.items) != 32 || !text_equal(fields.items[3], "00"))
            continue;
        const char *hex = *fields.items;
        return text_format("[%.4s:%.4s:%.4s:%.4s:%.4s:%.4s:%.4s:%.4s]", hex, hex + 4, hex + 8,
                           hex + 12, hex + 16, hex + 20, hex + 24, hex + 28);
    }
    return nullptr;
}

static char *endpoint_of(pid_t pid, const char *listen) {
    const char *port = listen ? strrchr(listen, ':') : nullptr;
    if (port && port != listen && !text_after(listen, "0.0.0.0:") && !text_after(listen, "[::]:"))
        return xstrdup(listen);
    AUTO_FREE char *host = shares_our_network(pid) ? xstrdup("127.0.0.1") : ipv4_address_of(pid);
    if (!host)
        host = ipv6_address_of(pid);
    return host ? text_format("%s%s", host, port ? port : "") : nullptr;
}

static char *secrets_of(pid_t pid, const char *folder) {
    AUTO_FREE char *link = text_format("/proc/%d/cwd", pid);
    char directory[4096];
    ssize_t size = *folder == '/' ? 0 : readlink(link, directory, sizeof directory);
    return size > 0 ? text_format("%.*s/%s", (int)size, directory, folder) : xstrdup(folder);
}

static void consider(LocalAgents *agents, pid_t pid) {
    AUTO_CLEAR(lines_clear) Lines arguments = arguments_of(pid);
    const char *secrets = option_of(&arguments, "--secrets");
    if (!secrets || !text_equal(arguments.items[1], "agent") || !has_trusted_user(pid))
        return;
    bool pod = text_equal(option_of(&arguments, "--network"), "pod");
    char **endpoint = pod ? &agents->pod : &agents->host;
    /* Any pod can claim to be an agent, but few are let onto the host's network. */
    if (*endpoint || (!pod && !shares_our_network(pid)))
        return;
    *endpoint = endpoint_of(pid, option_of(&arguments, "--listen"));
    if (!shares_our_network(pid) || (pod && agents->secrets))
        return;
    text_set(&agents->root, "/proc/%d/root", pid);
    free(agents->secrets);
    agents->secrets = secrets_of(pid, secrets);
}

LocalAgents local_agents_find(void) {
    LocalAgents agents = {};
    Processes processes = {};
    processes_list(&processes);
    FOREACH (process, &processes)
        if (process_is(process, "whyconn"))
            consider(&agents, process->pid);
    ARRAY_CLEAR(&processes);
    return agents;
}

void local_agents_clear(LocalAgents *agents) {
    free(agents->root);
    free(agents->secrets);
    free(agents->host);
    free(agents->pod);
    *agents = (LocalAgents){};
}
