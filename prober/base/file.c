#include "prober/base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_LINKS = 40
};

/* By hand, since the kernel's RESOLVE_IN_ROOT needs Linux 5.6. */
char *file_locate(const char *root, const char *path) {
    if (!root)
        return xstrdup(path);
    size_t root_size = strlen(root);
    char *located = xstrdup(root), *pending = xstrdup(path), *rest = pending;
    unsigned links = 0;
    for (char *name; (name = strsep(&rest, "/"));) {
        if (!*name || text_equal(name, "."))
            continue;
        if (text_equal(name, "..")) {
            char *slash = strrchr(located + root_size, '/');
            if (slash)
                *slash = '\0';
            continue;
        }
        size_t parent_size = strlen(located);
        text_set(&located, "%s/%s", located, name);
        char target[PATH_MAX];
        ssize_t size = readlink(located, target, sizeof target);
        if (size <= 0)
            continue;
        if (++links > MOST_LINKS) {
            /* The empty name opens nothing; the link itself could lead out of the root. */
            located[0] = '\0';
            break;
        }
        located[target[0] == '/' ? root_size : parent_size] = '\0';
        text_set(&pending, "%.*s/%s", (int)size, target, rest ? rest : "");
        rest = pending;
    }
    free(pending);
    return located;
}

static int read_all(int fd, const char *name, size_t limit, Buffer *content, Error *error) {
    Buffer bytes = {};
    char chunk[16384];
    ssize_t size;
    do {
        size = read(fd, chunk, sizeof chunk);
        if (size >= 0)
            buffer_add(&bytes, chunk, (size_t)size);
    } while ((size > 0 || (size < 0 && errno == EINTR)) && bytes.size <= limit);
    if (size == 0) {
        *content = bytes;
        return 0;
    }
    int result =
        size < 0 ? fail(error, errno, "%s: %m", name)
                 : fail(error, EFBIG, "%s: larger than the limit of %zu KiB", name, limit / 1024);
    buffer_clear(&bytes);
    return result;
}

int file_read(const char *path, size_t limit, Buffer *content, Error *error) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return fail(error, errno, "%s: %m", path);
    return read_all(fd, path, limit, content, error);
}

int file_read_under(const char *root, const char *path, size_t limit, Buffer *content,
                    Error *error) {
    AUTO_FREE char *located = file_locate(root, path);
    AUTO_CLOSE int fd = open(located, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail(error, errno, "%s: %m", path);
    if (!S_ISREG(status.st_mode))
        return fail(error, EINVAL, "%s: not a regular file", path);
    return read_all(fd, path, limit, content, error);
}

int file_replace(const char *path, void (*print)(FILE *out, const void *what), const void *what,
                 Error *error) {
    AUTO_FREE char *draft = text_format("%s.new", path);
    /* Anew, so that a link which another user left there leads nowhere. */
    unlink(draft);
    FILE *out = fopen(draft, "wxe");
    if (!out)
        return fail(error, errno, "%s: %m", path);
    print(out, what);
    bool written = !ferror(out) && fchmod(fileno(out), 0644) == 0;
    if (fclose(out) == 0 && written && rename(draft, path) == 0)
        return 0;
    int result = fail(error, errno, "%s: %m", path);
    unlink(draft);
    return result;
}

char *file_text(const Buffer *content) {
    return content->data + (text_after(content->data, "\xef\xbb\xbf") ? 3 : 0);
}
