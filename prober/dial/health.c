/* The health stage: an HTTP request, gRPC's opening, or a preflight's challenge. */
#include "prober/dial/steps.h"

enum {
    READ_SIZE = 16 << 10,
    REPLY_SAMPLE = 128,
    FRAME_HEADER = 9,
    FRAME_SETTINGS = 4,
};

static void keep_sample(Dial *dial, const char *bytes, size_t size) {
    Buffer *sample = &dial->attempt->reply;
    size_t room = sample->size < REPLY_SAMPLE ? REPLY_SAMPLE - sample->size : 0;
    buffer_add(sample, bytes, size < room ? size : room);
}

Progress dial_read_reply(Dial *dial) {
    HttpReply *reply = &dial->reply;
    while (reply->state != REPLY_COMPLETE) {
        char bytes[READ_SIZE];
        ssize_t result = layer_read(dial_top(dial), bytes, sizeof bytes);
        if (reply->state == REPLY_BODY_TO_EOF && (result == 0 || result == -ECONNRESET))
            break;
        if (result <= 0)
            return dial_no_data(dial, result);
        http_reply_feed(reply, bytes, (size_t)result);
        if (reply->state == REPLY_INVALID) {
            keep_sample(dial, reply->line.data, reply->line.size);
            return dial_end_with(dial, ENDING_GARBLED, "%s", reply->problem);
        }
    }
    return PROGRESS_NEXT;
}

static bool wants_request(const Dial *dial) {
    return scheme_is_http(dial->order.path->url.scheme) && !dial->order.path->grpc_only;
}

/* The handshake is over by now, so the server has proved that it holds the certificate's key. */
static bool may_send_token(const Dial *dial) {
    const Credential *credential = dial->order.path->credential;
    return credential && credential->token && dial->attempt->tls.trust == TRUST_VERIFIED &&
           !attempt_distrusts(dial->attempt);
}

static void begin_request(Dial *dial) {
    const Path *path = dial->order.path;
    AUTO_FREE char *host = url_endpoint(&path->url);
    if (path->url.port == (path->url.scheme == SCHEME_HTTP ? 80 : 443))
        *strrchr(host, ':') = '\0';
    bool forwarded = dial_is_forwarded(dial);
    AUTO_CLEAR(buffer_clear) Buffer request = {};
    buffer_format(&request,
                  "GET %s%s%s HTTP/1.1\r\nHost: %s\r\nUser-Agent: whyconn/" WHYCONN_VERSION
                  "\r\nAccept: */*\r\nConnection: close\r\n",
                  forwarded ? "http://" : "", forwarded ? host : "",
                  *path->url.path ? path->url.path : "/", host);
    if (forwarded) {
        AUTO_FREE char *authorization = proxy_authorization(dial_proxy(dial));
        buffer_format(&request, "%s", authorization);
    }
    if ((dial->attempt->http.token_sent = may_send_token(dial)))
        buffer_format(&request, "Authorization: Bearer %s\r\n", path->credential->token);
    if (path->full_size) {
        unsigned mss = dial->attempt->tcp.mss;
        buffer_format(&request, PADDING_HEADER ": %0*d\r\n",
                      mss < MOST_PADDING ? (int)mss : MOST_PADDING, 0);
    }
    buffer_add(&request, "\r\n", 2);
    layer_write(dial_top(dial), request.data, request.size);
}

/* An error page may quote the request's headers, and the body goes into the report. */
static void blot_out(Buffer *body, const char *secret) {
    size_t size = secret ? strlen(secret) : 0;
    for (char *at; size && body->size && (at = memmem(body->data, body->size, secret, size));) {
        memset(at, *secret == '*' ? '#' : '*', size);
    }
}

static Progress advance_request(Dial *dial) {
    Progress progress = dial_read_reply(dial);
    const Path *path = dial->order.path;
    HttpFacts *http = &dial->attempt->http;
    http->status = dial->reply.status;
    http->date = dial->reply.date;
    /* Thousands of healthy pages are not worth their memory. */
    if (progress == PROGRESS_NEXT && (http->status >= 500 || path->service != SERVICE_OTHER)) {
        http->body = dial->reply.body;
        dial->reply.body = (Buffer){};
    }
    if (http->token_sent) {
        blot_out(&http->body, path->credential->token);
        blot_out(&dial->attempt->reply, path->credential->token);
    }
    return progress;
}

const Step step_request = {STAGE_HEALTH, wants_request, begin_request, advance_request};

static bool wants_grpc(const Dial *dial) {
    return dial->order.path->grpc_only;
}

static void begin_grpc(Dial *dial) {
    static const char preface[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
                                  "\0\0\0\4\0\0\0\0\0"; /* SETTINGS, empty */
    layer_write(dial_top(dial), preface, sizeof preface - 1);
}

/* Reads until the sample has `size` bytes. */
static Progress read_sample(Dial *dial, size_t size) {
    while (dial->attempt->reply.size < size) {
        char bytes[READ_SIZE];
        ssize_t result = layer_read(dial_top(dial), bytes, sizeof bytes);
        if (result <= 0)
            return dial_no_data(dial, result);
        keep_sample(dial, bytes, (size_t)result);
    }
    return PROGRESS_NEXT;
}

static Progress advance_grpc(Dial *dial) {
    static const char farewell[] = "\0\0\0\4\1\0\0\0\0" /* SETTINGS, acknowledged */
                                   "\0\0\10\7\0\0\0\0\0\0\0\0\0\0\0\0\0"; /* GOAWAY, no error */
    Progress progress = read_sample(dial, FRAME_HEADER);
    if (progress != PROGRESS_NEXT)
        return progress;
    if (dial->attempt->reply.data[3] != FRAME_SETTINGS)
        return dial_end_with(dial, ENDING_GARBLED, "its reply is not HTTP/2");
    layer_write(dial_top(dial), farewell, sizeof farewell - 1);
    return PROGRESS_NEXT;
}

const Step step_grpc = {STAGE_HEALTH, wants_grpc, begin_grpc, advance_grpc};

static bool wants_challenge(const Dial *dial) {
    return dial->order.path->challenge;
}

static void begin_challenge(Dial *dial) {
    const char *challenge = dial->order.path->challenge;
    layer_write(dial_top(dial), challenge, strlen(challenge));
}

static Progress advance_challenge(Dial *dial) {
    const char *response = dial->order.path->response;
    const Buffer *got = &dial->attempt->reply;
    Progress progress = read_sample(dial, strlen(response));
    if (got->size && strncmp(got->data, response, got->size) != 0)
        return dial_end_with(dial, ENDING_GARBLED, "its reply is not this process's");
    return progress;
}

const Step step_challenge = {STAGE_HEALTH, wants_challenge, begin_challenge, advance_challenge};
