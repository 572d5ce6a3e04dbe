#include "prober/base/memory.h"

#include <event2/event.h>
#include <jansson.h>
#include <malloc.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <unistd.h>

void out_of_memory(void) {
    fputs("whyconn: out of memory\n", stderr);
    _exit(2);
}

void *must(void *pointer) {
    if (!pointer)
        out_of_memory();
    return pointer;
}

void *xmalloc(size_t size) {
    return must(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size) {
    return must(calloc(count ? count : 1, size));
}

void *xrealloc(void *pointer, size_t size) {
    return must(realloc(pointer, size ? size : 1));
}

char *xstrndup(const char *text, size_t size) {
    return must(strndup(text, size));
}

char *xstrdup(const char *text) {
    return text ? must(strdup(text)) : nullptr;
}

static void *crypto_malloc(size_t size, const char *file, int line) {
    return xmalloc(size);
}

static void *crypto_realloc(void *pointer, size_t size, const char *file, int line) {
    return xrealloc(pointer, size);
}

static void crypto_free(void *pointer, const char *file, int line) {
    free(pointer);
}

void memory_install(void) {
    /* A handshake mixes thousands of small blocks with a few large ones, and each large one would
     * make malloc merge its fast bins. */
    mallopt(M_MXFAST, 0);
    CRYPTO_set_mem_functions(crypto_malloc, crypto_realloc, crypto_free);
    event_set_mem_functions(xmalloc, xrealloc, free);
    json_set_alloc_funcs(xmalloc, free);
}

void free_indirect(void *pointer) {
    free(*(void **)pointer);
}

void close_indirect(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
