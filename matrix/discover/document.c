#include "matrix/discover/document.h"

#include "prober/base/map.h"

#include <strings.h>
#include <yaml.h>

/* libyaml's own loader has no limits and takes quadratic time over anchors, so the tree is built
 * from its events. */
enum {
    MOST_DEPTH = 100,
    VALUE_WEIGHT = 64,
    MOST_WEIGHT = 64 << 20,
};

typedef struct Loader {
    yaml_parser_t parser;
    const Buffer *content;
    Document *document;
    Map anchors;
    size_t weight;
    Error *error;
} Loader;

static int refuse(const Loader *loader, size_t line, const char *problem) {
    return fail(loader->error, EINVAL, "%s:%zu: %s", loader->document->name, line, problem);
}

static int next_event(Loader *loader, yaml_event_t *event) {
    const yaml_parser_t *parser = &loader->parser;
    if (yaml_parser_parse(&loader->parser, event))
        return 0;
    if (parser->error == YAML_MEMORY_ERROR)
        out_of_memory();
    size_t line = parser->problem_mark.line + 1;
    if (parser->error == YAML_READER_ERROR)
        for (size_t at = 0; at < parser->problem_offset && at < loader->content->size; at++)
            line += loader->content->data[at] == '\n';
    AUTO_FREE char *problem = text_format("not valid YAML or JSON: %s", parser->problem);
    if (parser->context && parser->context_mark.line + 1 != line)
        text_set(&problem, "%s %s from line %zu", problem, parser->context,
                 parser->context_mark.line + 1);
    return refuse(loader, line, problem);
}

static int add_weight(Loader *loader, size_t weight, size_t line) {
    loader->weight += weight;
    if (loader->weight > MOST_WEIGHT)
        return refuse(loader, line,
                      "larger than the limit of 64 MiB or a million values, counting each alias");
    return 0;
}

static int load_scalar(Loader *loader, const yaml_event_t *event, Value *value) {
    const char *text = (const char *)event->data.scalar.value;
    bool null = event->data.scalar.plain_implicit &&
                (!*text || text_equal(text, "~") || strcasecmp(text, "null") == 0);
    if (null)
        return 0;
    value->kind = VALUE_TEXT;
    value->text = xstrdup(text);
    return add_weight(loader, event->data.scalar.length, value->line);
}

static int load_value(Loader *loader, unsigned depth, const Value **loaded);

static int load_items(Loader *loader, unsigned depth, Value *value) {
    if (depth == MOST_DEPTH)
        return refuse(loader, value->line, "nested deeper than the limit of 100 levels");
    for (;;) {
        const Value *item = nullptr;
        int result = load_value(loader, depth + 1, &item);
        if (result < 0 || !item)
            return result;
        ARRAY_PUSH(&value->items, item);
    }
}

static int load_new(Loader *loader, const yaml_event_t *event, unsigned depth, Value *value) {
    size_t before = loader->weight;
    int result = add_weight(loader, VALUE_WEIGHT, value->line);
    if (result < 0)
        return result;
    const yaml_char_t *anchor;
    if (event->type == YAML_SCALAR_EVENT) {
        anchor = event->data.scalar.anchor;
        result = load_scalar(loader, event, value);
    } else {
        bool map = event->type == YAML_MAPPING_START_EVENT;
        anchor = map ? event->data.mapping_start.anchor : event->data.sequence_start.anchor;
        value->kind = map ? VALUE_MAP : VALUE_LIST;
        result = load_items(loader, depth, value);
    }
    value->weight = loader->weight - before;
    /* Only now, so that no value can contain itself. */
    if (anchor)
        *map_text_slot(&loader->anchors, (const char *)anchor) = value;
    return result;
}

/* Leaves `loaded` alone at the end of a list, a map or the file. */
static int load_value(Loader *loader, unsigned depth, const Value **loaded) {
    AUTO_CLEAR(yaml_event_delete) yaml_event_t event = {};
    int result = next_event(loader, &event);
    if (result < 0)
        return result;
    size_t line = event.start_mark.line + 1;
    switch (event.type) {
    case YAML_STREAM_START_EVENT:
    case YAML_DOCUMENT_START_EVENT:
        return load_value(loader, depth, loaded);
    case YAML_ALIAS_EVENT:
        *loaded = map_text_get(&loader->anchors, (const char *)event.data.alias.anchor);
        return *loaded ? add_weight(loader, (*loaded)->weight, line)
                       : refuse(loader, line, "an alias has no complete anchor before it");
    case YAML_SCALAR_EVENT:
    case YAML_SEQUENCE_START_EVENT:
    case YAML_MAPPING_START_EVENT: {
        Value *value = NEW(Value);
        value->line = line;
        *loaded = ARRAY_PUSH(&loader->document->values, value);
        return load_new(loader, &event, depth, value);
    }
    default:
        return 0;
    }
}

int document_parse(const char *name, const Buffer *content, Document *document, Error *error) {
    Document parsed = {.name = xstrdup(name)};
    Loader loader = {.content = content, .document = &parsed, .error = error};
    if (!yaml_parser_initialize(&loader.parser))
        out_of_memory();
    const char *bytes = content->data ? content->data : "";
    yaml_parser_set_input_string(&loader.parser, (const unsigned char *)bytes, content->size);
    int result = load_value(&loader, 0, &parsed.root);
    yaml_parser_delete(&loader.parser);
    map_clear(&loader.anchors);
    if (result < 0)
        document_clear(&parsed);
    else
        *document = parsed;
    return result;
}

void document_clear(Document *document) {
    FOREACH (value, &document->values) {
        free((*value)->text);
        ARRAY_CLEAR(&(*value)->items);
        free(*value);
    }
    ARRAY_CLEAR(&document->values);
    free(document->name);
    *document = (Document){};
}

/* The last entry of a map, without looking into what it merges. */
static const Value *own_member(const Value *map, const char *key) {
    for (size_t end = map->items.count; end >= 2; end -= 2)
        if (text_equal(map->items.items[end - 2]->text, key))
            return map->items.items[end - 1];
    return nullptr;
}

static const Value *member(const Value *map, const char *key) {
    if (!map || map->kind != VALUE_MAP)
        return nullptr;
    const Value *found = own_member(map, key);
    const Value *merged = found ? nullptr : own_member(map, "<<");
    if (!merged)
        return found;
    if (merged->kind != VALUE_LIST)
        return member(merged, key);
    FOREACH (source, &merged->items)
        if ((found = member(*source, key)))
            break;
    return found;
}

const Value *value_at(const Value *value, const char *path) {
    AUTO_CLEAR(lines_clear) Lines keys = lines_split(path, ".");
    FOREACH (key, &keys)
        value = member(value, *key);
    return value && value->kind != VALUE_NULL ? value : nullptr;
}

const char *value_text(const Value *value, const char *path) {
    value = value_at(value, path);
    return value && value->text && *value->text ? value->text : nullptr;
}

bool value_true(const Value *value, const char *path) {
    /* Kubernetes reads YAML 1.1. */
    static const char *const spellings[] = {"true", "yes", "y", "on"};
    const char *text = value_text(value, path);
    FOREACH_STATIC (spelling, spellings)
        if (text && strcasecmp(text, *spelling) == 0)
            return true;
    return false;
}

const Values *value_list(const Value *value, const char *path) {
    static const Values none;
    value = value_at(value, path);
    return value && value->kind == VALUE_LIST ? &value->items : &none;
}
