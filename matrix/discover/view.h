/* The files as one program sees them: under the node's root, through a container's volumes, or
 * through its running process. Messages name a file as the node knows it. */
#pragma once

#include "matrix/discover/document.h"

typedef struct Mount {
    char *inside, *host;
} Mount;

/* It owns all but `root`. A zeroed View is this machine's files. */
typedef struct View {
    const char *root;
    ARRAY(Mount) mounts;
    char *process_root; /* /proc/PID/root, where that can be entered */
    char *directory;    /* where relative paths start, if it is known */
    bool own;           /* the user named these files, so they may be pipes */
} View;

void view_clear(View *view);

/* The node's name for a file that the program calls `path`. */
char *view_name(const View *view, const char *path);
int view_read(const View *view, const char *path, size_t limit, Buffer *content, Error *error);
int view_read_document(const View *view, const char *path, Document *document, Error *error);
/* Like access(2) with F_OK: 0, -ENOENT, or -EACCES if a directory hides it. */
int view_find(const View *view, const char *path);
/* The sorted names in a directory, without those that start with a dot. */
int view_list(const View *view, const char *directory, Lines *names, Error *error);

/* `path` as it is meant in the file `referrer`: a relative one starts beside that file. */
char *file_beside(const char *referrer, const char *path);
