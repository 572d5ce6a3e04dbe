#include "matrix/discover/manifests.h"

#include "matrix/discover/words.h"

enum {
    MOST_FILES = 1000,
    MOST_ITEMS = 1000, /* of a pod's containers or volumes, or a container's words or variables */
};

/* The start of a list. It borrows the items. */
static Values first_items(const Value *value, const char *path) {
    Values items = *value_list(value, path);
    if (items.count > MOST_ITEMS)
        items.count = MOST_ITEMS;
    return items;
}

static Lines read_environment(const Value *container) {
    Lines environment = {};
    Values variables = first_items(container, "env");
    FOREACH (variable, &variables) {
        const char *name = value_text(*variable, "name"), *value = value_text(*variable, "value");
        if (name)
            lines_add(&environment, "%s=%s", name, value ? value : "");
    }
    return environment;
}

/* The command and its arguments, with a shell's script taken apart. */
static Lines read_words(const Value *container, const Lines *environment) {
    const Values parts[] = {first_items(container, "command"), first_items(container, "args")};
    Lines words = {};
    size_t size = 0;
    FOREACH_STATIC (part, parts)
        FOREACH (item, part)
            if ((*item)->text && size <= WORDS_LIMIT)
                size +=
                    strlen(ARRAY_PUSH(&words, words_expand_references((*item)->text, environment)));
    for (size_t i = 2; i < words.count; i++) {
        const char *option = words.items[i - 1];
        if (option[0] == '-' && option[1] != '-' && text_ends_with(option, "c")) {
            Lines script = words_split(words.items[i], environment);
            lines_clear(&words);
            return script;
        }
    }
    return words;
}

static void read_mounts(const Value *pod, const Value *container, View *view) {
    Values volumes = first_items(pod, "spec.volumes");
    Values mounts = first_items(container, "volumeMounts");
    AUTO_CLEAR(map_clear) Map hosts = {};
    FOREACH (volume, &volumes)
        if (value_text(*volume, "name"))
            *map_text_slot(&hosts, value_text(*volume, "name")) =
                (char *)value_text(*volume, "hostPath.path");
    FOREACH (mount, &mounts) {
        const char *name = value_text(*mount, "name"), *inside = value_text(*mount, "mountPath");
        const char *host = name ? map_text_get(&hosts, name) : nullptr;
        const char *part = value_text(*mount, "subPath");
        if (inside && host && strlen(host) < FILENAME_MAX)
            *ARRAY_ADD(&view->mounts) =
                (Mount){xstrdup(inside), part ? text_format("%s/%s", host, part) : xstrdup(host)};
    }
}

/* The component that a container runs, or null. */
static const char *identify(const Value *container, const Lines *words, Lines *flags) {
    FOREACH_STATIC (name, component_names) {
        if (text_equal(*name, KUBELET))
            continue;
        if (words_run(words, *name, flags))
            return *name;
        /* Its image supplies the command. */
        if (!value_at(container, "command") && text_equal(value_text(container, "name"), *name)) {
            words_add_flags(words, 0, flags);
            return *name;
        }
    }
    return nullptr;
}

static Program *read_container(const Document *pod, const Value *container, const char *root) {
    AUTO(program_free) Program *program = program_new(nullptr, pod->name, root);
    program->environment = read_environment(container);
    AUTO_CLEAR(lines_clear) Lines words = read_words(container, &program->environment);
    const char *name = identify(container, &words, &program->component.arguments);
    if (!name)
        return nullptr;
    program->component.name = xstrdup(name);
    program->component.static_pod = true;
    program->environment_source = xstrdup(pod->name);
    read_mounts(pod->root, container, &program->view);
    return TAKE(program);
}

static bool is_pod(const Document *document) {
    return text_equal(value_text(document->root, "kind"), "Pod");
}

void manifest_programs(const Document *pod, const char *root, Programs *programs) {
    if (!is_pod(pod))
        return;
    AUTO_CLEAR(lines_clear) Lines seen = {};
    Values containers = first_items(pod->root, "spec.containers");
    FOREACH (container, &containers) {
        AUTO(program_free) Program *program = read_container(pod, *container, root);
        if (program && !lines_contain(&seen, program->component.name)) {
            lines_add(&seen, "%s", program->component.name);
            ARRAY_PUSH(programs, TAKE(program));
        }
    }
}

/* Copies are named by adding to the original's name, so shorter names come first. */
static int compare_names(const void *left, const void *right) {
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    if (strlen(a) != strlen(b))
        return strlen(a) < strlen(b) ? -1 : 1;
    return strcmp(a, b);
}

static Lines list_files(const View *view, const char *place, Lines *notices) {
    Lines files = {};
    Error error;
    int result = view_list(view, place, &files, &error);
    if (result < 0 && result != -ENOENT && result != -ENOTDIR)
        lines_add_once(notices, "%s", error.message);
    FOREACH (file, &files)
        text_set(file, "%s%s%s", place, text_ends_with(place, "/") ? "" : "/", *file);
    if (result == -ENOTDIR)
        lines_add(&files, "%s", place);
    ARRAY_SORT(&files, compare_names);
    return files;
}

static bool is_directory(const View *view, const char *file) {
    AUTO_CLEAR(lines_clear) Lines names = {};
    return view_list(view, file, &names, nullptr) == 0;
}

/* `owners` maps the name of each pod so far to its file. */
static void read_manifest(const View *view, char *file, Map *owners, Programs *programs,
                          Lines *notices) {
    AUTO_CLEAR(document_clear) Document pod = {};
    Error error;
    if (view_read_document(view, file, &pod, &error) < 0) {
        if (!is_directory(view, file))
            lines_add_once(notices, "%s", error.message);
        return;
    }
    if (!is_pod(&pod)) {
        lines_add_once(notices, "%s: it lacks \"kind: Pod\", so the kubelet does not run it",
                       pod.name);
        return;
    }
    const char *name = value_text(pod.root, "metadata.name");
    void **owner = map_text_slot(owners, name ? name : file);
    if (*owner) {
        lines_add_once(notices,
                       "%s defines the same pod as %s; whyconn ignores it, but the kubelet may "
                       "run either",
                       file, (const char *)*owner);
        return;
    }
    size_t before = programs->count;
    manifest_programs(&pod, view->root, programs);
    if (programs->count > before)
        *owner = file;
}

void manifests_read(const char *root, const char *place, Programs *programs, Lines *notices) {
    View view = {.root = root};
    AUTO_CLEAR(lines_clear) Lines files = list_files(&view, place, notices);
    AUTO_CLEAR(map_clear) Map owners = {};
    if (files.count > MOST_FILES)
        lines_add(notices, "%s: only %d of its files were read", place, MOST_FILES);
    for (size_t i = 0; i < files.count && i < MOST_FILES; i++)
        read_manifest(&view, files.items[i], &owners, programs, notices);
}
