#include "capture/recorder.h"

#include "capture/cursor.h"
#include "capture/pcapng.h"
#include "prober/base/text.h"

enum {
    LONGEST_COMMENT = 4096,
    /* Above the framing of a packet and the statistics that end a file. */
    MARGIN = 128,
};

struct Recorder {
    RecorderOptions options;
    Ring ring;
    FILE *out;
    size_t written;                   /* to this file */
    uint64_t dropped, dropped_before; /* in all, and before this file began */
    usec_t time;                      /* of the last frame */
    Buffer block;
    int failure;
    Error trouble;
};

/* Fields are in this machine's byte order, which the section header declares. */
#define ADD_FIELDS(recorder, Type, ...)                                                            \
    buffer_add(&(recorder)->block, (Type[]){__VA_ARGS__}, sizeof((Type[]){__VA_ARGS__}))

static void add_padded(Recorder *recorder, const void *bytes, size_t size) {
    buffer_add(&recorder->block, bytes, size);
    buffer_add(&recorder->block, "\0\0\0", padding_after(size));
}

static void add_only_option(Recorder *recorder, uint16_t tag, const void *value, size_t size) {
    ADD_FIELDS(recorder, uint16_t, tag, (uint16_t)size);
    add_padded(recorder, value, size);
    ADD_FIELDS(recorder, uint16_t, TAG_END, 0);
}

static void add_interface_and_time(Recorder *recorder, usec_t time) {
    ADD_FIELDS(recorder, uint32_t, 0, (uint32_t)(time >> 32), (uint32_t)time);
}

static void check(Recorder *recorder, bool succeeded) {
    if (!succeeded && !recorder->failure)
        recorder->failure =
            fail(&recorder->trouble, errno, "cannot write %s: %m", recorder->ring.path);
}

/* Frames what was added since the last block. */
static void write_block(Recorder *recorder, uint32_t type) {
    uint32_t length = (uint32_t)recorder->block.size + 3 * sizeof length;
    ADD_FIELDS(recorder, uint32_t, length);
    check(recorder, fwrite((uint32_t[]){type, length}, 2 * sizeof length, 1, recorder->out) &&
                        fwrite(recorder->block.data, recorder->block.size, 1, recorder->out));
    recorder->written += length;
    recorder->block.size = 0;
}

static void begin_file(Recorder *recorder, int fd) {
    static const char application[] = "whyconn " WHYCONN_VERSION;
    recorder->out = must(fdopen(fd, "w"));
    recorder->written = 0;
    recorder->dropped_before = recorder->dropped;
    ADD_FIELDS(recorder, uint32_t, BYTE_ORDER_MAGIC);
    ADD_FIELDS(recorder, uint16_t, 1, 0); /* the format's version */
    ADD_FIELDS(recorder, int64_t, -1);    /* the section's length is not known */
    add_only_option(recorder, TAG_SECTION_APPLICATION, application, strlen(application));
    write_block(recorder, BLOCK_SECTION);
    ADD_FIELDS(recorder, uint16_t, recorder->options.link, 0);
    ADD_FIELDS(recorder, uint32_t, 0); /* no snap length */
    write_block(recorder, BLOCK_INTERFACE);
}

static void end_file(Recorder *recorder, usec_t time) {
    uint64_t dropped = recorder->dropped - recorder->dropped_before;
    add_interface_and_time(recorder, time);
    add_only_option(recorder, TAG_STATISTICS_SYSTEM_DROPPED, &dropped, sizeof dropped);
    write_block(recorder, BLOCK_STATISTICS);
    check(recorder, fclose(TAKE(recorder->out)) == 0);
}

static void turn(Recorder *recorder) {
    end_file(recorder, recorder->time);
    if (recorder->failure)
        return;
    int fd = ring_turn(&recorder->ring, &recorder->trouble);
    if (fd < 0)
        recorder->failure = fd;
    else
        begin_file(recorder, fd);
}

void recorder_write(Recorder *recorder, const Frame *frame, const char *comment) {
    size_t comment_size = comment ? strnlen(comment, LONGEST_COMMENT) : 0;
    size_t needed = recorder->written + frame->size + comment_size + MARGIN;
    if (!recorder->failure && recorder->ring.turns && needed > recorder->options.file_size)
        turn(recorder);
    if (recorder->failure)
        return;
    add_interface_and_time(recorder, recorder->time = frame->time);
    ADD_FIELDS(recorder, uint32_t, frame->size, frame->length);
    add_padded(recorder, frame->bytes, frame->size);
    if (comment)
        add_only_option(recorder, TAG_COMMENT, comment, comment_size);
    write_block(recorder, BLOCK_PACKET);
}

static int state_of(const Recorder *recorder, Error *error) {
    return recorder->failure ? fail(error, -recorder->failure, "%s", recorder->trouble.message) : 0;
}

int recorder_flush(Recorder *recorder, uint64_t dropped, Error *error) {
    recorder->dropped = dropped;
    if (recorder->out)
        check(recorder, fflush(recorder->out) == 0);
    return state_of(recorder, error);
}

int recorder_close(Recorder *recorder, Error *error) {
    if (!recorder)
        return 0;
    if (recorder->out)
        end_file(recorder, clock_wall());
    int result = state_of(recorder, error);
    ring_clear(&recorder->ring);
    buffer_clear(&recorder->block);
    free(recorder);
    return result;
}

int recorder_open(const RecorderOptions *options, Recorder **opened, Error *error) {
    Ring ring;
    int fd = ring_open(&ring, options->path, options->files, error);
    if (fd < 0)
        return fd;
    Recorder *recorder = NEW(Recorder);
    recorder->options = *options;
    recorder->ring = ring;
    begin_file(recorder, fd);
    int result = recorder_flush(recorder, 0, error);
    if (result == 0 && options->delegated)
        result = ring_delegate(&recorder->ring, fd, error);
    if (result < 0)
        recorder_close(recorder, nullptr);
    else
        *opened = recorder;
    return result;
}

unsigned recorder_files(const Recorder *recorder) {
    return recorder->ring.used;
}
