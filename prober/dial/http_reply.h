/* Reads an HTTP/1 response as it arrives, in bounded memory. A zeroed HttpReply is ready. */
#pragma once

#include "prober/base/clock.h"
#include "prober/base/text.h"

typedef enum ReplyState {
    REPLY_STATUS_LINE,
    REPLY_HEADERS,
    REPLY_BODY, /* `left` more bytes */
    REPLY_BODY_TO_EOF,
    REPLY_CHUNK_SIZE,
    REPLY_CHUNK,
    REPLY_COMPLETE,
    REPLY_INVALID, /* see `problem` */
} ReplyState;

typedef struct HttpReply {
    bool head_only; /* set by the caller: the answer to CONNECT */

    ReplyState state;
    const char *problem;
    int status;
    char *status_line;
    usec_t date;
    Buffer body; /* its start */

    Buffer line;
    size_t head_size, body_size;
    uint64_t left;
    bool has_length, chunked;
} HttpReply;

enum {
    REPLY_HEAD_LIMIT = 64 << 10,
    REPLY_BODY_KEPT = 8 << 10,
    /* After this much body, the answer counts as complete. */
    REPLY_BODY_LIMIT = 1 << 20,
};

void http_reply_feed(HttpReply *reply, const char *bytes, size_t size);
void http_reply_clear(HttpReply *reply);
