#include "matrix/logs/phrases.h"

#include <assert.h>

static inline uint32_t hash_at(const char *text) {
    uint32_t word;
    memcpy(&word, text, sizeof word);
    return word * 0x9e3779b1U >> (32 - PHRASE_HASH_BITS);
}

void phrases_add(Phrases *phrases, const char *text) {
    size_t size = strlen(text);
    assert(size >= PHRASE_LEAST_SIZE && size <= UINT8_MAX && phrases->count < MOST_PHRASES);
    uint8_t *first = &phrases->first[hash_at(text)];
    phrases->items[++phrases->count] = (struct Phrase){text, (uint8_t)size, *first};
    *first = phrases->count;
}

void phrases_find(const Phrases *phrases, const char *text, size_t size, PhraseFound *found,
                  void *context) {
    for (size_t at = 0; at + PHRASE_LEAST_SIZE <= size; at++) {
        const char *here = text + at;
        for (unsigned place = phrases->first[hash_at(here)]; __builtin_expect(place, 0);) {
            const struct Phrase *phrase = &phrases->items[place];
            /* Many phrases start alike, so the last byte rules out most. */
            if (phrase->size <= size - at &&
                here[phrase->size - 1] == phrase->text[phrase->size - 1] &&
                memcmp(here, phrase->text, phrase->size) == 0)
                found(context, place - 1, here, here + phrase->size);
            place = phrase->next;
        }
    }
}
