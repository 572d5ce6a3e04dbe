/* Reading whole files within a size limit, also under another root, and replacing them. */
#pragma once

#include "prober/base/error.h"
#include "prober/base/text.h"

/* Above any kubeconfig, manifest, certificate bundle, hosts file or target list. */
constexpr size_t FILE_LIMIT = 32 << 20;

/* The name by which this process reaches `path` as seen from under `root` (null for "/"). Symbolic
 * links, absolute ones too, and ".." stay inside the root. The file need not exist. */
char *file_locate(const char *root, const char *path);

/* Fills the empty `content`. Pipes are read too, so this is for files that the user named.
 * The error names the file. */
int file_read(const char *path, size_t limit, Buffer *content, Error *error);
/* For files that whyconn found by itself: only regular ones, so that a FIFO cannot hang it. */
int file_read_under(const char *root, const char *path, size_t limit, Buffer *content,
                    Error *error);

/* Replaces the file by what `print` writes, with mode 0644. A reader sees all of the old content or
 * all of the new. It does not wait for the disk. */
int file_replace(const char *path, void (*print)(FILE *out, const void *what), const void *what,
                 Error *error);

/* The text of `content` after any UTF-8 byte order mark. */
char *file_text(const Buffer *content);
