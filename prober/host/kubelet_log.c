#include "prober/host/kubelet_log.h"

#include "prober/base/clock.h"
#include "prober/base/file.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* Older kubelets follow their fatal line with the stack of every goroutine. */
    TAIL_SIZE = 4 << 20,
    LONGEST_LINE = 600,
};

static const struct {
    const char *path;
    bool shared;
} log_files[] = {
    {"/var/log/kubelet.log"},
    {"/var/log/kubelet/kubelet.log"},
    {"/var/log/kubernetes/kubelet.log"},
    {"/var/lib/rancher/rke2/agent/logs/kubelet.log"},
    {"/var/log/messages", true},
    {"/var/log/syslog", true},
};

static const char *const fatal_phrases[] = {
    "\"command failed\"",
    "ailed to run Kubelet",
    "Failed to run kubelet",
    "Failed to start ContainerManager",
    "ailed to load kubelet config file",
};

/* What came before one of these belongs to an earlier run. */
static const char *const start_phrases[] = {"\"Kubelet version\"", "] Version: v"};

static bool has_any(const char *line, const char *const *phrases, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strstr(line, phrases[i]))
            return true;
    return false;
}

/* What follows "kubelet[812]: " or "kubelet: ", or null. */
static char *after_syslog_tag(char *line) {
    char *end = strstr(line, ": ");
    char *tag = end ? memrchr(line, ' ', (size_t)(end - line)) : nullptr;
    return tag && (text_after(tag, " kubelet[") || text_after(tag, " kubelet:")) ? end + 2
                                                                                 : nullptr;
}

static bool is_fatal(const char *line) {
    bool klog_fatal = line[0] == 'F' && strspn(line + 1, "0123456789") == 4 && line[5] == ' ';
    return klog_fatal || text_after(line, "panic: ") || text_after(line, "Error: ") ||
           has_any(line, fatal_phrases, COUNT_OF(fatal_phrases));
}

char *kubelet_log_scan(const char *log, bool shared) {
    AUTO_FREE char *copy = xstrdup(log);
    char *rest = copy, *fatal = nullptr;
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *message = after_syslog_tag(line);
        if (!message && shared)
            continue;
        message = text_trim(message ? message : line);
        if (is_fatal(message))
            fatal = message;
        else if (has_any(message, start_phrases, COUNT_OF(start_phrases)))
            fatal = nullptr;
    }
    if (!fatal)
        return nullptr;
    return text_format("%.*s%s", LONGEST_LINE, fatal, strlen(fatal) > LONGEST_LINE ? "..." : "");
}

/* Returns false if the deadline or the size limit came before the end. */
static bool read_until(int fd, usec_t deadline, Buffer *text) {
    char chunk[16384];
    for (usec_t left; (left = deadline - clock_monotonic()) > 0 && text->size <= 2 * TAIL_SIZE;) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)(left / MILLISECOND)) <= 0)
            return false;
        ssize_t size = read(fd, chunk, sizeof chunk);
        if (size <= 0)
            return size == 0;
        /* A crash leaves runs of NULs in a log, which would end the text. */
        for (ssize_t i = 0; i < size; i++)
            if (!chunk[i])
                chunk[i] = '\n';
        buffer_add(text, chunk, (size_t)size);
    }
    return false;
}

static pid_t start_journalctl(const char *root, int output) {
    AUTO_FREE char *root_option = root ? text_format("--root=%s", root) : nullptr;
    const char *arguments[] = {"journalctl", "--unit=kubelet", "--lines=3000", "--output=cat",
                               "--no-pager", "--quiet",        root_option,    nullptr};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t pid;
    int error = posix_spawnp(&pid, arguments[0], &actions, nullptr, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error ? -1 : pid;
}

static bool read_journal(const char *root, usec_t deadline, Buffer *text) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    AUTO_CLOSE int output = ends[0];
    pid_t pid = start_journalctl(root, ends[1]);
    close(ends[1]);
    if (pid < 0)
        return false;
    bool whole = read_until(output, deadline, text);
    kill(pid, SIGKILL);
    waitpid(pid, nullptr, 0);
    return whole;
}

static bool read_tail(const char *root, const char *path, Buffer *text) {
    AUTO_FREE char *located = file_locate(root, path);
    AUTO_CLOSE int fd = open(located, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    if (status.st_size > TAIL_SIZE)
        lseek(fd, -TAIL_SIZE, SEEK_END);
    return read_until(fd, clock_monotonic() + SECOND, text);
}

static char *scan_and_clear(Buffer *text, bool whole, bool shared) {
    char *line = whole && text->size ? kubelet_log_scan(file_text(text), shared) : nullptr;
    buffer_clear(text);
    return line;
}

char *kubelet_fatal_line(const char *root, char **source) {
    Buffer text = {};
    const char *place = "the journal";
    char *line =
        scan_and_clear(&text, read_journal(root, clock_monotonic() + SECOND, &text), false);
    for (size_t i = 0; !line && i < COUNT_OF(log_files); i++) {
        place = log_files[i].path;
        line = scan_and_clear(&text, read_tail(root, place, &text), log_files[i].shared);
    }
    if (line)
        *source = xstrdup(place);
    return line;
}
