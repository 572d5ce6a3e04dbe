#include "matrix/logs/heading.h"

enum {
    PREFIX_LIMIT = 256, /* how far into a line klog's header is looked for */
    MOST_PREFIXES = 6,
};

/* Each of these reads one prefix at `text` and returns what follows it, or null. */
typedef const char *PrefixReader(const char *text, Heading *heading);

/* "[pod/kube-scheduler-cp-1/kube-scheduler]", from kubectl logs --prefix */
static const char *read_pod(const char *text, Heading *heading) {
    if (!has_shape(text, "[pod/"))
        return nullptr;
    Span pod = span_until(text + strlen("[pod/"), "/ ", HEADING_NAME_LIMIT);
    if (pod.start[pod.size] != '/')
        return nullptr;
    heading->host = pod;
    heading->program = span_until(pod.start + pod.size + 1, "] ", HEADING_NAME_LIMIT);
    const char *end = heading->program.start + heading->program.size;
    return end + (*end == ']');
}

/* " cp-1 kubelet[812]:", which follows the time in the journal and in syslog */
static const char *read_sender(const char *text, Heading *heading) {
    if (*text != ' ')
        return nullptr;
    Span host = span_until(text + 1, " :\"", HEADING_NAME_LIMIT);
    if (!host.size || host.start[host.size] != ' ')
        return nullptr;
    Span program = span_until(host.start + host.size + 1, " [:", HEADING_NAME_LIMIT);
    const char *end = program.start + program.size;
    if (*end == '[') {
        for (end++; is_digit(*end);)
            end++;
        end += *end == ']';
    } else if (heading->stamp.kind == STAMP_NO_ZONE) {
        return nullptr; /* Go's own logger, and a message such as "http2 server: ..." */
    }
    if (!program.size || !has_shape(end, ": "))
        return nullptr;
    heading->host = host;
    heading->program = program;
    return end + 1;
}

/* "[ 4711.250000]", from journalctl -o short-monotonic: no time of day */
static const char *read_uptime(const char *text, Heading *heading) {
    if (*text != '[')
        return nullptr;
    text += 1 + strspn(text + 1, " .0123456789");
    return *text == ']' ? read_sender(text + 1, heading) : nullptr;
}

/* "E0104 12:00:00.000000    812 reflector.go:158]" */
static const char *read_klog(const char *text, Heading *heading) {
    Stamp stamp;
    if (!*text || !strchr("IWEF", *text) || !(text = stamp_read_klog(text + 1, &stamp)))
        return nullptr;
    stamp_improve(&heading->stamp, &stamp);
    const char *bracket = memchr(text, ']', strnlen(text, PREFIX_LIMIT));
    return bracket ? bracket + 1 : text;
}

/* A time, and what the runtime, etcd's old logger or the journal puts after theirs. */
static const char *read_time(const char *text, Heading *heading) {
    Stamp stamp;
    const char *rest;
    /* journalctl -o short-full starts with a weekday, and etcd's raft package with its name. */
    if (!(rest = stamp_read_date(text + (has_shape(text, "????9999?99?") ? 4 : 0), &stamp)) &&
        !(rest = stamp_read_number(text, &stamp)) &&
        (heading->stamp.kind || !(rest = stamp_read_journal(text, &stamp))))
        return nullptr;
    stamp_improve(&heading->stamp, &stamp);
    if (has_shape(rest, " stderr ? ") || has_shape(rest, " stdout ? "))
        return rest + strlen(" stderr F");
    if (has_shape(rest, " ? | "))
        return rest + strlen(" W |");
    const char *message = heading->program.size ? nullptr : read_sender(rest, heading);
    /* short-full names the zone first, by an abbreviation that several zones share. */
    if (!message && !heading->program.size && has_shape(text, "??? 9999-") && *rest)
        message = read_sender(strchrnul(rest + 1, ' '), heading);
    return message ? message : rest;
}

static const char *field(const char *text, const char *key) {
    const char *found = strstr(text, key);
    return found ? value_after(found + strlen(key)) : nullptr;
}

/* klog's JSON, zap, logrus, Docker's json-file and journalctl -o json. Parsing the whole object
 * would cost several times what the rest of a line does. */
static void read_fields(const char *text, Heading *heading) {
    static const char *const time_keys[] = {"\"ts\"", "\"time\"", "\"__REALTIME_TIMESTAMP\"",
                                            "time="};
    const char *value = nullptr;
    for (size_t i = 0; !value && i < COUNT_OF(time_keys); i++)
        value = field(text, time_keys[i]);
    Stamp stamp;
    if (value && (stamp_read_date(value, &stamp) || stamp_read_number(value, &stamp)))
        stamp_improve(&heading->stamp, &stamp);
    if ((value = field(text, "\"SYSLOG_IDENTIFIER\""))) {
        heading->program = span_until(value, "\"", HEADING_NAME_LIMIT);
        if ((value = field(text, "\"_HOSTNAME\"")))
            heading->host = span_until(value, "\"", HEADING_NAME_LIMIT);
    }
    if ((value = field(text, "\"MESSAGE\"")) || (value = text_after(text, "{\"log\":\"")))
        heading->message = value;
}

static const char *skip_spaces(const char *text) {
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

Heading heading_read(const char *line) {
    static PrefixReader *const outer[] = {read_pod, read_uptime, read_time};
    Heading heading = {.message = skip_spaces(line)};
    for (unsigned depth = 0; depth < MOST_PREFIXES; depth++) {
        if (*heading.message == '{' || has_shape(heading.message, "time="))
            read_fields(heading.message, &heading);
        const char *rest = read_klog(heading.message, &heading);
        bool innermost = rest;
        for (size_t i = 0; !rest && *heading.message != '{' && i < COUNT_OF(outer); i++)
            rest = outer[i](heading.message, &heading);
        if (rest)
            heading.message = skip_spaces(rest);
        if (!rest || innermost)
            break;
    }
    return heading;
}

bool heading_is_fatal(const char *line, size_t size) {
    const char *end = line + (size < PREFIX_LIMIT || *line == '{' ? size : PREFIX_LIMIT);
    for (const char *at = line; (at = memchr(at, 'F', (size_t)(end - at))); at++)
        if (has_shape(at, "F9999 99:99:99."))
            /* Not one that another program's line quotes. */
            return heading_read(line).message > at;
    return false;
}
