/* Strings, lists of strings, and the escaping that keeps other people's text inert.
 * Every `char *` returned here is the caller's to free. */
#pragma once

#include "prober/base/array.h"

#include <stdarg.h>
#include <stdio.h>

PRINTF_LIKE(1, 2) char *text_format(const char *format, ...);
PRINTF_LIKE(1, 0) char *text_vformat(const char *format, va_list arguments);
/* Replaces `*text`, which may be null or one of the arguments. */
PRINTF_LIKE(2, 3) void text_set(char **text, const char *format, ...);

/* Null equals only null. */
bool text_equal(const char *a, const char *b);
/* What follows `prefix` in `text`, or null. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Cuts white space off both ends, in place, and returns the new start. */
char *text_trim(char *text);
void text_lower(char *text);
/* Decimal digits only, at most `most`. Returns 0 or -EINVAL. */
int text_to_unsigned(const char *text, uint64_t most, uint64_t *number);

static inline const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

/* Valid UTF-8 that is safe on a terminal: control characters, direction overrides and bytes that
 * are not UTF-8 become \xNN. Escaping the result again changes nothing. */
char *text_escape(const char *bytes, size_t size);
void text_print_escaped(FILE *out, const char *text);
/* One word for a POSIX shell, quoted only if need be. */
char *text_shell_quote(const char *text);

/* Owns its strings. */
typedef ARRAY(char *) Lines;

PRINTF_LIKE(2, 3) void lines_add(Lines *lines, const char *format, ...);
/* Adds the line unless it is there already. */
PRINTF_LIKE(2, 3) void lines_add_once(Lines *lines, const char *format, ...);
/* Adds each line of `from` that `to` lacks. */
void lines_merge(Lines *to, const Lines *from);
Lines lines_copy(const Lines *lines);
bool lines_contain(const Lines *lines, const char *line);
char *lines_join(const Lines *lines, const char *separator);
/* The trimmed, non-empty pieces between any of `separators`. */
Lines lines_split(const char *text, const char *separators);
void lines_clear(Lines *lines);

/* Bytes that grow at the end. Once anything was added, `data` is followed by a NUL. */
typedef struct Buffer {
    char *data;
    size_t size, capacity;
} Buffer;

void buffer_add(Buffer *buffer, const void *bytes, size_t size);
PRINTF_LIKE(2, 3) void buffer_format(Buffer *buffer, const char *format, ...);
void buffer_clear(Buffer *buffer);
