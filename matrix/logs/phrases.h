/* Finds many fixed phrases in one pass over a line. A search per phrase would cost a hundred
 * passes, so each position's next four bytes are looked up among the phrases' first four. */
#pragma once

#include "prober/base/memory.h"

enum {
    PHRASE_LEAST_SIZE = 4,
    MOST_PHRASES = 255,
    PHRASE_HASH_BITS = 14,
};

/* A zeroed set is empty. It borrows its phrases. */
typedef struct Phrases {
    uint8_t first[1 << PHRASE_HASH_BITS]; /* by hash: a place in `items`, or 0 */
    struct Phrase {
        const char *text;
        uint8_t size, next;
    } items[MOST_PHRASES + 1];
    uint8_t count;
} Phrases;

/* Phrases are numbered from 0, as they are added. */
void phrases_add(Phrases *phrases, const char *text);

typedef void PhraseFound(void *context, unsigned number, const char *start, const char *end);
/* Reports each occurrence, from left to right; at one position, the phrase added last is first. */
void phrases_find(const Phrases *phrases, const char *text, size_t size, PhraseFound *found,
                  void *context);
