/* Allocation and scope-bound cleanup.
 *
 * Allocation never fails for the caller: without memory whyconn says so and exits with status 2,
 * since a half-gathered piece of evidence must not become a verdict about the network. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define FOREACH_STATIC(item, array)                                                                \
    for (typeof (&(array)[0])(item) = (array); (item) < (array) + COUNT_OF(array); (item)++)

[[noreturn]] void out_of_memory(void);

/* Returns `pointer`, which some library allocated, or exits if it is null. */
__attribute__((returns_nonnull)) void *must(void *pointer);

__attribute__((returns_nonnull)) void *xmalloc(size_t size);
__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xrealloc(void *pointer, size_t size);
__attribute__((returns_nonnull)) char *xstrndup(const char *text, size_t size);
/* The copy of null is null. */
char *xstrdup(const char *text);

#define NEW(Type) ((Type *)xcalloc(1, sizeof(Type)))

/* Gives OpenSSL, libevent and Jansson the same policy. Call it before any of them is used. */
void memory_install(void);

/* AUTO_FREE char *name = ...;   AUTO_CLOSE int fd = ...; */
void free_indirect(void *pointer);
void close_indirect(int *fd);
#define AUTO_FREE __attribute__((cleanup(free_indirect)))
#define AUTO_CLOSE __attribute__((cleanup(close_indirect)))

/* AUTO_CLEAR(lines_clear) Lines lines = {};   for a struct on the stack. */
#define AUTO_CLEAR(function) __attribute__((cleanup(function), unused))

/* AUTO(X509_free) X509 *leaf = ...;   after DEFINE_AUTO(X509, X509_free). */
#define AUTO(function) __attribute__((cleanup(function##_indirect)))
#define DEFINE_AUTO(Type, function)                                                                \
    [[maybe_unused]] static inline void function##_indirect(typeof(Type) **pointer) {              \
        if (*pointer)                                                                              \
            function(*pointer);                                                                    \
    }

/* Moves a pointer out of a variable that would otherwise release it. */
#define TAKE(variable)                                                                             \
    ({                                                                                             \
        typeof(variable) taken = (variable);                                                       \
        (variable) = nullptr;                                                                      \
        taken;                                                                                     \
    })

/* The same for an AUTO_CLOSE descriptor. */
static inline int take_descriptor(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}
