/* Frames from a capture file: pcap or pcapng, gzipped or not, seekable or a pipe. */
#pragma once

#include "capture/frame.h"
#include "prober/base/error.h"
#include "prober/base/text.h"

typedef struct Reader Reader;

/* "-" is standard input. Errors name the file. */
int reader_open(const char *path, Reader **reader, Error *error);
/* Takes over `fd`. Neither of these reads anything yet. */
Reader *reader_adopt(int fd, const char *name);
void reader_free(Reader *reader);
DEFINE_AUTO(Reader, reader_free)

/* Reads enough to refuse what is no capture. */
int reader_start(Reader *reader, Error *error);
/* Returns 1 with a frame that lasts until the next call, 0 at the end, or a negative errno.
 * A file that is cut off or damaged after its header just ends, and adds a notice. */
int reader_next(Reader *reader, Frame *frame, Lines *notices, Error *error);
/* Ends those two after what has come so far. For a signal handler with SA_RESTART. */
void reader_stop(Reader *reader);
bool reader_stopped(const Reader *reader);

const char *reader_name(const Reader *reader);
/* Packets that the capturing program lost, and when it stopped; 0 unless the file says. */
uint64_t reader_dropped(const Reader *reader);
usec_t reader_end(const Reader *reader);
