#include "capture/source.h"

#include "prober/base/memory.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    /* Real captures shrink up to a few dozen times, and a gzip bomb a thousand times. */
    MOST_EXPANSION = 200,
    FREE_EXPANSION = 256 << 20,
    /* It stays in the CPU's cache, and grows only for a record that is larger. */
    WINDOW_SIZE = 128 << 10,
    LAST_WORDS_MILLISECONDS = 1000,
};

static bool is_bomb(const Source *source) {
    if (source->bytes < FREE_EXPANSION || gzdirect(source->file))
        return false;
    z_off_t packed = gzoffset(source->file);
    return packed > 0 && source->bytes / MOST_EXPANSION > (uint64_t)packed;
}

/* Returns 0 at the end. */
static size_t read_more(Source *source) {
    if (is_bomb(source))
        source->trouble = EFBIG;
    if (source->trouble)
        return 0;
    unsigned room = (unsigned)(source->capacity - source->end);
    int got = gzread(source->file, source->window + source->end, room), status = Z_OK;
    if (got > 0)
        return (size_t)got;
    gzerror(source->file, &status);
    if (status == Z_MEM_ERROR)
        out_of_memory();
    if (status != Z_OK)
        source->trouble = status == Z_ERRNO ? errno : status == Z_BUF_ERROR ? ENODATA : EBADMSG;
    return 0;
}

void source_fill(Source *source, size_t size) {
    source->end -= source->start;
    memmove(source->window, source->window + source->start, source->end);
    source->start = 0;
    if (size > source->capacity)
        source->window = xrealloc(source->window, source->capacity = size);
    for (size_t got; source->end < size && (got = read_more(source)); source->end += got)
        source->bytes += got;
}

void source_open(Source *source, int fd, const char *name) {
    *source = (Source){.name = xstrdup(name),
                       .fd = fd,
                       .file = must(gzdopen(fd, "rb")),
                       .window = xmalloc(WINDOW_SIZE),
                       .capacity = WINDOW_SIZE};
    /* zlib reads straight into the window if there is room for twice its own buffer. */
    gzbuffer(source->file, WINDOW_SIZE / 4);
}

void source_clear(Source *source) {
    gzclose(source->file);
    free(source->window);
    free(source->name);
}

/* zlib waits until its buffer is full, and discards all of it when a read is interrupted. So the
 * descriptor becomes a pipe that has no writer and holds what was unread, and zlib sees an end. */
void source_stop(Source *source) {
    int rest[2], unread, saved = errno;
    /* The writer has had the same Ctrl-C, and tcpdump empties its buffer only now. */
    if (lseek(source->fd, 0, SEEK_CUR) < 0)
        poll(&(struct pollfd){source->fd, POLLRDHUP}, 1, LAST_WORDS_MILLISECONDS);
    if (pipe2(rest, O_CLOEXEC) == 0) {
        if (ioctl(source->fd, FIONREAD, &unread) == 0 && unread > 0)
            splice(source->fd, nullptr, rest[1], nullptr, (size_t)unread, SPLICE_F_NONBLOCK);
        dup3(rest[0], source->fd, O_CLOEXEC);
        close(rest[0]);
        close(rest[1]);
        source->stopped = true;
    }
    errno = saved;
}

int source_check(const Source *source, Error *error) {
    if (source->trouble == EFBIG)
        return fail(error, EFBIG, "%s expands more than %d times; if it is genuine, gunzip it",
                    source->name, MOST_EXPANSION);
    if (source->trouble && source->trouble != ENODATA && source->trouble != EBADMSG)
        return fail(error, source->trouble, "cannot read %s: %s", source->name,
                    strerror(source->trouble));
    return 0;
}
