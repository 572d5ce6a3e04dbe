#include "prober/base/map.h"

#include "prober/base/memory.h"

#include <search.h>

typedef struct Entry {
    const void *key;
    size_t size;
    void *value;
} Entry;

static int compare(const void *left, const void *right) {
    const Entry *a = left, *b = right;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return memcmp(a->key, b->key, a->size);
}

void **map_slot(Map *map, const void *key, size_t size) {
    Entry wanted = {.key = key, .size = size};
    Entry **node = must(tsearch(&wanted, &map->root, compare));
    if (*node == &wanted) {
        Entry *entry = xmalloc(sizeof *entry + size);
        *entry = (Entry){.key = memcpy(entry + 1, key, size), .size = size};
        *node = entry;
    }
    return &(*node)->value;
}

void *map_get(const Map *map, const void *key, size_t size) {
    Entry **node = tfind(&(Entry){.key = key, .size = size}, &map->root, compare);
    return node ? (*node)->value : NULL;
}

void map_clear(Map *map) {
    tdestroy(map->root, free);
    map->root = NULL;
}
