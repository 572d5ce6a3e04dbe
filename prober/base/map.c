#include "prober/base/map.h"

#include "prober/base/memory.h"

#include <search.h>

/* Many trees are shallow, and keys that are chosen to collide still meet a balanced one. */
enum {
    TREE_BITS = 8,
    TREES = 1 << TREE_BITS
};

typedef struct Entry {
    uint64_t hash; /* picks the tree and orders it, so that keys are seldom compared */
    const void *key;
    size_t size;
    void *value;
} Entry;

static Entry entry_for(const void *key, size_t size) {
    uint64_t hash = size, word;
    for (size_t at = 0; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, (const char *)key + at, sizeof word);
        hash = (hash + word) * 0x9e3779b97f4a7c15;
    }
    return (Entry){hash, key, size};
}

static int compare(const void *left, const void *right) {
    const Entry *a = left, *b = right;
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return memcmp(a->key, b->key, a->size);
}

static void **tree_of(const Map *map, const Entry *entry) {
    return &map->trees[entry->hash >> (64 - TREE_BITS)];
}

void **map_slot(Map *map, const void *key, size_t size) {
    if (!map->trees)
        map->trees = xcalloc(TREES, sizeof *map->trees);
    Entry wanted = entry_for(key, size);
    Entry **node = must(tsearch(&wanted, tree_of(map, &wanted), compare));
    if (*node == &wanted) {
        Entry *entry = xmalloc(sizeof *entry + size);
        *entry = (Entry){wanted.hash, memcpy(entry + 1, key, size), size};
        *node = entry;
    }
    return &(*node)->value;
}

void *map_get(const Map *map, const void *key, size_t size) {
    if (!map->trees)
        return nullptr;
    Entry wanted = entry_for(key, size), **node = tfind(&wanted, tree_of(map, &wanted), compare);
    return node ? (*node)->value : nullptr;
}

void map_clear(Map *map) {
    for (size_t i = 0; map->trees && i < TREES; i++)
        tdestroy(map->trees[i], free);
    free(TAKE(map->trees));
}
