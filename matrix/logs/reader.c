#include "matrix/logs/reader.h"

#include "prober/base/file.h"

#include <zlib.h>

struct LogReader {
    gzFile file;
    const char *name;
    bool begun, ended, in_long_line;
    uint64_t shortened;
    size_t start, end; /* the unread part of `bytes` */
    char bytes[LINE_LIMIT + 1];
};

LogReader *log_reader_new(int fd, const char *name) {
    LogReader *reader = NEW(LogReader);
    reader->file = must(gzdopen(fd, "rb"));
    reader->name = name;
    gzbuffer(reader->file, 64 << 10);
    return reader;
}

void log_reader_free(LogReader *reader) {
    gzclose(reader->file);
    free(reader);
}

uint64_t log_reader_shortened(const LogReader *reader) {
    return reader->shortened;
}

/* No phrase would match in these, and "no connection error" would be a wrong answer. */
static int refuse_other_formats(const LogReader *reader, Error *error) {
    static const struct {
        const char *magic, *advice;
    } formats[] = {
        {"\xff\xfe", "UTF-16 text; pipe it through \"iconv -f UTF-16 -t UTF-8\""},
        {"\xfe\xff", "UTF-16 text; pipe it through \"iconv -f UTF-16 -t UTF-8\""},
        {"\x28\xb5\x2f\xfd", "compressed with zstd; pipe it through zstdcat"},
        {"\xfd\x37zXZ", "compressed with xz; pipe it through xzcat"},
        {"BZh9", "compressed with bzip2; pipe it through bzcat"},
        {"PK\x03\x04", "a zip archive; pipe it through \"unzip -p\""},
        {"LPKSHHRH", "a binary journal; pipe it through \"journalctl --file\""},
        {"\xd4\xc3\xb2\xa1", "a packet capture; give it to \"whyconn analyze\""},
        {"\x4d\x3c\xb2\xa1", "a packet capture; give it to \"whyconn analyze\""},
        {"\n\r\r\n", "a packet capture; give it to \"whyconn analyze\""},
        {"\177ELF", "a program, not a log"},
    };
    FOREACH_STATIC (format, formats)
        if (text_after(reader->bytes, format->magic))
            return fail(error, EINVAL, "%s: this is %s", reader->name, format->advice);
    return 0;
}

static void make_room(LogReader *reader) {
    reader->end -= reader->start;
    memmove(reader->bytes, reader->bytes + reader->start, reader->end);
    reader->start = 0;
    if (reader->end < LINE_LIMIT)
        return;
    /* The time is at a line's start, and Go puts the innermost error at its end. */
    memcpy(reader->bytes + LINE_END_KEPT, reader->bytes + LINE_LIMIT - LINE_END_KEPT,
           LINE_END_KEPT);
    reader->bytes[LINE_END_KEPT] = ' ';
    reader->end = 2 * LINE_END_KEPT;
    reader->shortened += !reader->in_long_line;
    reader->in_long_line = true;
}

static int fill(LogReader *reader, Error *error) {
    make_room(reader);
    char *fresh = reader->bytes + reader->end;
    int size = gzread(reader->file, fresh, (unsigned)(LINE_LIMIT - reader->end)), trouble;
    gzerror(reader->file, &trouble);
    if (trouble == Z_ERRNO)
        return fail(error, errno, "%s: %m", reader->name);
    if (trouble != Z_OK || size < 0)
        return fail(error, EINVAL, "%s: the gzip data is %s; zcat passes on what is readable",
                    reader->name, trouble == Z_BUF_ERROR ? "cut short" : "damaged");
    reader->ended = size == 0;
    reader->end += (size_t)size;
    reader->bytes[reader->end] = '\0';

    int result = reader->begun ? 0 : refuse_other_formats(reader, error);
    if (!reader->begun)
        reader->start = (size_t)(file_text(&(Buffer){reader->bytes}) - reader->bytes);
    reader->begun = true;
    /* A power cut leaves a run of NULs, and the log goes on after it. */
    for (char *at = fresh; (at += strlen(at)) < fresh + size; at++)
        *at = ' '; // NOLINT(clang-analyzer-security.ArrayBound): gzread kept to its limit
    /* A CR at the very end is judged with the next piece, which may begin with its LF. */
    for (char *at = fresh - (fresh > reader->bytes + reader->start); (at = strchr(at, '\r')); at++)
        if (at[1] && at[1] != '\r' && at[1] != '\n')
            *at = '\n';
    return result;
}

/* Undoes what a copy from a terminal or a web page adds: colours, no-break spaces and padding.
 * Returns the new end. */
static char *tidy(char *start, char *stop) {
    size_t size = (size_t)(stop - start);
    if (memchr(start, '\033', size) || memchr(start, '\xc2', size)) {
        stop = start;
        for (const char *at = start; *at; at++) {
            size_t colour = *at == '\033' && at[1] == '[' ? 2 + strspn(at + 2, "0123456789;") : 0;
            if (colour && at[colour] == 'm') {
                at += colour;
            } else if (at[0] == '\xc2' && at[1] == '\xa0') {
                *stop++ = ' ';
                at++;
            } else {
                *stop++ = *at;
            }
        }
    }
    while (stop > start && (stop[-1] == '\r' || stop[-1] == ' '))
        stop--;
    *stop = '\0';
    return stop;
}

int log_reader_next(LogReader *reader, const char **line, size_t *size, Error *error) {
    char *stop;
    while (!(stop = memchr(reader->bytes + reader->start, '\n', reader->end - reader->start)) &&
           !reader->ended) {
        int result = fill(reader, error);
        if (result < 0)
            return result;
    }
    if (reader->start == reader->end)
        return 0;
    char *start = reader->bytes + reader->start;
    reader->start = stop ? (size_t)(stop + 1 - reader->bytes) : reader->end;
    reader->in_long_line = false;
    if (!stop)
        stop = reader->bytes + reader->end;
    *stop = '\0';
    *line = start;
    *size = (size_t)(tidy(start, stop) - start);
    return 1;
}
