#include "matrix/discover/view.h"

#include "prober/base/file.h"

#include <dirent.h>
#include <unistd.h>

void view_clear(View *view) {
    FOREACH (mount, &view->mounts) {
        free(mount->inside);
        free(mount->host);
    }
    ARRAY_CLEAR(&view->mounts);
    free(view->process_root);
    free(view->directory);
    *view = (View){};
}

static char *absolute(const View *view, const char *path) {
    if (*path == '/' || !view->directory)
        return xstrdup(path);
    return text_format("%s%s%s", view->directory, text_ends_with(view->directory, "/") ? "" : "/",
                       path);
}

/* What follows the directory in `path`, from its slash on; null if `path` is elsewhere. */
static const char *below(const char *path, const char *directory) {
    size_t size = strlen(directory) - text_ends_with(directory, "/");
    return strncmp(path, directory, size) == 0 && (!path[size] || path[size] == '/') ? path + size
                                                                                     : nullptr;
}

char *view_name(const View *view, const char *path) {
    AUTO_FREE char *inside = absolute(view, path);
    const char *host = "", *rest = inside;
    FOREACH (mount, &view->mounts) {
        const char *candidate = below(inside, mount->inside);
        if (candidate && candidate >= rest) {
            host = mount->host;
            rest = candidate;
        }
    }
    return text_format("%s%s", host, rest + (*rest && text_ends_with(host, "/")));
}

int view_read(const View *view, const char *path, size_t limit, Buffer *content, Error *error) {
    if (view->own)
        return file_read(path, limit, content, error);
    AUTO_FREE char *inside = absolute(view, path), *name = view_name(view, path);
    if (view->process_root &&
        file_read_under(view->process_root, inside, limit, content, nullptr) == 0)
        return 0;
    return file_read_under(view->root, name, limit, content, error);
}

int view_read_document(const View *view, const char *path, Document *document, Error *error) {
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    AUTO_FREE char *name = view_name(view, path);
    int result = view_read(view, path, FILE_LIMIT, &content, error);
    return result < 0 ? result : document_parse(name, &content, document, error);
}

static char *locate(const View *view, const char *path) {
    AUTO_FREE char *name = view_name(view, path);
    return file_locate(view->root, name);
}

int view_find(const View *view, const char *path) {
    AUTO_FREE char *located = locate(view, path);
    if (access(located, F_OK) == 0)
        return 0;
    return errno == EACCES ? -EACCES : -ENOENT;
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

int view_list(const View *view, const char *directory, Lines *names, Error *error) {
    AUTO_FREE char *located = locate(view, directory);
    struct dirent **entries;
    int count = scandir(located, &entries, is_visible, alphasort);
    if (count < 0)
        return fail(error, errno, "%s: %m", directory);
    for (int i = 0; i < count; i++) {
        lines_add(names, "%s", entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

char *file_beside(const char *referrer, const char *path) {
    const char *slash = *path == '/' ? nullptr : strrchr(referrer, '/');
    return text_format("%.*s%s", slash ? (int)(slash + 1 - referrer) : 0, referrer, path);
}
