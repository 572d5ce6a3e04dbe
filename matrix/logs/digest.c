#include "matrix/logs/digest.h"

#include "matrix/logs/heading.h"
#include "matrix/logs/reader.h"

#include <inttypes.h>

constexpr usec_t BURST_GAP = 8 * SECOND;

enum {
    MANY_ELECTIONS = 4 /* restarting three members in turn causes up to three */
};

typedef struct Source {
    const char *name;
    Span program; /* as far as the file's name tells */
    uint64_t line_number;
    char entry[128]; /* the start of the last line that began an entry */
} Source;

static Span program_of_file(const char *name) {
    static const char *const programs[] = {
        "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kube-proxy", "kubelet",
        "coredns",        "etcd",
    };
    /* /var/log/pods/POD/CONTAINER/0.log names it in the last directory. */
    const char *base = basename(name);
    if (is_digit(*base) && base > name)
        for (base--; base > name && base[-1] != '/';)
            base--;
    FOREACH_STATIC (program, programs)
        if (text_after(base, *program))
            return span_of(*program);
    return (Span){};
}

Symptom group_symptom(const Group *group) {
    switch (group->symptom) {
    case SYMPTOM_REFUSED:
    case SYMPTOM_KUBECTL_REFUSED:
        return group->peer && peer_is_local(group->peer) ? SYMPTOM_NOT_LISTENING : group->symptom;
    case SYMPTOM_BARE_CONNECT:
        return group->period ? SYMPTOM_HEALTH_CHECKS : group->symptom;
    case SYMPTOM_ETCD_ELECTION:
        return group->most_bursts >= MANY_ELECTIONS ? SYMPTOM_ETCD_ELECTIONS : group->symptom;
    default:
        return group->symptom;
    }
}

static size_t append_key(char *key, size_t size, Span part) {
    if (part.size)
        memcpy(key + size, part.start, part.size);
    key[size + part.size] = '\0';
    return size + part.size + 1;
}

static Group *group_new(Digest *digest, const Match *match, const Heading *heading) {
    Group *group = NEW(Group);
    *group = (Group){
        .symptom = match->symptom,
        .program = span_copy(heading->program),
        .host = span_copy(heading->host),
        .peer = span_copy(match->peer),
        .requested = span_copy(match->requested),
        .literal = match->literal,
        .plain_http = match->plain_http,
        .rhythm = match->symptom == SYMPTOM_BARE_CONNECT ? NEW(Rhythm) : nullptr,
    };
    if (group->peer && symptom_info(group->symptom)->side == SIDE_CLIENT)
        group->service = peer_service(group->peer);
    ARRAY_PUSH(&digest->groups, group);
    digest->group_counts[match->symptom]++;
    return group;
}

static Group *group_for(Digest *digest, const Match *match, const Heading *heading) {
    char key[1 + PEER_LIMIT + 1 + 2 * (HEADING_NAME_LIMIT + 1)];
    key[0] = (char)match->symptom;
    size_t size = append_key(key, 1, match->peer);
    size = append_key(key, size, heading->program);
    size = append_key(key, size, heading->host);
    Group *group = map_get(&digest->by_key, key, size);
    if (group)
        return group;
    if (digest->group_counts[match->symptom] < MOST_GROUPS)
        return *map_slot(&digest->by_key, key, size) = group_new(digest, match, heading);

    Group **overflow = &digest->overflows[match->symptom];
    if (!*overflow) {
        *overflow = group_new(digest, &(Match){.symptom = match->symptom}, &(Heading){});
        (*overflow)->overflow = true;
        free(TAKE((*overflow)->rhythm));
    }
    return *overflow;
}

static void keep_sample(Group *group, const char *message, const char *phrase,
                        const Source *source) {
    if (phrase < message)
        phrase = message;
    if (phrase - message > SAMPLE_LIMIT / 2) {
        /* Whole words only, since half a secret would not be recognised as one. */
        const char *space = memchr(phrase - SAMPLE_LIMIT / 2, ' ', SAMPLE_LIMIT / 2);
        message = space ? space + 1 : phrase;
    }
    group->sample.size = 0;
    buffer_add(&group->sample, message, strnlen(message, SAMPLE_LIMIT));
    group->sample_phrase = (size_t)(phrase - message);
    group->file = source->name;
    group->line_number = source->line_number;
}

/* Files may be given in any order, and journalctl -r runs backwards. */
static void note_sighting(Group *group, const Sighting *now) {
    usec_t since_first = 0, since_last = 0;
    if (!group->first.stamp.kind && (now->stamp.kind || !group->lines)) {
        group->first = group->last = *now;
        group->bursts = group->most_bursts = 1;
        return;
    }
    stamp_distance(&group->first.stamp, &now->stamp, &since_first);
    stamp_distance(&group->last.stamp, &now->stamp, &since_last);
    /* Without the month, a time that seems earlier may be weeks later. */
    bool later = since_last >= 0 || now->stamp.kind == STAMP_NO_MONTH;
    usec_t gap = later ? llabs(since_last) : -since_first;
    if (gap > BURST_GAP)
        group->bursts = gap > HOUR ? 1 : group->bursts + 1;
    if (group->bursts > group->most_bursts)
        group->most_bursts = group->bursts;

    if (!now->stamp.kind && group->last.stamp.kind)
        group->last.order = now->order;
    else if (later)
        group->last = *now;
    else if (since_first < 0)
        group->first = *now;
}

/* klog indents a long value's lines, and gRPC closes its address on one of them. */
static bool continues_entry(const char *line) {
    return *line == '\t' || *line == '}' || has_shape(line, "  ");
}

static void add_line(Digest *digest, Source *source, const char *line, size_t size) {
    bool continues = continues_entry(line);
    if (!continues) {
        size_t kept = size < sizeof source->entry ? size : sizeof source->entry - 1;
        *(char *)mempcpy(source->entry, line, kept) = '\0';
    }
    Match match;
    if (!line_match(digest->phrases, line, size, &match))
        return;
    Heading heading = heading_read(line);
    if (continues && !heading.stamp.kind)
        heading.stamp = heading_read(source->entry).stamp;
    if (!heading.program.size)
        heading.program = source->program;

    if (match.symptom == SYMPTOM_EXITED && span_is(heading.program, "kubelet"))
        match.symptom = SYMPTOM_KUBELET_EXITED;

    Group *group = group_for(digest, &match, &heading);
    note_sighting(group, &(Sighting){heading.stamp, digest->lines});
    if (group->rhythm)
        rhythm_add(group->rhythm, &heading.stamp);
    if (!group->lines++ || symptom_info(match.symptom)->side == SIDE_PROGRAM)
        keep_sample(group, heading.message, match.phrase, source);
    if (match.to_api && !group->service)
        group->service = SERVICE_APISERVER;
    group->fatal_lines += match.fatal;
}

int digest_read(Digest *digest, int fd, const char *name, Error *error) {
    if (!digest->phrases)
        match_prepare(digest->phrases = NEW(Phrases));
    Source source = {.name = ARRAY_PUSH(&digest->files, xstrdup(name)),
                     .program = program_of_file(name)};
    AUTO(log_reader_free) LogReader *reader = log_reader_new(fd, name);
    const char *line;
    size_t size;
    int result;
    while ((result = log_reader_next(reader, &line, &size, error)) > 0) {
        digest->lines++;
        source.line_number++;
        add_line(digest, &source, line, size);
    }
    FOREACH (each, &digest->groups)
        if ((*each)->rhythm)
            (*each)->period = rhythm_period((*each)->rhythm, (*each)->lines);
    uint64_t shortened = log_reader_shortened(reader);
    if (shortened)
        lines_add(&digest->notices,
                  "%s: of %" PRIu64 " line%s over %d KiB, only the ends were read", name, shortened,
                  plural(shortened), LINE_LIMIT >> 10);
    return result;
}

void digest_clear(Digest *digest) {
    FOREACH (each, &digest->groups) {
        Group *group = *each;
        free(group->program);
        free(group->host);
        free(group->peer);
        free(group->requested);
        free(group->rhythm);
        buffer_clear(&group->sample);
        free(group);
    }
    ARRAY_CLEAR(&digest->groups);
    lines_clear(&digest->files);
    lines_clear(&digest->notices);
    map_clear(&digest->by_key);
    free(digest->phrases);
    *digest = (Digest){};
}
