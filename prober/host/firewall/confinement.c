#include "prober/host/firewall/confinement.h"

#include "prober/base/file.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <mntent.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_PROGRAMS = 256
};

/* Null if the file is unreadable or empty. */
static char *read_text(const char *path) {
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    if (file_read(path, FILE_LIMIT, &content, nullptr) < 0)
        return nullptr;
    char *text = text_trim(content.data);
    return *text ? xstrdup(text) : nullptr;
}

static char *cgroup_directory(void) {
    AUTO_FREE char *membership = read_text("/proc/self/cgroup");
    AUTO_CLEAR(lines_clear) Lines lines = lines_split(membership ? membership : "", "\n");
    const char *own = nullptr;
    FOREACH (line, &lines)
        own = own ? own : text_after(*line, "0::");
    FILE *mounts = own ? setmntent("/proc/self/mounts", "re") : nullptr;
    if (!mounts)
        return nullptr;
    char *directory = nullptr;
    for (const struct mntent *mount; (mount = getmntent(mounts));) {
        AUTO_FREE char *path = text_format("%s%s", mount->mnt_dir, own[1] ? own : "");
        AUTO_FREE char *proof = text_format("%s/cgroup.procs", path);
        if (!directory && text_equal(mount->mnt_type, "cgroup2") && access(proof, F_OK) == 0)
            directory = TAKE(path);
    }
    endmntent(mounts);
    return directory;
}

static int bpf(int command, union bpf_attr *attributes) {
    return (int)syscall(SYS_bpf, command, attributes, sizeof *attributes);
}

static void add_program(Programs *programs, uint32_t id) {
    struct bpf_prog_info info = {};
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.prog_id = id;
    AUTO_CLOSE int fd = bpf(BPF_PROG_GET_FD_BY_ID, &request);
    request.info.bpf_fd = (uint32_t)fd;
    request.info.info_len = sizeof info;
    request.info.info = (uintptr_t)&info;
    if (fd >= 0)
        bpf(BPF_OBJ_GET_INFO_BY_FD, &request);
    const Agent *agent = agent_by_prefix(info.name);
    programs->agent = !programs->names.count || agent == programs->agent ? agent : nullptr;
    lines_add(&programs->names, "%s (id %u)", *info.name ? info.name : "unnamed", id);
}

/* With those that the cgroup inherits. */
static bool list_programs(int cgroup, enum bpf_attach_type type, Programs *programs) {
    uint32_t ids[MOST_PROGRAMS] = {};
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.query.target_fd = (uint32_t)cgroup;
    request.query.attach_type = type;
    request.query.query_flags = BPF_F_QUERY_EFFECTIVE;
    request.query.prog_ids = (uintptr_t)ids;
    request.query.prog_cnt = MOST_PROGRAMS;
    if (bpf(BPF_PROG_QUERY, &request) < 0)
        return false;
    for (uint32_t i = 0; i < request.query.prog_cnt && i < MOST_PROGRAMS; i++)
        add_program(programs, ids[i]);
    return true;
}

static void read_modules(Confinement *confinement) {
    AUTO_FREE char *enforcing = read_text("/sys/fs/selinux/enforce");
    AUTO_FREE char *label = read_text("/proc/self/attr/current");
    AUTO_FREE char *profile = read_text("/proc/self/attr/apparmor/current");
    if (text_equal(enforcing, "1"))
        confinement->selinux = xstrdup(label ? label : "unknown");
    const char *current = profile ? profile : label;
    if (current && text_ends_with(current, " (enforce)"))
        confinement->apparmor = xstrndup(current, strlen(current) - strlen(" (enforce)"));
}

Confinement confinement_read(int family) {
    Confinement confinement = {.cgroup = cgroup_directory()};
    read_modules(&confinement);
    AUTO_CLOSE int cgroup =
        confinement.cgroup ? open(confinement.cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    confinement.programs_read =
        cgroup >= 0 && list_programs(cgroup, BPF_CGROUP_INET_EGRESS, &confinement.egress) &&
        list_programs(cgroup, BPF_CGROUP_INET_INGRESS, &confinement.ingress) &&
        list_programs(cgroup,
                      family == AF_INET ? BPF_CGROUP_INET4_CONNECT : BPF_CGROUP_INET6_CONNECT,
                      &confinement.connect);
    return confinement;
}

static Programs programs_copy(const Programs *programs) {
    Programs copy = {.agent = programs->agent};
    lines_merge(&copy.names, &programs->names);
    return copy;
}

Confinement confinement_copy(const Confinement *confinement) {
    return (Confinement){.cgroup = xstrdup(confinement->cgroup),
                         .programs_read = confinement->programs_read,
                         .connect = programs_copy(&confinement->connect),
                         .egress = programs_copy(&confinement->egress),
                         .ingress = programs_copy(&confinement->ingress),
                         .selinux = xstrdup(confinement->selinux),
                         .apparmor = xstrdup(confinement->apparmor)};
}

void confinement_clear(Confinement *confinement) {
    free(confinement->cgroup);
    lines_clear(&confinement->connect.names);
    lines_clear(&confinement->egress.names);
    lines_clear(&confinement->ingress.names);
    free(confinement->selinux);
    free(confinement->apparmor);
    *confinement = (Confinement){};
}
