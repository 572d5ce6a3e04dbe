/* Writes frames as pcapng, into a ring of files of bounded size. */
#pragma once

#include "capture/frame.h"
#include "capture/ring.h"

typedef struct Recorder Recorder;

typedef struct RecorderOptions {
    const char *path;
    uint16_t link;
    unsigned files; /* at least 2 */
    size_t file_size;
    bool delegated; /* see ring_delegate */
} RecorderOptions;

int recorder_open(const RecorderOptions *options, Recorder **opened, Error *error);
/* `comment` may be null. After a failure it writes nothing more, and the next two report that. */
void recorder_write(Recorder *recorder, const Frame *frame, const char *comment);
/* `dropped` is how many frames the capture has lost so far; the file says so to its readers. */
int recorder_flush(Recorder *recorder, uint64_t dropped, Error *error);
/* Completes the file, and frees the recorder, which may be null. */
int recorder_close(Recorder *recorder, Error *error);

/* How many files hold its frames. */
unsigned recorder_files(const Recorder *recorder);
