/* A map from byte strings to pointers. It copies its keys and does not own its values.
 * A zeroed Map is empty. */
#pragma once

#include <stddef.h>
#include <string.h>

typedef struct Map {
    void **trees;
} Map;

/* The place of the key's value, which holds null if the key is new. It stays valid. */
void **map_slot(Map *map, const void *key, size_t size);
void *map_get(const Map *map, const void *key, size_t size);
void map_clear(Map *map);

static inline void **map_text_slot(Map *map, const char *key) {
    return map_slot(map, key, strlen(key));
}

static inline void *map_text_get(const Map *map, const char *key) {
    return map_get(map, key, strlen(key));
}
