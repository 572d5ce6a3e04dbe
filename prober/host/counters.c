#include "prober/host/counters.h"

#include "prober/base/file.h"

#include <ctype.h>

static int parse_number(const char *text, uint64_t *value) {
    text += strspn(text, " \t");
    if (!isdigit((unsigned char)*text))
        return -ENOENT;
    *value = strtoull(text, nullptr, 10);
    return 0;
}

static const char *next_line(const char *line) {
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

static const char *next_word(const char *word) {
    word += strcspn(word, " \t\n");
    return word + strspn(word, " \t");
}

static bool word_is(const char *word, const char *name) {
    const char *end = text_after(word, name);
    return end && strchr(" \t\n", *end);
}

/* "Tcp: InSegs OutSegs" is followed by "Tcp: 5 7". */
static int parse_columns(const char *heading, const char *column, uint64_t *value) {
    const char *number = next_line(heading);
    for (; *heading && *heading != '\n'; heading = next_word(heading), number = next_word(number))
        if (word_is(heading, column))
            return parse_number(number, value);
    return -ENOENT;
}

int counter_parse(const char *text, const char *name, uint64_t *value) {
    for (const char *line = text; *line; line = next_line(line)) {
        if (word_is(line, name))
            return parse_number(next_word(line), value);
        size_t group = strcspn(line, ": \t\n");
        if (line[group] == ':' && strncmp(line, name, group) == 0 &&
            parse_columns(line, name + group, value) == 0)
            return 0;
    }
    return -ENOENT;
}

static const char *counter_file(const char *name) {
    if (text_after(name, "TcpExt") || text_after(name, "IpExt"))
        return "/proc/self/net/netstat";
    if (text_after(name, "Ip6") || text_after(name, "Icmp6") || text_after(name, "Udp6"))
        return "/proc/self/net/snmp6";
    return "/proc/self/net/snmp";
}

int counter_read(const char *name, uint64_t *value) {
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    int result = file_read(counter_file(name), FILE_LIMIT, &content, nullptr);
    return result < 0 ? result : counter_parse(content.data, name, value);
}

uint64_t setting_read(const char *name) {
    AUTO_FREE char *path = text_format("/proc/sys/net/%s", name);
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    uint64_t value = 0;
    if (file_read(path, FILE_LIMIT, &content, nullptr) == 0)
        parse_number(content.data, &value);
    return value;
}
