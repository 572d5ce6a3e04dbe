#include "matrix/logs/match.h"

#include "matrix/logs/heading.h"
#include "matrix/logs/patterns.h"

#include <strings.h>

enum {
    /* A line that repeats a phrase thousands of times must not cost their square. */
    MOST_SEARCHES = 16,
    OF_ONE_SOCKET = IN_DIAL | IN_STREAM | IN_UDP | IN_UNIX,
};

/* Go nests errors from the outside in, so what a phrase is about always stands to its left. */
typedef struct Scan {
    const char *line;
    unsigned searches;
    unsigned settings;
    Match here; /* the peer that has been named last */

    const Pattern *pattern; /* the best so far */
    Match best;
} Scan;

typedef struct Marker Marker;
struct Marker {
    const char *phrase;
    void (*note)(Scan *scan, const Marker *marker, const char *end);
    Setting setting;
};

static const char *search(Scan *scan, const char *text, const char *wanted) {
    return scan->searches++ < MOST_SEARCHES ? strstr(text, wanted) : nullptr;
}

static void name_peer(Scan *scan, Span peer, unsigned ended, Setting setting) {
    if (!peer.size || scan->settings & IN_SERVER)
        return;
    scan->here.peer = peer;
    scan->here.literal = false;
    scan->settings = (scan->settings & ~ended) | setting;
}

static void note_socket(Scan *scan, const Marker *marker, const char *end) {
    end += *end == '4' || *end == '6';
    /* After a lookup, the socket is the one to the nameserver. */
    if (*end != ' ' || scan->settings & IN_LOOKUP)
        return;
    Span peer = peer_of_socket(end + 1);
    name_peer(scan, peer, OF_ONE_SOCKET, marker->setting);
    scan->here.literal |= peer.size > 0;
}

static void note_lookup(Scan *scan, const Marker *marker, const char *end) {
    Span name = span_until(end, " :", PEER_LIMIT), asked = scan->here.requested;
    if (!has_shape(end + name.size, " on ") && !has_shape(end + name.size, ": "))
        return;
    /* Only the request has the port. */
    bool same = asked.size && peer_host(asked).size == name.size &&
                memcmp(asked.start, name.start, name.size) == 0;
    name_peer(scan, same ? asked : name, OF_ONE_SOCKET, marker->setting);
}

static void note_address(Scan *scan, const Marker *marker, const char *end) {
    Span peer = peer_of_word(skip_quote(end));
    if (!peer_port(peer).size && marker->setting == IN_REQUEST)
        return;
    name_peer(scan, peer, OF_ONE_SOCKET | IN_LOOKUP, marker->setting);
    scan->here.requested = peer;
}

/* Only the URL of a failed request counts, not a link in a message. */
static bool follows_method(const char *line, const char *url) {
    static const char *const methods[] = {"Get", "Put", "Post", "Patch", "Head", "Delete"};
    while (url > line && (url[-1] == ' ' || url[-1] == '"' || url[-1] == '\\'))
        url--;
    FOREACH_STATIC (method, methods) {
        size_t size = strlen(*method);
        if ((size_t)(url - line) >= size && strncasecmp(url - size, *method, size) == 0)
            return true;
    }
    return false;
}

static void note_url(Scan *scan, const Marker *marker, const char *end) {
    if (!follows_method(scan->line, end - strlen(marker->phrase)))
        return;
    scan->here.requested = peer_of_url(end);
    scan->here.plain_http = text_equal(marker->phrase, "http://");
    const char *path = scan->here.requested.start + scan->here.requested.size;
    scan->here.to_api = has_shape(path, "/api/v1/n") || has_shape(path, "/api/v1/pods") ||
                        has_shape(path, "/api/v1/services") || has_shape(path, "/apis/");
    name_peer(scan, scan->here.requested, OF_ONE_SOCKET | IN_LOOKUP, marker->setting);
}

static void note_client(Scan *scan, const Marker *marker, const char *end) {
    name_peer(scan, peer_host(peer_of_word(skip_quote(end))), 0, marker->setting);
}

static void note_rejection(Scan *scan, const Marker *marker, const char *end) {
    const char *key = search(scan, end, "remote-addr");
    if (key)
        note_client(scan, marker, value_after(key + strlen("remote-addr")));
}

static void note_setting(Scan *scan, const Marker *marker, const char *end) {
    scan->settings |= marker->setting;
}

/* zap's JSON and logrus, quoted or not. */
static void note_level(Scan *scan, const Marker *marker, const char *end) {
    const char *level = value_after(end);
    if (has_shape(level, "fatal") || has_shape(level, "panic"))
        scan->settings |= marker->setting;
}

/* Every Kubernetes command ends on this message, which other lines quote from tools that failed. */
static void note_command_failed(Scan *scan, const Marker *marker, const char *end) {
    if (skip_quote(end) != end && search(scan, scan->line, "run.go:"))
        scan->settings |= marker->setting;
}

static const Marker markers[] = {
    {"dial tcp", note_socket, IN_DIAL},
    {"read tcp", note_socket, IN_STREAM},
    {"write tcp", note_socket, IN_STREAM},
    {"dial udp", note_socket, IN_UDP},
    {"read udp", note_socket, IN_UDP},
    {"write udp", note_socket, IN_UDP},
    {"dial unix", note_socket, IN_UNIX},
    {"lookup ", note_lookup, IN_LOOKUP},
    {"https://", note_url, IN_REQUEST},
    {"http://", note_url, IN_REQUEST},
    {"failed to connect to {", note_address, IN_REQUEST},
    {"Addr: ", note_address, IN_REQUEST},
    {"The connection to the server ", note_address, IN_DIAL},
    {"TLS handshake error from ", note_client, IN_SERVER},
    {"rejected connection from ", note_client, IN_SERVER},
    {"complete security handshake from ", note_client, IN_SERVER},
    {"\"rejected connection", note_rejection, IN_SERVER},
    {"Unable to authenticate the request", note_setting, IN_SERVER},
    {"level", note_level, IN_FATAL},
    {" C | ", note_setting, IN_FATAL},
    {"command failed", note_command_failed, IN_FATAL},
};

void match_prepare(Phrases *phrases) {
    for (size_t i = 0; i < pattern_count; i++)
        phrases_add(phrases, patterns[i].phrase);
    FOREACH_STATIC (marker, markers)
        phrases_add(phrases, marker->phrase);
}

static bool pattern_holds(Scan *scan, const Pattern *pattern, const char *end) {
    unsigned settings = scan->settings;
    bool fits = settings & IN_SERVER ? pattern->settings & IN_SERVER
                                     : !pattern->settings || pattern->settings & settings;
    return fits && (!pattern->followed_by || search(scan, end, pattern->followed_by));
}

static void on_phrase(void *context, unsigned number, const char *start, const char *end) {
    Scan *scan = context;
    if (number >= pattern_count) {
        const Marker *marker = &markers[number - pattern_count];
        marker->note(scan, marker, end);
        return;
    }
    const Pattern *pattern = &patterns[number];
    if ((scan->pattern && scan->pattern <= pattern) || !pattern_holds(scan, pattern, end))
        return;
    scan->pattern = pattern;
    scan->best = scan->here;
    scan->best.symptom = pattern->symptom;
    scan->best.phrase = start;
}

/* etcd logs the name from the ClientHello, so a client that has one did send a hello. */
static bool names_server(const char *line) {
    static const char *const keys[] = {"ServerName", "server-name"};
    FOREACH_STATIC (key, keys) {
        const char *found = strstr(line, *key);
        if (found)
            return !strchr("\\\"", *value_after(found + strlen(*key)));
    }
    return false;
}

/* For a line that matched no pattern, but whose setting is enough. */
static bool match_setting(const Scan *scan, Match *match) {
    if (scan->settings & IN_SERVER && scan->here.peer.size) {
        *match = scan->here;
        match->symptom = SYMPTOM_HANDSHAKE_FAILED;
        match->phrase = match->peer.start;
        return true;
    }
    *match = (Match){.symptom = SYMPTOM_EXITED, .phrase = scan->line};
    return scan->settings & IN_FATAL;
}

bool line_match(const Phrases *phrases, const char *line, size_t size, Match *match) {
    Scan scan = {.line = line, .settings = heading_is_fatal(line, size) ? IN_FATAL : 0};
    phrases_find(phrases, line, size, on_phrase, &scan);
    if (!scan.pattern)
        return match_setting(&scan, match);

    *match = scan.best;
    Side side = symptom_info(match->symptom)->side;
    match->fatal = scan.settings & IN_FATAL && side != SIDE_PROGRAM;
    if (match->symptom == SYMPTOM_PROXY_FAILED) {
        /* The one phrase whose peer stands to its right. */
        bool named = scan.here.peer.start > match->phrase;
        match->peer = named ? scan.here.peer : (Span){};
        match->requested = (Span){};
        match->to_api = false;
    } else if (match->symptom == SYMPTOM_BARE_CONNECT && names_server(line)) {
        match->symptom = SYMPTOM_CLIENT_ABORTED;
    } else if (side == SIDE_ETCD || side == SIDE_PROGRAM) {
        *match = (Match){.symptom = match->symptom, .phrase = match->phrase, .fatal = match->fatal};
    }
    return true;
}
