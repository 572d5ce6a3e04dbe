/* A piece of a log line. It borrows the line, so that reading one allocates nothing. */
#pragma once

#include "prober/base/text.h"

typedef struct Span {
    const char *start;
    size_t size;
} Span;

static inline Span span_of(const char *text) {
    return (Span){text, strlen(text)};
}

static inline Span span_between(const char *start, const char *end) {
    return (Span){start, (size_t)(end - start)};
}

/* From `start` to the first of `stops`; empty if that is more than `most` bytes. */
static inline Span span_until(const char *start, const char *stops, size_t most) {
    size_t size = 0;
    while (size <= most && !strchr(stops, start[size]))
        size++;
    return (Span){start, size <= most ? size : 0};
}

/* Null for an empty span. */
static inline char *span_copy(Span span) {
    return span.size ? xstrndup(span.start, span.size) : nullptr;
}

static inline bool span_is(Span span, const char *text) {
    return span.size && span.size == strlen(text) && memcmp(span.start, text, span.size) == 0;
}

static inline bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

/* Whether `text` starts like `shape`, in which 9 stands for any digit and ? for any byte. */
static inline bool has_shape(const char *text, const char *shape) {
    for (; *shape; shape++, text++)
        if (*shape == '9' ? !is_digit(*text) : *shape == '?' ? !*text : *text != *shape)
            return false;
    return true;
}

/* Steps over a quotation mark with however many backslashes nested quoting has given it. */
static inline const char *skip_quote(const char *text) {
    while (*text == '\\')
        text++;
    return text + (*text == '"');
}

/* The start of the value in `KEY": "value` or `KEY "value`, given the end of KEY. */
static inline const char *value_after(const char *key_end) {
    const char *at = skip_quote(key_end);
    at += *at == ':' || *at == '=';
    return skip_quote(at + (*at == ' '));
}
