#include "matrix/logs/sample.h"

#include <regex.h>

enum {
    HEAD_SIZE = 60,
    BEFORE_PHRASE = 130,
    TEXT_SIZE = 420,
    REASON_SIZE = 110,
};

/* In each, the first group is kept and the rest of the match becomes `replacement`. */
static const struct Rewrite {
    const char *expression, *replacement;
} rewrites[] = {
    {"()\\\\+\"", "\""},
    {"()\\\\u003e", ">"},
    {"()\\\\u003c", "<"},
    {"()\\\\u0026", "&"},
    {"(://)[^/ \"]*@", ""},
    {"(://[^ \"?]*)\\?[^ \"]*[^ \":]", ""},
    {"(bearer|basic) [a-z0-9._~+/=-]{8,}", " ***"},
    {"((token|password|passwd|secret|api[_-]?key)\"?(=|\": ?|: \")\"?)[^ \",&]+", "***"},
    {"()eyJ[a-z0-9_-]{8,}\\.[a-z0-9._-]+", "***"},
    {"([^a-z0-9.-][a-z0-9]{6}\\.)[a-z0-9]{16}\\b", "***"}, /* a bootstrap token */
};

/* Compiling costs far more than matching, and a report may have thousands of samples. */
static const regex_t *compiled(const struct Rewrite *rewrite) {
    static regex_t expressions[COUNT_OF(rewrites)];
    regex_t *expression = &expressions[rewrite - rewrites];
    if (!expression->re_nsub && regcomp(expression, rewrite->expression, REG_EXTENDED | REG_ICASE))
        out_of_memory();
    return expression;
}

/* `*mark` is an offset in the text, and follows its place. */
static char *rewritten(const char *text, const struct Rewrite *rewrite, size_t *mark) {
    Buffer result = {};
    regmatch_t found[2];
    const char *marked = text + *mark;
    for (; regexec(compiled(rewrite), text, COUNT_OF(found), found, 0) == 0; text += found->rm_eo) {
        buffer_add(&result, text, (size_t)found[1].rm_eo);
        buffer_format(&result, "%s", rewrite->replacement);
        if (text + found->rm_so < marked) {
            ptrdiff_t ahead = marked - (text + found->rm_eo);
            *mark = result.size + (ahead > 0 ? (size_t)ahead : 0);
        }
    }
    buffer_format(&result, "%s", text);
    return result.data;
}

static char *cleaned(const char *message, size_t *mark) {
    char *text = xstrdup(message);
    FOREACH_STATIC (rewrite, rewrites) {
        AUTO_FREE char *before = text;
        text = rewritten(before, rewrite, mark);
    }
    return text;
}

/* At most `most` bytes, cut at a space if there is one. */
static int words_within(const char *text, size_t most) {
    size_t size = strnlen(text, most + 1);
    if (size <= most)
        return (int)size;
    const char *space = memrchr(text, ' ', size);
    return (int)(space && space > text + most / 2 ? (size_t)(space - text) : most);
}

char *sample_text(const char *message, size_t phrase) {
    AUTO_FREE char *text = cleaned(message, &phrase);
    Buffer shown = {};
    const char *rest = text;
    if (strlen(text) > TEXT_SIZE && phrase > HEAD_SIZE + BEFORE_PHRASE) {
        buffer_format(&shown, "%.*s ... ", words_within(text, HEAD_SIZE), text);
        const char *space = memchr(text + phrase - BEFORE_PHRASE, ' ', BEFORE_PHRASE);
        rest = space ? space + 1 : text + phrase;
    }
    int size = words_within(rest, TEXT_SIZE - shown.size);
    buffer_format(&shown, "%.*s%s", size, rest, rest[size] ? " ..." : "");
    return shown.data;
}

/* The value of a structured message's error field, or else all of the message. */
static char *error_field(char *text) {
    static const char *const keys[] = {" err=\"", "\"err\":\"", "\"error\":\"", "\"msg\":\"",
                                       " msg=\""};
    FOREACH_STATIC (key, keys) {
        char *value = strstr(text, *key);
        if (!value)
            continue;
        value += strlen(*key);
        char *end = strstr(value, "\",\"");
        if (end || (end = strrchr(value, '"')))
            *end = '\0';
        return value;
    }
    return text;
}

char *sample_reason(const char *message) {
    AUTO_FREE char *text = cleaned(message, &(size_t){0});
    const char *reason = text_trim(error_field(text));
    for (const char *inner; strlen(reason) > REASON_SIZE && (inner = strstr(reason, ": "));)
        reason = inner + strlen(": ");
    int size = words_within(reason, REASON_SIZE);
    return text_format("%.*s%s", size, reason, reason[size] ? " ..." : "");
}
