/* Why whyconn itself could not do something. What the network did is evidence, never an Error. */
#pragma once

#include "prober/base/memory.h"

#include <errno.h>

typedef struct Error {
    char message[1024];
} Error;

/* `error` may be null, and its old message may be one of the arguments. */
PRINTF_LIKE(2, 3) void error_format(Error *error, const char *format, ...);

/* Words the error and yields the negative errno:  return fail(error, EINVAL, "...");  */
#define fail(error, code, ...)                                                                     \
    ({                                                                                             \
        int failure = (code);                                                                      \
        error_format(error, __VA_ARGS__);                                                          \
        failure > 0 ? -failure : -EIO;                                                             \
    })
