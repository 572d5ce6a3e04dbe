#include "matrix/logs/wording.h"

#include "matrix/logs/sample.h"
#include "matrix/report/render.h"

#include <inttypes.h>

static char *program_text(const Group *group) {
    return xstrdup(group->program ? group->program : "the program");
}

static char *program_opening(const Group *group) {
    return xstrdup(group->program ? group->program : "The program");
}

static char *peer_text(const Group *group) {
    Side side = symptom_info(group->symptom)->side;
    if (group->peer)
        return xstrdup(group->peer);
    if (group->overflow)
        return xstrdup(side == SIDE_SERVER ? "other clients" : "other endpoints");
    return xstrdup(side == SIDE_SERVER ? "an unnamed client" : "an unnamed server");
}

static char *host_text(const Group *group) {
    char *host = group->peer ? span_copy(peer_host(span_of(group->peer))) : nullptr;
    return host ? host : peer_text(group);
}

static char *reason_text(const Group *group) {
    return sample_reason(group->sample.data);
}

/* One shell word. What the log does not give is left for the user to fill in. */
static char *target_word(const char *peer, Scheme scheme) {
    AUTO_CLEAR(url_clear) Url url = {};
    if (peer_url(peer, scheme, &url) == 0) {
        AUTO_FREE char *text = url_text(&url);
        return text_shell_quote(text);
    }
    uint64_t port;
    const char *name = scheme == SCHEME_TCP ? "tcp" : "tls";
    if (text_to_unsigned(peer_port(span_of(peer)).start, UINT16_MAX, &port) == 0)
        return text_format("%s://ADDRESS:%" PRIu64, name, port);
    AUTO_FREE char *with_port = text_format("%s:443", peer);
    if (peer_url(with_port, scheme, &url) == 0)
        return text_format("%s://%s:PORT", name, url.host);
    return text_format("%s://ADDRESS:PORT", name);
}

static char *probe_text(const Group *group) {
    bool before_tls = symptom_info(group->symptom)->stage < STAGE_TLS || group->plain_http;
    if (group->peer && *group->peer == '/') {
        AUTO_FREE char *path = text_shell_quote(group->peer);
        return text_format("see what holds the socket: sudo ss -xlp src %s", path);
    }
    /* Past TCP a probe needs the component's credentials, which a sweep finds. */
    if (!group->peer || (group->service && !before_tls))
        return xstrdup("probe its paths with its own credentials: sudo whyconn");
    AUTO_FREE char *target = target_word(group->peer, before_tls ? SCHEME_TCP : SCHEME_TLS);
    return text_format("settle it: sudo whyconn probe %s%s", target,
                       before_tls ? "" : " --cacert CA_FILE");
}

static char *dig_text(const Group *group) {
    AUTO_CLEAR(url_clear) Url url = {};
    if (!group->peer || peer_url(group->peer, SCHEME_TCP, &url) < 0)
        return xstrdup("dig @ADDRESS NAME");
    AUTO_FREE char *host = text_shell_quote(url.host);
    return text_format("dig -p %u @%s NAME", url.port, host);
}

static const struct Field {
    const char *name;
    char *(*text)(const Group *group);
} fields[] = {
    {"{program}", program_text}, {"{Program}", program_opening}, {"{peer}", peer_text},
    {"{host}", host_text},       {"{reason}", reason_text},      {"{probe}", probe_text},
    {"{dig}", dig_text},
};

static char *filled(const char *template, const Group *group) {
    Buffer text = {};
    while (*template) {
        const struct Field *found = nullptr;
        FOREACH_STATIC (field, fields)
            if (*template == '{' && text_after(template, field->name))
                found = field;
        AUTO_FREE char *piece = found ? found->text(group) : nullptr;
        buffer_add(&text, piece ? piece : template, piece ? strlen(piece) : 1);
        template += found ? strlen(found->name) : 1;
    }
    return text.data;
}

static void add_times(Row *row, const Group *group) {
    static const char *const gaps[] = {
        [STAMP_NO_MONTH] = " (the log gives no year or zone)",
        [STAMP_NO_YEAR] = " (the log gives no year or zone)",
        [STAMP_NO_ZONE] = " (the log gives no zone)",
        [STAMP_EXACT] = "",
    };
    const Stamp *first = &group->first.stamp, *last = &group->last.stamp;
    AUTO_FREE char *count = text_format("%" PRIu64 " line%s", group->lines, plural(group->lines));
    if (!first->kind) {
        lines_add(&row->verdict.evidence, "%s with no time", count);
        return;
    }
    AUTO_FREE char *from = stamp_text(first);
    AUTO_FREE char *to = stamp_text(last);
    StampKind known = first->kind < last->kind ? first->kind : last->kind;
    if (text_equal(from, to))
        lines_add(&row->verdict.evidence, "%s at %s%s", count, from, gaps[known]);
    else
        lines_add(&row->verdict.evidence, "%s from %s to %s%s", count, from, to, gaps[known]);
    if (known == STAMP_EXACT) {
        row->first = first->time;
        row->last = last->time;
    }
    json_object_set_new(row->details, "first_logged", text_json(from));
    json_object_set_new(row->details, "last_logged", text_json(to));
}

static void add_evidence(Row *row, const Group *group, const SymptomInfo *info) {
    Verdict *verdict = &row->verdict;
    add_times(row, group);
    AUTO_FREE char *sample = sample_text(group->sample.data, group->sample_phrase);
    lines_add(&verdict->evidence, "line %" PRIu64 ": %s", group->line_number, sample);
    if (group->fatal_lines)
        lines_add(&verdict->evidence, "the program exited on it (%" PRIu64 " fatal line%s)",
                  group->fatal_lines, plural(group->fatal_lines));
    if (group_symptom(group) == SYMPTOM_ETCD_ELECTIONS)
        lines_add(&verdict->evidence, "%u separate changes, each within an hour of the last",
                  group->most_bursts);
    if (group->period) {
        lines_add(&verdict->evidence, "the connections repeat every %s",
                  duration_text(group->period).text);
        json_object_set_new(row->details, "period_ms", milliseconds_json(group->period));
        lines_add(&verdict->unchecked,
                  "whether the client sends any byte; whyconn capture shows it");
    }
    if (info->meaning)
        lines_add(&verdict->evidence, "%s", info->meaning);
}

static void set_ends(Row *row, const Group *group, bool name_host) {
    char *program = program_text(group);
    if (name_host && group->host)
        text_set(&program, "%s on %s", program, group->host);
    Side side = symptom_info(group->symptom)->side;
    row->from = side == SIDE_SERVER ? peer_text(group) : program;
    if (side == SIDE_SERVER)
        row->target = program;
    else if (side == SIDE_CLIENT)
        row->target = group->requested ? xstrdup(group->requested) : peer_text(group);
    else
        row->target = xstrdup(side == SIDE_ETCD ? "etcd" : "-");
    row->address = side == SIDE_CLIENT ? xstrdup(group->peer) : nullptr;
}

Row group_row(const Group *group, bool name_host) {
    const SymptomInfo *info = symptom_info(group_symptom(group));
    Row row = {
        .kind = KIND_OBSERVED,
        .service = info->side == SIDE_ETCD ? SERVICE_ETCD : group->service,
        .origin = text_format("%s:%" PRIu64, group->file, group->line_number),
        .component = xstrdup(group->program),
        .connections = group->lines,
        .details = json_pack("{s:s}", "symptom", info->code),
    };
    set_ends(&row, group, name_host);
    row.verdict = (Verdict){.status = info->status,
                            .stage = info->stage,
                            .cause = info->cause,
                            .confidence = LIKELY,
                            .summary = filled(info->summary, group)};
    add_evidence(&row, group, info);
    ARRAY_PUSH(&row.verdict.next, filled(info->next, group));
    return row;
}
