#include "matrix/discover/running.h"

#include "matrix/discover/words.h"
#include "prober/base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MOST_PROGRAMS = 64,
    COMM_LENGTH = 15, /* the kernel cuts a process's name here */
};

typedef struct Known {
    const char *command;
    const char *program; /* null if only its presence matters */
    bool service_proxy;
} Known;

static const Known known_processes[] = {
    {APISERVER, APISERVER},
    {CONTROLLER_MANAGER, CONTROLLER_MANAGER},
    {SCHEDULER, SCHEDULER},
    {ETCD, ETCD},
    {KUBELET, KUBELET},
    {"k3s-server", "k3s", true},
    {"k3s-agent", "k3s", true},
    {"kubelite", "kubelite", true},
    {"kube-proxy", nullptr, true},
    {"cilium-agent", nullptr, true},
    {"kube-router", nullptr, true},
    {"ovnkube", nullptr, true},
};

typedef struct Scan {
    const char *root;
    char *path; /* of its /proc */
    int fd;
    bool live; /* it is a real /proc, not a copy, so its links are safe to follow */
} Scan;

static const Known *recognise(const Scan *scan, const char *pid) {
    char name[NAME_MAX + sizeof "/comm"], command[COMM_LENGTH + 2] = "";
    snprintf(name, sizeof name, "%s/comm", pid);
    /* NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): dirfd cannot fail on Linux. */
    AUTO_CLOSE int fd = openat(scan->fd, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (fd < 0 || read(fd, command, sizeof command - 1) <= 0)
        return nullptr;
    command[strcspn(command, "\n")] = '\0';
    FOREACH_STATIC (known, known_processes)
        if (strncmp(command, known->command, COMM_LENGTH) == 0)
            return known;
    return nullptr;
}

/* Each network namespace has its own inode there, and unlike ns/net anyone may look. */
static ino_t network_of(const char *proc, const char *pid) {
    AUTO_FREE char *name = text_format("%s/%s/net/dev", proc, pid);
    struct stat status;
    return stat(name, &status) == 0 ? status.st_ino : 0;
}

static bool is_the_nodes(const Scan *scan, const char *pid) {
    if (!scan->live)
        return true;
    ino_t network = network_of(scan->path, pid);
    return network == network_of("/proc", "self") ||
           (scan->root && network == network_of(scan->path, "1"));
}

/* A file of NUL-separated strings. */
static int read_strings(const Scan *scan, const char *pid, const char *file, Lines *strings) {
    AUTO_FREE char *name = text_format("/proc/%s/%s", pid, file);
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    int result = file_read_under(scan->root, name, WORDS_LIMIT, &content, nullptr);
    for (size_t at = 0; at < content.size; at += strlen(content.data + at) + 1)
        lines_add(strings, "%s", content.data + at);
    return result;
}

static void enter(const Scan *scan, const char *pid, View *view) {
    AUTO_FREE char *root = text_format("%s/%s/root", scan->path, pid);
    AUTO_FREE char *link = text_format("%s/%s/cwd", scan->path, pid);
    char directory[PATH_MAX];
    ssize_t size = readlink(link, directory, sizeof directory);
    if (size > 0)
        view->directory = xstrndup(directory, (size_t)size);
    if (scan->live && access(root, X_OK) == 0)
        view->process_root = TAKE(root);
}

static Program *read_process(const Scan *scan, const char *pid, const char *name) {
    AUTO_CLEAR(lines_clear) Lines words = {};
    /* One that has exited and is not yet reaped has no command line. */
    if (read_strings(scan, pid, "cmdline", &words) < 0 || !words.count)
        return nullptr;
    if (words.count > 1 &&
        (text_equal(words.items[1], "grpc-proxy") || text_equal(words.items[1], "gateway")))
        return nullptr; /* etcd's binary, but no member */
    AUTO_FREE char *origin = text_format("process %s (%s)", pid, name);
    Program *program = program_new(name, origin, scan->root);
    words_add_flags(&words, 1, &program->component.arguments);
    if (read_strings(scan, pid, "environ", &program->environment) == 0)
        program->environment_source = text_format("process %s", pid);
    enter(scan, pid, &program->view);
    return program;
}

static void consider(const Scan *scan, const char *entry, Running *running) {
    uint64_t pid;
    const Known *known =
        text_to_unsigned(entry, INT_MAX, &pid) < 0 ? nullptr : recognise(scan, entry);
    if (!known || !is_the_nodes(scan, entry))
        return;
    running->service_proxy |= known->service_proxy;
    if (!known->program || running->programs.count == MOST_PROGRAMS)
        return;
    Program *program = read_process(scan, entry, known->program);
    if (program)
        ARRAY_PUSH(&running->programs, program)->component.pid = (pid_t)pid;
}

/* hidepid hides process 1 too. A pod sees only its own processes, and the node's kernel threads,
 * of which the first is process 2, only with hostPID. */
static bool sees_whole_node(const Scan *scan) {
    AUTO_CLEAR(lines_clear) Lines first = {}, second = {};
    if (read_strings(scan, "1", "comm", &first) < 0)
        return false;
    if (scan->root || !getenv("KUBERNETES_SERVICE_HOST"))
        return true;
    read_strings(scan, "2", "comm", &second);
    return lines_contain(&second, "kthreadd\n");
}

Running running_scan(const char *root) {
    Running running = {};
    AUTO_FREE char *path = file_locate(root, "/proc");
    DIR *directory = opendir(path);
    if (!directory)
        return running;
    struct statfs system;
    Scan scan = {.root = root, .path = path, .fd = dirfd(directory)};
    scan.live = fstatfs(scan.fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
    for (const struct dirent *entry; (entry = readdir(directory));)
        consider(&scan, entry->d_name, &running);
    running.visible = sees_whole_node(&scan);
    closedir(directory);
    return running;
}

void running_clear(Running *running) {
    programs_clear(&running->programs);
}
