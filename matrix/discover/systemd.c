#include "matrix/discover/systemd.h"

#include "matrix/discover/words.h"
#include "prober/base/file.h"

enum {
    MOST_FILES = 256 /* drop-ins, and environment files */
};

/* Of two files with one name, the earlier directory's counts. */
static const char *const directories[] = {"/etc/systemd", "/run/systemd", "/usr/local/lib/systemd",
                                          "/usr/lib/systemd", "/lib/systemd"};

typedef void Parser(Unit *unit, const char *file, const char *text);

/* Without comments, and with each line that ends in a backslash joined to the next. */
static Lines logical_lines(const char *text) {
    AUTO_CLEAR(lines_clear) Lines physical = lines_split(text, "\r\n");
    Lines logical = {};
    Buffer joined = {};
    FOREACH (line, &physical) {
        if (**line == '#' || **line == ';')
            continue;
        buffer_format(&joined, "%s", *line);
        if (text_ends_with(*line, "\\"))
            joined.data[joined.size - 1] = ' ';
        else {
            ARRAY_PUSH(&logical, joined.data);
            joined = (Buffer){};
        }
    }
    if (joined.data)
        ARRAY_PUSH(&logical, joined.data);
    return logical;
}

/* Cuts "key = value" down to its key, and returns the value or null. */
static char *split_setting(char *line) {
    char *value = line;
    text_trim(strsep(&value, "="));
    return value ? text_trim(value) : nullptr;
}

static void set_variable(Unit *unit, const char *file, const char *name, const char *value) {
    lines_add(&unit->environment, "%s=%s", name, value);
    if (strcasestr(name, "_proxy") && !strcasestr(name, "no_proxy"))
        text_set(&unit->proxy_source, "%s", file);
}

/* In a unit, a percent sign is written twice. */
static void drop_specifier_escapes(char *text) {
    char *to = text;
    for (; *text; text++) {
        *to++ = *text;
        text += text[0] == '%' && text[1] == '%';
    }
    *to = '\0';
}

static void set_variables(Unit *unit, const char *file, char *assignments) {
    if (!*assignments)
        lines_clear(&unit->environment);
    drop_specifier_escapes(assignments);
    AUTO_CLEAR(lines_clear) Lines words = words_split(assignments, nullptr);
    FOREACH (word, &words) {
        const char *value = split_setting(*word);
        if (value)
            set_variable(unit, file, *word, value);
    }
}

void unit_parse(Unit *unit, const char *file, const char *text) {
    AUTO_CLEAR(lines_clear) Lines lines = logical_lines(text);
    bool service = false, manager = false;
    FOREACH (line, &lines) {
        if (**line == '[') {
            service = text_equal(*line, "[Service]");
            manager = text_equal(*line, "[Manager]");
        }
        char *value = split_setting(*line);
        if (!value || !(service || manager))
            continue;
        if (text_equal(*line, service ? "Environment" : "DefaultEnvironment")) {
            set_variables(unit, file, value);
        } else if (text_equal(*line, "EnvironmentFile")) {
            if (*value)
                lines_add(&unit->environment_files, "%s", value + (*value == '-'));
            else
                lines_clear(&unit->environment_files);
        } else if (text_equal(*line, "ExecStart")) {
            text_set(&unit->command, "%s", value + strspn(value, "-@+!:"));
            text_set(&unit->origin, "%s", file);
        }
    }
}

void unit_parse_environment(Unit *unit, const char *file, const char *text) {
    AUTO_CLEAR(lines_clear) Lines lines = logical_lines(text);
    FOREACH (line, &lines) {
        const char *value = split_setting(*line);
        /* This leaves out "export NAME=value", as systemd does. */
        if (!value || strchr(*line, ' '))
            continue;
        AUTO_CLEAR(lines_clear) Lines words = words_split(value, nullptr);
        AUTO_FREE char *unquoted = lines_join(&words, " ");
        set_variable(unit, file, *line, *value == '"' || *value == '\'' ? unquoted : value);
    }
}

/* Returns whether the file is there. */
static bool apply(Unit *unit, const View *view, const char *file, Parser *parse, Lines *notices) {
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    Error error;
    int result = view_read(view, file, WORDS_LIMIT, &content, &error);
    /* A link to /dev/null, which is no regular file, masks it. */
    if (result == 0)
        parse(unit, file, file_text(&content));
    else if (result != -ENOENT && result != -EINVAL)
        lines_add_once(notices, "%s", error.message);
    return result != -ENOENT;
}

static int compare_base_names(const void *left, const void *right) {
    return strcmp(basename(*(char *const *)left), basename(*(char *const *)right));
}

static void add_drop_ins(const View *view, const char *directory, Lines *taken, Lines *files) {
    AUTO_CLEAR(lines_clear) Lines names = {};
    view_list(view, directory, &names, nullptr);
    FOREACH (name, &names)
        if (text_ends_with(*name, ".conf") && files->count < MOST_FILES &&
            !lines_contain(taken, *name)) {
            lines_add(taken, "%s", *name);
            lines_add(files, "%s/%s", directory, *name);
        }
}

/* Reads `name`, then the drop-ins of it and of `family` in the order of their names. */
static void apply_with_drop_ins(Unit *unit, const View *view, const char *name, const char *family,
                                Lines *notices) {
    AUTO_CLEAR(lines_clear) Lines taken = {}, drop_ins = {};
    bool found = false;
    FOREACH_STATIC (directory, directories) {
        AUTO_FREE char *file = text_format("%s/%s", *directory, name);
        found = found || apply(unit, view, file, unit_parse, notices);
        text_set(&file, "%s.d", file);
        add_drop_ins(view, file, &taken, &drop_ins);
        if (family) {
            text_set(&file, "%s/%s.d", *directory, family);
            add_drop_ins(view, file, &taken, &drop_ins);
        }
    }
    ARRAY_SORT(&drop_ins, compare_base_names);
    FOREACH (file, &drop_ins)
        apply(unit, view, *file, unit_parse, notices);
}

Unit unit_read(const View *view, const char *name, const char *usual_files, Lines *notices) {
    Unit unit = {}, service = {};
    AUTO_FREE char *file = text_format("system/%s.service", name);
    apply_with_drop_ins(&unit, view, "system.conf", nullptr, notices);
    /* Apart, since an empty Environment= resets only the service's own. */
    apply_with_drop_ins(&service, view, file, "system/service", notices);
    FOREACH (entry, &service.environment)
        ARRAY_PUSH(&unit.environment, TAKE(*entry));
    if (service.proxy_source)
        text_set(&unit.proxy_source, "%s", service.proxy_source);
    unit.origin = TAKE(service.origin);
    unit.command = TAKE(service.command);

    AUTO_CLEAR(lines_clear) Lines files =
        lines_split(usual_files && !unit.command ? usual_files : "", " ");
    for (size_t i = 0; i < service.environment_files.count && i < MOST_FILES; i++)
        lines_add(&files, "%s", service.environment_files.items[i]);
    FOREACH (path, &files)
        apply(&unit, view, *path, unit_parse_environment, notices);
    unit_clear(&service);
    return unit;
}

bool unit_enabled(const View *view, const char *name) {
    AUTO_FREE char *link =
        text_format("/etc/systemd/system/multi-user.target.wants/%s.service", name);
    return view_find(view, link) == 0;
}

void unit_clear(Unit *unit) {
    free(unit->origin);
    free(unit->command);
    free(unit->proxy_source);
    lines_clear(&unit->environment);
    lines_clear(&unit->environment_files);
    *unit = (Unit){};
}
