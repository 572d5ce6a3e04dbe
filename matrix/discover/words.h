/* Command lines as shells, systemd and Go's flag parsers read them. */
#pragma once

#include "prober/base/text.h"

/* The largest unit, environment or argument file, and the most that one may expand to. */
constexpr size_t WORDS_LIMIT = 1 << 20;

/* Splits at white space, minding quotes, backslashes and comments. With an `environment`, it also
 * fills in $NAME and ${NAME}. */
Lines words_split(const char *text, const Lines *environment);
/* Fills in $(NAME), as the kubelet does in a container's arguments. */
char *words_expand_references(const char *text, const Lines *environment);

/* Adds the flags among the words from `first` on to `flags`, each as --name=value. */
void words_add_flags(const Lines *words, size_t first, Lines *flags);
/* The same for the flags that the words pass to `program`, behind whatever wrapper or script.
 * Returns whether they run it. */
bool words_run(const Lines *words, const char *program, Lines *flags);
