/* An asynchronous HTTP client on the event loop, for the Kubernetes API, cloud metadata and other
 * agents. It takes nothing from the environment and follows no redirect. */
#pragma once

#include "prober/base/clock.h"
#include "prober/credential.h"
#include "prober/proxy.h"

#include <event2/event.h>
#include <jansson.h>

/* Requests of one Fetcher share connections. */
typedef struct Fetcher Fetcher;
typedef struct Fetch Fetch;

/* Gets each piece of the body of a 200 reply as it comes, and returns false to end the fetch.
 * It must not start or cancel one. */
typedef bool FetchStream(const char *bytes, size_t size, void *user);

/* All of it is copied. Only `url` and `limit` must be set. */
typedef struct Request {
    const Url *url;
    /* Of the first hop: the proxy, if there is one. Without it the system's resolver is asked. */
    Address address;
    const char *server_name;      /* the SNI and the name verified, where not the URL's host */
    const Credential *credential; /* its token goes only to a verified server */
    const Proxy *proxy;

    const char *method;     /* GET by default */
    const char *headers[4]; /* "Name: value" */
    const char *body;
    bool http1; /* for etcd's peer port, which agrees to HTTP/2 and then does not speak it */

    size_t limit;            /* on the body that is kept, after decompression */
    usec_t deadline;         /* on the monotonic clock; 0 for none */
    usec_t connect_patience; /* until TLS stands; 0 for no limit of its own */
    FetchStream *stream;
    /* May be null. The head of a 200 reply has come. It must not start or cancel a fetch. */
    void (*began)(void *user);
} Request;

/* It lives until the callback returns. */
typedef struct Reply {
    const char *problem; /* why no whole reply came, or null */
    int status;          /* 0 if none came */
    Buffer body;         /* its data is never null; empty if it was streamed */
} Reply;

/* Called once, from the event loop and never from fetch_start. It may start and cancel other
 * fetches, but not free the Fetcher. */
typedef void FetchDone(const Reply *reply, void *user);

/* It costs nothing until the first fetch. */
Fetcher *fetcher_new(struct event_base *base);
/* Cancels what is under way. Call it before the event base is freed. */
void fetcher_free(Fetcher *fetcher);
DEFINE_AUTO(Fetcher, fetcher_free)

/* The result is valid until `done` is called or it is cancelled. */
Fetch *fetch_start(Fetcher *fetcher, const Request *request, FetchDone *done, void *user);
/* Without a call to `done`. */
void fetch_cancel(Fetch *fetch);

/* The body as a JSON object for the caller to release, or null if it is none. */
json_t *reply_json(const Reply *reply);

/* The string that is the object's member, or null. */
static inline const char *json_text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}
