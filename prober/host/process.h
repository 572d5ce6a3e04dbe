/* The processes in /proc, and which of them hold sockets. */
#pragma once

#include "prober/base/map.h"
#include "prober/base/text.h"

#include <sys/types.h>

/* A plain value. */
typedef struct Process {
    pid_t pid;     /* 0 for none */
    char name[16]; /* the kernel keeps 15 bytes: "kube-controller" */
    char state;    /* as ps prints it: R, S, D, T */
} Process;

typedef ARRAY(Process) Processes;

/* Appends every visible process but zombies. Returns 0 or a negative errno. */
int processes_list(Processes *processes);
/* Returns 0 or a negative errno; -ESRCH for a zombie. */
int process_read(pid_t pid, Process *process);
/* The same from the text of /proc/PID/stat. */
int process_parse(const char *stat, Process *process);
/* `name` may be longer than the kernel keeps. */
bool process_is(const Process *process, const char *name);
const Process *processes_find(const Processes *processes, const char *name);

typedef struct ProcessText {
    char text[40];
} ProcessText;

/* "etcd (pid 812)" */
ProcessText process_text(const Process *process);

/* Who holds each socket. A zeroed one is empty. */
typedef struct SocketOwners {
    Processes processes;
    Map by_inode;
    bool partial; /* some descriptors were not read: that takes root, and at most a second */
} SocketOwners;

/* Reads the descriptors of the processes called `name`, or of all if it is null. That is dear on
 * a busy node, so do it once, and only when there is a socket to name. */
void socket_owners_read(SocketOwners *owners, const char *name);
/* Null if the holder is unknown. Of several, the one with the lowest pid. */
const Process *socket_owner(const SocketOwners *owners, uint64_t inode);
void socket_owners_clear(SocketOwners *owners);
