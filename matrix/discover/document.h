/* A YAML or JSON file as a tree that remembers its lines. The Document owns every Value. */
#pragma once

#include "prober/base/error.h"
#include "prober/base/text.h"

typedef enum ValueKind {
    VALUE_NULL,
    VALUE_TEXT,
    VALUE_LIST,
    VALUE_MAP,
} ValueKind;

typedef struct Value Value;
typedef ARRAY(const Value *) Values;

struct Value {
    ValueKind kind;
    size_t line;
    char *text;
    Values items;  /* a map's keys and values alternate; an alias shares its anchor's Value */
    size_t weight; /* the memory that it would take with every alias written out */
};

typedef struct Document {
    char *name;
    const Value *root; /* null in an empty file */
    ARRAY(Value *) values;
} Document;

/* Reads the first document of `content`. Errors begin "NAME:LINE:" and quote none of it. */
int document_parse(const char *name, const Buffer *content, Document *document, Error *error);
void document_clear(Document *document);

/* These follow `path`, keys joined by dots, through maps and their merge keys. `value` may be
 * null, and what is absent, null or of another kind gives null, false or no items. */
const Value *value_at(const Value *value, const char *path);
/* Empty text counts as absent, as it does for Go. */
const char *value_text(const Value *value, const char *path);
bool value_true(const Value *value, const char *path);
const Values *value_list(const Value *value, const char *path);
