#include "capture/reader.h"

#include "capture/classic.h"
#include "capture/pcapng.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

struct Reader {
    Source source;
    bool is_classic;
    Classic classic;
    Pcapng pcapng;
    uint64_t frames;
};

Reader *reader_adopt(int fd, const char *name) {
    Reader *reader = NEW(Reader);
    source_open(&reader->source, fd, name);
    return reader;
}

int reader_open(const char *path, Reader **reader, Error *error) {
    bool standard = text_equal(path, "-");
    if (standard && isatty(STDIN_FILENO))
        return fail(error, EINVAL, "standard input is a terminal; pipe a capture into it");
    int fd = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(error, errno, "cannot read %s: %m", path);
    *reader = reader_adopt(fd, standard ? "standard input" : path);
    return 0;
}

void reader_free(Reader *reader) {
    if (!reader)
        return;
    source_clear(&reader->source);
    pcapng_clear(&reader->pcapng);
    free(reader);
}

static int refuse(const Source *source, const char *reason, Error *error) {
    int result = source_check(source, error);
    if (result < 0)
        return result;
    if (!source->bytes && !source->trouble)
        return fail(error, EINVAL, "%s is empty", source->name);
    return fail(error, EINVAL,
                "%s is not a pcap or pcapng file: %s\n"
                "Capture with \"tcpdump -w FILE\", and copy the file as binary. Of compressed "
                "files, only gzip is read.",
                source->name, source->trouble ? "its gzip data is damaged" : reason);
}

int reader_start(Reader *reader, Error *error) {
    Cursor start = source_peek(&reader->source, 4, false);
    reader->is_classic = cursor_u32(&start) != BLOCK_SECTION;
    Error reason;
    if (reader->is_classic && classic_start(&reader->classic, &reader->source, &reason) < 0)
        return refuse(&reader->source, reason.message, error);
    return 0;
}

int reader_next(Reader *reader, Frame *frame, Lines *notices, Error *error) {
    Source *source = &reader->source;
    Error damage;
    int result = reader->is_classic ? classic_next(&reader->classic, source, frame, &damage)
                                    : pcapng_next(&reader->pcapng, source, frame, &damage);
    if (result > 0) {
        reader->frames++;
        return 1;
    }
    if (!reader->is_classic && !reader->pcapng.in_section)
        return refuse(source, "its header is incomplete or unknown", error);
    if (source->trouble == EBADMSG)
        result = fail(&damage, EINVAL, "its gzip data is corrupt");
    if (result == -EINVAL)
        lines_add(notices, "%s is damaged after packet %" PRIu64 " (%s); the rest was not read",
                  source->name, reader->frames, damage.message);
    else if ((result < 0 || source->trouble) && !source->stopped)
        lines_add(notices, "%s is cut off after packet %" PRIu64 "; the results are for that part",
                  source->name, reader->frames);
    return source_check(source, error);
}

void reader_stop(Reader *reader) {
    source_stop(&reader->source);
}

bool reader_stopped(const Reader *reader) {
    return reader->source.stopped;
}

const char *reader_name(const Reader *reader) {
    return reader->source.name;
}

uint64_t reader_dropped(const Reader *reader) {
    return reader->pcapng.dropped;
}

usec_t reader_end(const Reader *reader) {
    return reader->pcapng.end;
}
