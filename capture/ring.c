#include "capture/ring.h"

#include "prober/base/text.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* The keeper's answer: 0 with a descriptor, or a negative errno. */
typedef struct Parcel {
    int result;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} Parcel;

static struct msghdr wrap(Parcel *parcel) {
    parcel->data = (struct iovec){&parcel->result, sizeof parcel->result};
    return (struct msghdr){.msg_iov = &parcel->data,
                           .msg_iovlen = 1,
                           .msg_control = parcel->control,
                           .msg_controllen = sizeof parcel->control};
}

/* Always a new file: whoever owned an old one, or had it open, could read on. */
static int create(const char *path) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : fd;
}

int ring_open(Ring *ring, const char *path, unsigned size, Error *error) {
    if (text_equal(path, "-"))
        return fail(error, EINVAL, "the report goes to standard output; name a file for packets");
    struct stat old;
    bool exists = lstat(path, &old) == 0, turns = !exists || S_ISREG(old.st_mode);
    if (exists && S_ISLNK(old.st_mode))
        return fail(error, ELOOP, "%s is a symbolic link; name the file itself", path);
    if (exists && turns && unlink(path) < 0)
        return fail(error, errno, "cannot replace %s: %m", path);
    int fd = turns ? create(path) : open(path, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return fail(error, errno, "cannot write %s: %m", path);
    *ring = (Ring){.path = xstrdup(path), .size = size, .used = 1, .turns = turns};
    return fd;
}

static char *name_at(const Ring *ring, unsigned age) {
    return age ? text_format("%s.%u", ring->path, age) : xstrdup(ring->path);
}

static void count_turn(Ring *ring) {
    ring->used += ring->used < ring->size;
}

static int turn_here(const Ring *ring) {
    for (unsigned age = ring->used - 1; age > 0; age--) {
        AUTO_FREE char *from = name_at(ring, age - 1), *to = name_at(ring, age);
        /* The user may have taken a full file away. */
        if (rename(from, to) < 0 && errno != ENOENT)
            return -errno;
    }
    return create(ring->path);
}

static int ask_keeper(const Ring *ring) {
    Parcel parcel = {};
    struct msghdr message = wrap(&parcel);
    if (send(ring->line, "", 1, MSG_NOSIGNAL) < 0 ||
        TEMP_FAILURE_RETRY(recvmsg(ring->line, &message, MSG_CMSG_CLOEXEC)) <= 0)
        return -EPIPE;
    if (parcel.result < 0 || !CMSG_FIRSTHDR(&message))
        return parcel.result < 0 ? parcel.result : -EMFILE;
    int fd;
    memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof fd);
    return fd;
}

int ring_turn(Ring *ring, Error *error) {
    count_turn(ring);
    int fd = ring->keeper ? ask_keeper(ring) : turn_here(ring);
    return fd < 0 ? fail(error, -fd, "cannot begin a new %s: %s", ring->path, strerror(-fd)) : fd;
}

static void hand_over(int line, int fd) {
    Parcel parcel = {.result = fd < 0 ? fd : 0};
    struct msghdr message = wrap(&parcel);
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    if (fd < 0)
        message.msg_controllen = 0;
    sendmsg(line, &message, MSG_NOSIGNAL);
}

/* It ends when its parent does, however that comes about. */
[[noreturn]] static void keep(Ring *ring, int line) {
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    for (char order; read(line, &order, 1) == 1;) {
        count_turn(ring);
        AUTO_CLOSE int fd = turn_here(ring);
        hand_over(line, fd);
    }
    _exit(0);
}

int ring_delegate(Ring *ring, int current, Error *error) {
    int ends[2];
    if (!ring->turns)
        return 0;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(error, errno, "cannot start the keeper of %s: %m", ring->path);
    AUTO_CLOSE int theirs = ends[1];
    pid_t keeper = fork();
    if (keeper <= 0)
        close(ends[0]);
    if (keeper < 0)
        return fail(error, errno, "cannot start the keeper of %s: %m", ring->path);
    if (!keeper) {
        close(current);
        keep(ring, theirs);
    }
    ring->keeper = keeper;
    ring->line = ends[0];
    return 0;
}

void ring_clear(Ring *ring) {
    if (ring->keeper) {
        close(ring->line);
        waitpid(ring->keeper, nullptr, 0);
    }
    free(ring->path);
    *ring = (Ring){};
}
