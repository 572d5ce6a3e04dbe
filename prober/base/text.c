#include "prober/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <openssl/asn1.h>

char *text_vformat(const char *format, va_list arguments) {
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    return text;
}

#define FORMATTED(format)                                                                          \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        char *formatted = text_vformat(format, arguments);                                         \
        va_end(arguments);                                                                         \
        formatted;                                                                                 \
    })

char *text_format(const char *format, ...) {
    return FORMATTED(format);
}

void text_set(char **text, const char *format, ...) {
    char *replacement = FORMATTED(format);
    free(*text);
    *text = replacement;
}

bool text_equal(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *text_after(const char *text, const char *prefix) {
    size_t size = strlen(prefix);
    return strncmp(text, prefix, size) == 0 ? text + size : nullptr;
}

bool text_ends_with(const char *text, const char *suffix) {
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}

char *text_trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    size_t size = strlen(text);
    while (size && isspace((unsigned char)text[size - 1]))
        text[--size] = '\0';
    return text;
}

void text_lower(char *text) {
    for (; *text; text++)
        *text = (char)tolower((unsigned char)*text);
}

int text_to_unsigned(const char *text, uint64_t most, uint64_t *number) {
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || value > most)
        return -EINVAL;
    *number = value;
    return 0;
}

static bool is_harmless(unsigned long code) {
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool reorders = code == 0x061c || code == 0x200e || code == 0x200f ||
                    (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool invalid = (code >= 0xd800 && code <= 0xdfff) || code > 0x10ffff;
    return !control && !reorders && !invalid;
}

/* How many bytes at the start of `bytes` need no escape. */
static size_t harmless_prefix(const char *bytes, size_t size) {
    size_t at = 0;
    while (at < size) {
        unsigned long code = (unsigned char)bytes[at];
        int width = 1;
        if (code >= 0x80)
            width = UTF8_getc((const unsigned char *)bytes + at,
                              size - at < 4 ? (int)(size - at) : 4, &code);
        if (width <= 0 || !is_harmless(code))
            break;
        at += (size_t)width;
    }
    return at;
}

char *text_escape(const char *bytes, size_t size) {
    Buffer escaped = {};
    for (size_t at = 0;; at++) {
        size_t run = harmless_prefix(bytes + at, size - at);
        buffer_add(&escaped, bytes + at, run);
        at += run;
        if (at == size)
            return escaped.data;
        buffer_format(&escaped, "\\x%02x", (unsigned char)bytes[at]);
    }
}

void text_print_escaped(FILE *out, const char *text) {
    AUTO_FREE char *escaped = text_escape(text, strlen(text));
    fputs(escaped, out);
}

char *text_shell_quote(const char *text) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=:,./@%";
    if (*text && !text[strspn(text, plain)])
        return xstrdup(text);
    Buffer quoted = {};
    buffer_add(&quoted, "'", 1);
    for (; *text; text++)
        buffer_add(&quoted, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    buffer_add(&quoted, "'", 1);
    return quoted.data;
}

void lines_add(Lines *lines, const char *format, ...) {
    char *line = FORMATTED(format);
    ARRAY_PUSH(lines, line);
}

void lines_add_once(Lines *lines, const char *format, ...) {
    char *line = FORMATTED(format);
    if (lines_contain(lines, line))
        free(line);
    else
        ARRAY_PUSH(lines, line);
}

void lines_merge(Lines *to, const Lines *from) {
    FOREACH (line, from)
        lines_add_once(to, "%s", *line);
}

Lines lines_copy(const Lines *lines) {
    Lines copy = {};
    FOREACH (line, lines)
        ARRAY_PUSH(&copy, xstrdup(*line));
    return copy;
}

bool lines_contain(const Lines *lines, const char *line) {
    FOREACH (other, lines)
        if (text_equal(*other, line))
            return true;
    return false;
}

char *lines_join(const Lines *lines, const char *separator) {
    Buffer joined = {};
    buffer_add(&joined, "", 0);
    FOREACH (line, lines)
        buffer_format(&joined, "%s%s", line == lines->items ? "" : separator, *line);
    return joined.data;
}

Lines lines_split(const char *text, const char *separators) {
    Lines pieces = {};
    char *copy = xstrdup(text), *rest = copy;
    for (char *piece; (piece = strsep(&rest, separators));)
        if (*(piece = text_trim(piece)))
            ARRAY_PUSH(&pieces, xstrdup(piece));
    free(copy);
    return pieces;
}

void lines_clear(Lines *lines) {
    FOREACH (line, lines)
        free(*line);
    ARRAY_CLEAR(lines);
}

void buffer_add(Buffer *buffer, const void *bytes, size_t size) {
    size_t needed = buffer->size + size + 1;
    if (!buffer->data || needed > buffer->capacity) {
        buffer->capacity = needed > buffer->capacity * 2 ? needed : buffer->capacity * 2;
        buffer->data = xrealloc(buffer->data, buffer->capacity);
    }
    if (size)
        memcpy(buffer->data + buffer->size, bytes, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_format(Buffer *buffer, const char *format, ...) {
    char *text = FORMATTED(format);
    buffer_add(buffer, text, strlen(text));
    free(text);
}

void buffer_clear(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){};
}
