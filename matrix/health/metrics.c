#include "matrix/health/metrics.h"

#include <stdio.h>

static void take_line(const MetricsReader *reader, char *line) {
    char *name_end = line + strcspn(line, "{ ");
    char *labels_end = *name_end == '{' ? strrchr(name_end, '}') : name_end;
    if (*line == '#' || !labels_end || !*labels_end)
        return;
    Metric metric = {.name = line, .labels = labels_end == name_end ? "" : name_end + 1};
    char *end;
    metric.value = strtod(labels_end + 1, &end);
    *name_end = *labels_end = '\0';
    if (end > labels_end + 1 && metric.value >= 0 && metric.value < 0x1p63)
        reader->take(reader->user, &metric);
}

void metrics_reader_feed(MetricsReader *reader, const char *bytes, size_t size) {
    reader->total += size;
    while (size) {
        const char *newline = memchr(bytes, '\n', size);
        size_t piece = newline ? (size_t)(newline - bytes) : size;
        if (reader->size + piece <= METRIC_LINE_LIMIT)
            memcpy(reader->line + reader->size, bytes, piece);
        reader->size += piece;
        if (!newline)
            return;
        if (reader->size <= METRIC_LINE_LIMIT) {
            reader->line[reader->size] = '\0';
            take_line(reader, reader->line);
        }
        reader->size = 0;
        bytes += piece + 1;
        size -= piece + 1;
    }
}

static const char *closing_quote(const char *value) {
    while (*value && *value != '"')
        value += value[0] == '\\' && value[1] ? 2 : 1;
    return value;
}

LabelText metric_label(const Metric *metric, const char *name) {
    LabelText found = {""};
    for (const char *at = metric->labels, *equals; (equals = strstr(at, "=\""));) {
        const char *value = equals + 2, *end = closing_quote(value);
        if ((size_t)(equals - at) == strlen(name) && strncmp(at, name, strlen(name)) == 0) {
            snprintf(found.text, sizeof found.text, "%.*s", (int)(end - value), value);
            break;
        }
        at = end + strspn(end, "\", ");
    }
    return found;
}
