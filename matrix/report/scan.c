#include "matrix/report/scan.h"

#include "prober/base/file.h"

Scan scan_begin(const char *text, size_t size) {
    return (Scan){.start = text, .at = text, .end = text + size};
}

char scan_peek(Scan *scan) {
    if (*scan->problem)
        return 0;
    for (; scan->at < scan->end; scan->at++) {
        char byte = *scan->at;
        if (byte == '\xef' && scan->end - scan->at >= 3 && memcmp(scan->at, "\xef\xbb\xbf", 3) == 0)
            scan->at += 2;
        else if (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t')
            return byte;
    }
    return 0;
}

void scan_reject(Scan *scan, const char *format, ...) {
    if (*scan->problem)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *problem = text_vformat(format, arguments);
    va_end(arguments);
    snprintf(scan->problem, sizeof scan->problem, "%s", problem);
}

int scan_result(const Scan *scan, const char *name, Error *error) {
    if (!*scan->problem)
        return 0;
    size_t line = 1;
    for (const char *at = scan->start; at < scan->at; at++)
        line += *at == '\n';
    return fail(error, EINVAL, "%s:%zu: %s", name, line, scan->problem);
}

static void expected(Scan *scan, const char *what) {
    if (scan->at == scan->end)
        scan_reject(scan, "the report is cut short");
    else if (*scan->name)
        scan_reject(scan, "expected %s, at or after \"%s\"", what, scan->name);
    else
        scan_reject(scan, "expected %s", what);
}

static bool take(Scan *scan, const char *token) {
    size_t size = strlen(token);
    if (scan_peek(scan) != *token || (size_t)(scan->end - scan->at) < size ||
        memcmp(scan->at, token, size) != 0)
        return false;
    scan->at += size;
    return true;
}

void scan_open(Scan *scan, char bracket) {
    if (!take(scan, bracket == '{' ? "{" : "["))
        expected(scan, bracket == '{' ? "an object" : "a list");
    scan->opened = true;
}

static bool goes_on(Scan *scan, const char *closing) {
    bool first = scan->opened;
    scan->opened = false;
    if (take(scan, closing))
        return false;
    if (!first && !take(scan, ","))
        expected(scan, "a comma or a closing bracket");
    return !*scan->problem;
}

bool scan_item(Scan *scan) {
    return goes_on(scan, "]");
}

json_t *scan_value(Scan *scan) {
    if (!scan_peek(scan)) {
        expected(scan, "a value");
        return nullptr;
    }
    json_error_t outcome;
    size_t left = (size_t)(scan->end - scan->at);
    json_t *value = json_loadb(scan->at, left < FILE_LIMIT ? left : FILE_LIMIT,
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &outcome);
    scan->at += outcome.position;
    if (!value && scan->at == scan->end)
        expected(scan, "a value");
    else if (!value)
        scan_reject(scan, "%s", outcome.text);
    return value;
}

/* Takes a string without escapes, if that is next, and returns its first character. */
static const char *take_plain(Scan *scan, size_t *size) {
    if (scan_peek(scan) != '"')
        return nullptr;
    const char *first = scan->at + 1, *at = first;
    while (at < scan->end && *at != '"' && *at != '\\' && (unsigned char)*at >= ' ')
        at++;
    if (at == scan->end || *at != '"')
        return nullptr;
    *size = (size_t)(at - first);
    scan->at = at + 1;
    return first;
}

static char *take_escaped(Scan *scan) {
    if (scan_peek(scan) != '"')
        expected(scan, "text in double quotes");
    json_t *value = scan_value(scan);
    char *text = xstrdup(json_string_value(value));
    json_decref(value);
    return text;
}

char *scan_text(Scan *scan) {
    size_t size;
    const char *plain = take_plain(scan, &size);
    if (plain)
        return xstrndup(plain, size);
    return scan_null(scan) ? nullptr : take_escaped(scan);
}

bool scan_member(Scan *scan) {
    if (!goes_on(scan, "}"))
        return false;
    size_t size = 0;
    const char *name = take_plain(scan, &size);
    AUTO_FREE char *escaped = name ? nullptr : take_escaped(scan);
    if (!name)
        size = strlen(name = escaped ? escaped : "");
    size = size < sizeof scan->name ? size : sizeof scan->name - 1;
    memcpy(scan->name, name, size);
    scan->name[size] = '\0';
    if (!take(scan, ":"))
        expected(scan, "a colon");
    return !*scan->problem;
}

bool scan_null(Scan *scan) {
    return take(scan, "null");
}

bool scan_boolean(Scan *scan) {
    bool truth = take(scan, "true");
    if (!truth && !take(scan, "false"))
        expected(scan, "true or false");
    return truth;
}

double scan_number(Scan *scan, double most) {
    char digits[40], *rest;
    size_t size = 0;
    if (!scan_peek(scan))
        expected(scan, "a number");
    for (; size + 1 < sizeof digits && scan->at + size < scan->end; size++)
        if (!(digits[size] = scan->at[size]) || !strchr("0123456789.eE+-", digits[size]))
            break;
    digits[size] = '\0';
    double number = strtod(digits, &rest);
    if (!size || *rest || number < 0 || number > most) {
        expected(scan, size && !*rest ? "a number within its range" : "a number");
        return 0;
    }
    scan->at += size;
    return number;
}
