/* For LD_PRELOAD: trouble that a test cannot otherwise cause in one process alone.
 *
 *   FAIL_ALLOCATION=N   the Nth allocation fails. With 0, their number goes to stderr at the exit.
 *   STEP_CLOCK=SECONDS  the wall clock jumps by this much at each connect.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_calloc(size_t nmemb, size_t size) __asm__("__libc_calloc");
void *libc_realloc(void *ptr, size_t size) __asm__("__libc_realloc");

static long allocations, doomed = -1, step, offset;

static long setting(const char *name, long otherwise) {
    const char *text = getenv(name);
    return text ? strtol(text, nullptr, 10) : otherwise;
}

__attribute__((constructor)) static void start(void) {
    allocations = 0;
    doomed = setting("FAIL_ALLOCATION", -1);
    step = setting("STEP_CLOCK", 0);
}

__attribute__((destructor)) static void end(void) {
    if (!doomed)
        dprintf(STDERR_FILENO, "%ld\n", allocations);
}

static bool fails(void) {
    if (++allocations != doomed)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) {
    return fails() ? nullptr : libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size) {
    return fails() ? nullptr : libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size) {
    return fails() ? nullptr : libc_realloc(ptr, size);
}

int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len) {
    offset += step;
    return (int)syscall(SYS_connect, fd, addr.__sockaddr__, len);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (clock_id == CLOCK_REALTIME)
        tp->tv_sec += offset;
    return result;
}

int gettimeofday(struct timeval *restrict tv, void *restrict tz) {
    int result = (int)syscall(SYS_gettimeofday, tv, tz);
    tv->tv_sec += offset;
    return result;
}
