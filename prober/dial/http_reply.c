#include "prober/dial/http_reply.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

static void reject(HttpReply *reply, const char *problem) {
    reply->state = REPLY_INVALID;
    reply->problem = problem;
}

static void take_status_line(HttpReply *reply, const char *line) {
    const char *code = strchr(line, ' ');
    if (!code || strspn(++code, "0123456789") != 3 || *code == '0') {
        reject(reply, "its status line is malformed");
        return;
    }
    reply->status = (int)strtol(code, nullptr, 10);
    text_set(&reply->status_line, "%.100s", code);
    reply->has_length = reply->chunked = false;
    reply->state = REPLY_HEADERS;
}

static void end_head(HttpReply *reply) {
    int status = reply->status;
    if (status < 200 && status != 101)
        reply->state = REPLY_STATUS_LINE;
    else if (reply->head_only || status == 101 || status == 204 || status == 304)
        reply->state = REPLY_COMPLETE;
    else if (reply->chunked)
        reply->state = REPLY_CHUNK_SIZE;
    else if (reply->has_length)
        reply->state = reply->left ? REPLY_BODY : REPLY_COMPLETE;
    else
        reply->state = REPLY_BODY_TO_EOF;
}

static void take_header(HttpReply *reply, char *line) {
    char *value = strchr(line, ':');
    if (!value)
        return;
    *value++ = '\0';
    value = text_trim(value);
    struct tm date = {};
    if (strcasecmp(line, "Content-Length") == 0)
        reply->has_length = text_to_unsigned(value, UINT64_MAX, &reply->left) == 0;
    else if (strcasecmp(line, "Transfer-Encoding") == 0)
        reply->chunked = strcasestr(value, "chunked");
    else if (strcasecmp(line, "Date") == 0 && strptime(value, "%a, %d %b %Y %H:%M:%S GMT", &date))
        reply->date = timegm(&date) * SECOND;
}

static void take_chunk_size(HttpReply *reply, const char *line) {
    if (!isxdigit((unsigned char)*line)) {
        reject(reply, "its chunked body is malformed");
        return;
    }
    reply->left = strtoull(line, nullptr, 16);
    reply->state = reply->left ? REPLY_CHUNK : REPLY_COMPLETE;
}

static void take_line(HttpReply *reply, char *line) {
    if (reply->state == REPLY_STATUS_LINE)
        take_status_line(reply, line);
    else if (reply->state == REPLY_HEADERS && *line)
        take_header(reply, line);
    else if (reply->state == REPLY_HEADERS)
        end_head(reply);
    else if (*line) /* an empty line ends each chunk */
        take_chunk_size(reply, line);
}

static size_t feed_line(HttpReply *reply, const char *bytes, size_t size) {
    const char *end = memchr(bytes, '\n', size);
    size_t used = end ? (size_t)(end - bytes) + 1 : size;
    Buffer *line = &reply->line;
    buffer_add(line, bytes, used);
    if (reply->state != REPLY_CHUNK_SIZE)
        reply->head_size += used;

    /* Another protocol may never send a line end. */
    size_t compared = line->size < strlen("HTTP/") ? line->size : strlen("HTTP/");
    if (reply->state == REPLY_STATUS_LINE && memcmp(line->data, "HTTP/", compared) != 0) {
        reject(reply, "its reply is not HTTP");
    } else if (reply->head_size > REPLY_HEAD_LIMIT || line->size > REPLY_HEAD_LIMIT) {
        reject(reply, "its headers are longer than 64 KiB");
    } else if (end) {
        take_line(reply, text_trim(line->data));
        line->size = 0;
    }
    return used;
}

static size_t feed_body(HttpReply *reply, const char *bytes, size_t size) {
    bool counted = reply->state != REPLY_BODY_TO_EOF;
    size_t used = counted && reply->left < size ? reply->left : size;
    size_t room = REPLY_BODY_KEPT - reply->body.size;
    buffer_add(&reply->body, bytes, used < room ? used : room);
    reply->body_size += used;
    if (counted && !(reply->left -= used))
        reply->state = reply->state == REPLY_CHUNK ? REPLY_CHUNK_SIZE : REPLY_COMPLETE;
    if (reply->body_size >= REPLY_BODY_LIMIT)
        reply->state = REPLY_COMPLETE;
    return used;
}

void http_reply_feed(HttpReply *reply, const char *bytes, size_t size) {
    for (size_t at = 0; at < size && reply->state < REPLY_COMPLETE;) {
        bool in_body = reply->state == REPLY_BODY || reply->state == REPLY_BODY_TO_EOF ||
                       reply->state == REPLY_CHUNK;
        at += (in_body ? feed_body : feed_line)(reply, bytes + at, size - at);
    }
}

void http_reply_clear(HttpReply *reply) {
    free(reply->status_line);
    buffer_clear(&reply->body);
    buffer_clear(&reply->line);
    *reply = (HttpReply){};
}
