#include "prober/base/spelling.h"

#include <ctype.h>

enum {
    LONGEST_WORD = 64,
    SHORTEST_PART = 3,
};

/* Levenshtein's. `word` is at most LONGEST_WORD long. */
static size_t edit_distance(const char *word, const char *choice) {
    size_t size = strlen(word), costs[LONGEST_WORD + 1];
    for (size_t i = 0; i <= size; i++)
        costs[i] = i;
    for (; *choice; choice++) {
        size_t diagonal = costs[0]++;
        for (size_t i = 1; i <= size; i++) {
            size_t replaced = diagonal + (tolower((unsigned char)word[i - 1]) != *choice);
            size_t shifted = 1 + (costs[i] < costs[i - 1] ? costs[i] : costs[i - 1]);
            diagonal = costs[i];
            costs[i] = replaced < shifted ? replaced : shifted;
        }
    }
    return costs[size];
}

const char *spelling_nearest(const char *word, const Lines *choices) {
    size_t size = strlen(word);
    if (size > LONGEST_WORD)
        return nullptr;
    /* Two swapped letters count as two slips, which a word of five may have. */
    size_t best = 1 + (size < 3 ? 0 : size < 5 ? 1 : size < 12 ? 2 : size / 4);
    const char *nearest = nullptr, *container = nullptr;
    FOREACH (choice, choices) {
        size_t distance = edit_distance(word, *choice);
        if (distance < best) {
            best = distance;
            nearest = *choice;
        }
        if (!container && size >= SHORTEST_PART && strcasestr(*choice, word))
            container = *choice;
    }
    return nearest ? nearest : container;
}
