/* Takes JSON apart as it arrives, so that only one item of a long document is in memory. */
#pragma once

#include "prober/base/text.h"

#include <jansson.h>

enum {
    /* Above the largest object that etcd stores. */
    SPLITTER_ITEM_LIMIT = 4 << 20,
    SPLITTER_ENVELOPE_LIMIT = 64 << 10,
};

/* The item is only lent. Returns why the input is of no further use, as static text, or null. */
typedef const char *SplitterItem(const json_t *item, void *user);

/* Set the first three members, and leave the rest zero. */
typedef struct Splitter {
    /* The items are the objects in the arrays of one object. Otherwise they follow each other. */
    bool list;
    SplitterItem *take;
    void *user;

    const char *problem; /* static */
    Buffer item, envelope;
    size_t depth;
    bool in_string, escaped, in_array, after_item;
} Splitter;

/* Returns false once there is a problem. */
bool splitter_feed(Splitter *splitter, const char *bytes, size_t size);
/* A whole list without its items, for the caller to release. Null sets the problem. */
json_t *splitter_envelope(Splitter *splitter);
void splitter_clear(Splitter *splitter);
