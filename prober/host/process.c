#include "prober/host/process.h"

#include "prober/base/clock.h"
#include "prober/base/file.h"

#include <dirent.h>
#include <unistd.h>

DEFINE_AUTO(DIR, closedir)

/* "812 (etcd) S 1 ...". The name may hold spaces and parentheses. */
int process_parse(const char *stat, Process *process) {
    const char *open = strchr(stat, '('), *close = strrchr(stat, ')');
    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return -EINVAL;
    if (close[2] == 'Z' || close[2] == 'X')
        return -ESRCH;
    *process = (Process){.pid = (pid_t)strtol(stat, nullptr, 10), .state = close[2]};
    snprintf(process->name, sizeof process->name, "%.*s", (int)(close - open - 1), open + 1);
    return 0;
}

int process_read(pid_t pid, Process *process) {
    AUTO_FREE char *path = text_format("/proc/%d/stat", pid);
    AUTO_CLEAR(buffer_clear) Buffer stat = {};
    int result = file_read(path, FILE_LIMIT, &stat, nullptr);
    return result < 0 ? result : process_parse(stat.data, process);
}

int processes_list(Processes *processes) {
    AUTO(closedir) DIR *directory = opendir("/proc");
    if (!directory)
        return -errno;
    for (struct dirent *entry; (entry = readdir(directory));) {
        uint64_t pid;
        Process process;
        if (text_to_unsigned(entry->d_name, INT32_MAX, &pid) < 0)
            continue;
        int result = process_read((pid_t)pid, &process);
        if (result == 0)
            ARRAY_PUSH(processes, process);
        else if (result == -EMFILE || result == -ENFILE)
            return result;
    }
    return 0;
}

bool process_is(const Process *process, const char *name) {
    return process->pid && strncmp(process->name, name, sizeof process->name - 1) == 0;
}

const Process *processes_find(const Processes *processes, const char *name) {
    FOREACH (process, processes)
        if (process_is(process, name))
            return process;
    return nullptr;
}

ProcessText process_text(const Process *process) {
    ProcessText result;
    snprintf(result.text, sizeof result.text, "%s (pid %d)", process->name, process->pid);
    return result;
}

static void note_descriptor(SocketOwners *owners, Process *process, DIR *directory,
                            const char *descriptor) {
    char target[48] = "";
    /* NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): dirfd cannot fail on Linux. */
    if (readlinkat(dirfd(directory), descriptor, target, sizeof target - 1) < 0) {
        owners->partial |= errno == EACCES;
        return;
    }
    const char *number = text_after(target, "socket:[");
    if (!number)
        return;
    uint64_t inode = strtoull(number, nullptr, 10);
    void **owner = map_slot(&owners->by_inode, &inode, sizeof inode);
    if (!*owner)
        *owner = process;
}

static void read_descriptors(SocketOwners *owners, Process *process, usec_t deadline) {
    AUTO_FREE char *path = text_format("/proc/%d/fd", process->pid);
    AUTO(closedir) DIR *directory = opendir(path);
    if (!directory) {
        owners->partial |= errno != ENOENT;
        return;
    }
    for (struct dirent *entry; (entry = readdir(directory));) {
        if (clock_monotonic() > deadline) {
            owners->partial = true;
            return;
        }
        if (entry->d_name[0] != '.')
            note_descriptor(owners, process, directory, entry->d_name);
    }
}

void socket_owners_read(SocketOwners *owners, const char *name) {
    socket_owners_clear(owners);
    usec_t deadline = clock_monotonic() + SECOND;
    owners->partial = processes_list(&owners->processes) < 0;
    FOREACH (process, &owners->processes)
        if (!name || process_is(process, name))
            read_descriptors(owners, process, deadline);
}

const Process *socket_owner(const SocketOwners *owners, uint64_t inode) {
    return map_get(&owners->by_inode, &inode, sizeof inode);
}

void socket_owners_clear(SocketOwners *owners) {
    ARRAY_CLEAR(&owners->processes);
    map_clear(&owners->by_inode);
    owners->partial = false;
}
