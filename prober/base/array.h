/* Growable arrays of any type. A zeroed array is empty; growing one moves its items. */
#pragma once

#include "prober/base/memory.h"

#define ARRAY(Type)                                                                                \
    struct {                                                                                       \
        typeof(Type) *items;                                                                       \
        size_t count, capacity;                                                                    \
    }

static inline void *array_grow(void *items, size_t count, size_t *capacity, size_t size) {
    if (count == *capacity) {
        *capacity = count ? count * 2 : 1;
        items = xrealloc(items, *capacity * size);
    }
    memset((char *)items + count * size, 0, size);
    return items;
}

/* Appends a zeroed item and returns its address. */
#define ARRAY_ADD(array)                                                                           \
    ({                                                                                             \
        typeof(array) grown = (array);                                                             \
        grown->items = array_grow(grown->items, grown->count, &grown->capacity,                    \
                                  sizeof(typeof(*grown->items)));                                  \
        &grown->items[grown->count++];                                                             \
    })

#define ARRAY_PUSH(array, value) (*ARRAY_ADD(array) = (value))

/* Releases the array itself, not what its items own. */
#define ARRAY_CLEAR(array) (free((array)->items), *(array) = (typeof(*(array))){})

#define ARRAY_SORT(array, compare)                                                                 \
    ((array)->count                                                                                \
         ? qsort((array)->items, (array)->count, sizeof(typeof(*(array)->items)), compare)         \
         : (void)0)

/* `item` points at each item in turn. The array must not grow meanwhile. */
#define FOREACH(item, array)                                                                       \
    for (typeof(*(array)->items) *(item) = (array)->items;                                         \
         (item) && (item) < (array)->items + (array)->count; (item)++)
