/* The lines of a log of any size, plain or gzipped, through one fixed buffer. */
#pragma once

#include "prober/base/error.h"

enum {
    LINE_LIMIT = 256 << 10, /* of a longer line, only the ends are read */
    LINE_END_KEPT = 32 << 10,
};

typedef struct LogReader LogReader;

/* Takes over `fd`. `name` is for errors and must outlive the reader. */
LogReader *log_reader_new(int fd, const char *name);
void log_reader_free(LogReader *reader);
DEFINE_AUTO(LogReader, log_reader_free)

/* Returns 1, 0 at the end, or a negative errno. The line has no line ending and one NUL, at
 * `*size`. It is valid until the next call. */
int log_reader_next(LogReader *reader, const char **line, size_t *size, Error *error);
/* How many lines were over the limit. */
uint64_t log_reader_shortened(const LogReader *reader);
