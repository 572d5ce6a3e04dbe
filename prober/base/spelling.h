/* Guessing what a mistyped word was meant to be. */
#pragma once

#include "prober/base/text.h"

/* The choice that is a few slips away from `word`, else the first that contains it, else null.
 * The choices are in lower case, and the word's case does not matter. */
const char *spelling_nearest(const char *word, const Lines *choices);
