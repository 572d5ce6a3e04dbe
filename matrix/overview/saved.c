/* Saved reports: those of sweeps, of agents, and of an earlier matrix. */
#include "matrix/logs/stamp.h"
#include "matrix/overview/sources.h"
#include "matrix/report/load.h"
#include "prober/base/file.h"

#include <dirent.h>
#include <sys/stat.h>

/* Above the matrix of 5,000 nodes on both networks, with every path failing. */
constexpr size_t SAVED_LIMIT = 512 << 20;

static void **part_slot(Map *parts, const char *node, bool pod) {
    AUTO_FREE char *key = text_format("%d%s", pod, node);
    return map_text_slot(parts, key);
}

static void restore_reporter(Reporter *reporter, json_t *entry) {
    Report part = {.details = json_incref(entry)};
    Stamp stamp = {};
    if (json_text(entry, "time") && stamp_read_date(json_text(entry, "time"), &stamp))
        part.time = stamp.time;
    size_t index;
    json_t *notice;
    json_array_foreach (json_object_get(entry, "notices"), index, notice) {
        if (json_is_string(notice))
            lines_add(&part.notices, "%s", json_string_value(notice));
    }
    reporter_take(reporter, &part);
    reporter->address = xstrdup(json_text(entry, "address"));
    reporter->problem = xstrdup(json_text(entry, "problem"));
    if (text_equal(json_text(entry, "report"), "old"))
        reporter->presence = PRESENCE_OLD;
}

/* Takes a matrix apart into the reports that it was made of. */
static void take_apart(Overview *overview, Report *matrix, const json_t *entries,
                       const char *name) {
    AUTO_CLEAR(map_clear) Map parts = {};
    size_t first = overview->reporters.count, index;
    json_t *entry;
    json_array_foreach (entries, index, entry) {
        if (!json_text(entry, "node"))
            continue;
        Reporter *reporter = overview_add(overview, json_text(entry, "node"), name);
        restore_reporter(reporter, entry);
        *part_slot(&parts, reporter->node, reporter->pod) = reporter;
    }
    FOREACH (row, &matrix->rows) {
        void **slot = part_slot(&parts, row->from, row->pod_network);
        Reporter *reporter = *slot = *slot ? *slot : overview_add(overview, row->from, name);
        reporter->pod = row->pod_network;
        ARRAY_PUSH(&reporter->report.rows, *row);
    }
    ARRAY_CLEAR(&matrix->rows);
    for (size_t i = first; i < overview->reporters.count; i++)
        report_conclude(&overview->reporters.items[i]->report);
}

static void take_next(Overview *overview, Scan *scan, const char *name) {
    AUTO_CLEAR(report_clear) Report report = {};
    report_scan(scan, &report);
    const json_t *entries = json_object_get(report.details, "reporters");
    if (entries)
        take_apart(overview, &report, entries, name);
    else if (report.node)
        reporter_take(overview_add(overview, name, name), &report);
    if (overview->reporters.count > MOST_REPORTERS)
        scan_reject(scan, "a matrix takes at most %d reports", MOST_REPORTERS);
}

int overview_parse(Overview *overview, const char *text, size_t size, const char *name,
                   Error *error) {
    Scan scan = scan_begin(text, size);
    scan_peek(&scan);
    do {
        if (scan_peek(&scan) == '[')
            for (scan_open(&scan, '['); scan_item(&scan);)
                take_next(overview, &scan, name);
        else
            take_next(overview, &scan, name);
        scan_peek(&scan);
    } while (scan.at < scan.end && !*scan.problem);
    return scan_result(&scan, name, error);
}

static bool is_blank(const Buffer *content) {
    Scan scan = scan_begin(content->data, content->size);
    scan_peek(&scan);
    return scan.at == scan.end;
}

/* "ssh NODE whyconn -o json >NODE.json" leaves an empty file when the node is down, which is just
 * when the other files matter. */
static void add_absent(Overview *overview, const char *path) {
    const char *name = basename(path);
    AUTO_FREE char *node = xstrndup(name, strlen(name) - (text_ends_with(name, ".json") ? 5 : 0));
    overview_add(overview, node, path)->problem = text_format("%s is empty", path);
}

static int read_file(Overview *overview, const char *path, Error *error) {
    bool piped = text_equal(path, "-");
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    int result = file_read(piped ? "/dev/stdin" : path, SAVED_LIMIT, &content, error);
    if (result < 0)
        return result;
    const char *name = piped ? "standard input" : path;
    if (!is_blank(&content))
        return overview_parse(overview, content.data, content.size, name, error);
    add_absent(overview, name);
    return 0;
}

static int is_report(const struct dirent *entry) {
    return *entry->d_name != '.' && text_ends_with(entry->d_name, ".json");
}

static int read_folder(Overview *overview, const char *path, Error *error) {
    AUTO_FREE struct dirent **entries = nullptr;
    int count = scandir(path, &entries, is_report, versionsort);
    if (count < 0)
        return fail(error, errno, "%s: %m", path);
    int result = count ? 0 : fail(error, ENOENT, "%s: the folder has no *.json file", path);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *file =
            text_format("%s%s%s", path, text_ends_with(path, "/") ? "" : "/", entries[i]->d_name);
        if (result == 0)
            result = read_file(overview, file, error);
        free(entries[i]);
    }
    return result;
}

int overview_read(Overview *overview, const char *path, Error *error) {
    struct stat status;
    bool folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    return folder ? read_folder(overview, path, error) : read_file(overview, path, error);
}
