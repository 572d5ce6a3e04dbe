/* The bytes of a capture file or pipe, unpacked if they are gzip, and read where they lie. */
#pragma once

#include "capture/cursor.h"
#include "prober/base/error.h"

#include <signal.h>
#include <zlib.h>

typedef struct Source {
    char *name;
    uint64_t bytes; /* so far */
    /* What ended it early: ENODATA for gzip data that is cut off, EBADMSG if it is corrupt. */
    int trouble;
    volatile sig_atomic_t stopped;

    int fd;
    gzFile file; /* zlib passes through what is not gzip */
    uint8_t *window;
    size_t capacity;
    size_t start, end; /* the unread part of the window */
} Source;

/* Takes over `fd`, and reads nothing yet. */
void source_open(Source *source, int fd, const char *name);
void source_clear(Source *source);
/* Makes it end soon, though not before what a pipe's writer has sent within a second. For a
 * signal handler, whose action must have SA_RESTART. */
void source_stop(Source *source);
/* Trouble with the file as a whole, as opposed to damage at some point in it. */
int source_check(const Source *source, Error *error);

/* For source_peek. */
void source_fill(Source *source, size_t size);

/* The next `size` bytes without moving on, or fewer at the end. They last until the next peek. */
static inline Cursor source_peek(Source *source, size_t size, bool little_endian) {
    if (source->end - source->start < size)
        source_fill(source, size);
    size_t unread = source->end - source->start;
    return (Cursor){.at = source->window + source->start,
                    .size = unread < size ? unread : size,
                    .little_endian = little_endian};
}

/* The same, and moves past them. */
static inline Cursor source_take(Source *source, size_t size, bool little_endian) {
    Cursor bytes = source_peek(source, size, little_endian);
    source->start += bytes.size;
    return bytes;
}
