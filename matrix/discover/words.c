#include "matrix/discover/words.h"

#include "prober/proxy.h"

#include <ctype.h>

/* Each substitution searches the environment, so their number has a limit too. */
enum {
    MOST_SUBSTITUTIONS = 1000
};

typedef struct Expander {
    const Lines *environment;
    size_t count, size;
} Expander;

static const char *substitute(Expander *expander, const char *name, size_t length) {
    if (++expander->count > MOST_SUBSTITUTIONS)
        return nullptr;
    AUTO_FREE char *copy = xstrndup(name, length);
    const char *value = environment_get(expander->environment, copy);
    expander->size += value ? strlen(value) : 0;
    return expander->size <= WORDS_LIMIT ? value : nullptr;
}

static size_t name_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

typedef struct Splitter {
    Expander expander;
    Lines words;
    Buffer word;
    char quote;
} Splitter;

static void end_word(Splitter *splitter) {
    if (splitter->word.data)
        ARRAY_PUSH(&splitter->words, splitter->word.data);
    splitter->word = (Buffer){};
}

static void add_character(Splitter *splitter, const char *at) {
    if (!splitter->quote && isspace((unsigned char)*at))
        end_word(splitter);
    else
        buffer_add(&splitter->word, at, 1);
}

/* These two take the place of a special character, and return that of the next one to read. */

static const char *add_variable(Splitter *splitter, const char *dollar) {
    bool braced = dollar[1] == '{';
    const char *name = dollar + 1 + braced;
    size_t length = name_length(name);
    if (!length || (braced && name[length] != '}')) {
        add_character(splitter, dollar);
        return dollar + 1;
    }
    for (const char *at = substitute(&splitter->expander, name, length); at && *at; at++)
        add_character(splitter, at);
    return name + length + braced;
}

static const char *add_escaped(Splitter *splitter, const char *backslash) {
    const char *at = backslash + 1 + (backslash[1] == '\r');
    if (*at && *at != '\n')
        buffer_add(&splitter->word, at, 1);
    return *at ? at + 1 : at;
}

Lines words_split(const char *text, const Lines *environment) {
    Splitter splitter = {.expander.environment = environment};
    for (const char *at = text; *at;) {
        if (splitter.quote ? *at == splitter.quote : *at == '"' || *at == '\'') {
            splitter.quote = (char)(splitter.quote ? '\0' : *at);
            buffer_add(&splitter.word, at++, 0);
        } else if (*at == '\\' && splitter.quote != '\'') {
            at = add_escaped(&splitter, at);
        } else if (*at == '$' && splitter.quote != '\'' && environment) {
            at = add_variable(&splitter, at);
        } else if (*at == '#' && !splitter.word.data) {
            at = strchrnul(at, '\n');
        } else {
            add_character(&splitter, at++);
        }
    }
    end_word(&splitter);
    return splitter.words;
}

char *words_expand_references(const char *text, const Lines *environment) {
    Expander expander = {.environment = environment};
    Buffer expanded = {};
    for (const char *start; (start = strstr(text, "$("));) {
        const char *name = start + 2;
        size_t length = name_length(name);
        const char *value = name[length] == ')' ? substitute(&expander, name, length) : nullptr;
        buffer_add(&expanded, text, (size_t)((value ? start : name) - text));
        if (value)
            buffer_add(&expanded, value, strlen(value));
        text = value ? name + length + 1 : name;
    }
    buffer_add(&expanded, text, strlen(text));
    return expanded.data;
}

static bool is_flag(const Lines *words, size_t index) {
    return index < words->count && words->items[index][0] == '-';
}

void words_add_flags(const Lines *words, size_t first, Lines *flags) {
    for (size_t i = first; i < words->count; i++) {
        const char *name = words->items[i] + strspn(words->items[i], "-");
        if (!is_flag(words, i) || !*name)
            continue;
        if (strchr(name, '='))
            lines_add(flags, "--%s", name);
        else if (i + 1 < words->count && !is_flag(words, i + 1))
            lines_add(flags, "--%s=%s", name, words->items[++i]);
        else
            lines_add(flags, "--%s=true", name);
        /* Kubernetes takes --etcd_servers for --etcd-servers. */
        for (char *at = flags->items[flags->count - 1]; *at != '='; at++)
            if (*at == '_')
                *at = '-';
    }
}

bool words_run(const Lines *words, const char *program, Lines *flags) {
    for (size_t i = 0; i < words->count; i++) {
        /* Further on, a bare mention may be a directory or a message. */
        if (is_flag(words, i) || !text_equal(basename(words->items[i]), program) ||
            (i && !is_flag(words, i + 1)))
            continue;
        words_add_flags(words, i + 1, flags);
        return true;
    }
    return false;
}
