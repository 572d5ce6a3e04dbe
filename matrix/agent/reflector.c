#include "matrix/agent/reflector.h"

#include "matrix/agent/objects.h"
#include "matrix/agent/splitter.h"

#include <event2/http.h>
#include <event2/util.h>

constexpr usec_t LIST_PATIENCE = 30 * SECOND;
/* A watch lasts between this and twice as long. */
constexpr usec_t WATCH_TIME = 10 * MINUTE;
constexpr usec_t FIRST_PAUSE = 250 * MILLISECOND;
constexpr usec_t LONGEST_PAUSE = 16 * SECOND;
#define METADATA "Accept: application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadata"

enum {
    /* The cache answers in one piece. An apiserver without one pages. */
    PAGE_SIZE = 100,
    MOST_PAGES = 1000,
    ERROR_LIMIT = 64 << 10,
    HTTP_GONE = 410,
};

/* A collection, with the number of its endpoints. */
typedef struct Store {
    Objects objects;
    size_t endpoints;
} Store;

struct Reflector {
    ReflectorOptions options;
    Access *access;
    Store store, incoming;
    bool listed;
    char *version; /* where the watch resumes; null if a list is due */
    char *continuation;
    unsigned pages;

    Fetch *fetch;
    unsigned turn;
    usec_t began;
    Splitter splitter;
    struct event *timer;
    usec_t pause;
    char *problem;
};

static void object_clear(Object *object) {
    free(object->name);
    members_clear(&object->endpoints);
}

static void store_clear(Store *store) {
    FOREACH (object, &store->objects)
        object_clear(object);
    ARRAY_CLEAR(&store->objects);
    store->endpoints = 0;
}

static const char *metadata_of(const json_t *object, const char *key) {
    const char *text = json_text(json_object_get(object, "metadata"), key);
    return text && *text ? text : nullptr;
}

static const char *store_add(const json_t *item, void *user) {
    Store *store = user;
    Object object = {xstrdup(metadata_of(item, "name"))};
    if (!object.name)
        return "an object has no name";
    slice_read(item, &object.endpoints);
    ARRAY_PUSH(&store->objects, object);
    store->endpoints += object.endpoints.count;
    return store->objects.count > MOST_MEMBERS || store->endpoints > MOST_MEMBERS
               ? "there are more than the limit of 20000 objects or endpoints"
               : nullptr;
}

static void store_remove(Store *store, const char *name) {
    FOREACH (object, &store->objects)
        if (text_equal(object->name, name)) {
            store->endpoints -= object->endpoints.count;
            object_clear(object);
            *object = store->objects.items[--store->objects.count];
            return;
        }
}

static usec_t up_to(usec_t most) {
    uint64_t random;
    evutil_secure_rng_get_bytes(&random, sizeof random);
    return (usec_t)(random % (uint64_t)most);
}

/* Thousands of agents lose an apiserver at once, and must not come back at once. */
static void pause_and_go_on(Reflector *reflector) {
    struct timeval delay = duration_timeval(reflector->pause / 2 + up_to(reflector->pause));
    evtimer_add(reflector->timer, &delay);
    if (reflector->pause < LONGEST_PAUSE)
        reflector->pause *= 2;
}

static void start_over(Reflector *reflector) {
    store_clear(&reflector->incoming);
    free(TAKE(reflector->version));
    free(TAKE(reflector->continuation));
    reflector->pages = 0;
}

static void note_problem(Reflector *reflector, const Reply *reply) {
    json_auto_t *status = reply_json(reply);
    const char *message = json_text(status, "message");
    char **problem = &reflector->problem;
    if (reflector->splitter.problem || reply->problem)
        text_set(problem, "%s", reply->problem ? reply->problem : reflector->splitter.problem);
    else
        text_set(problem, "HTTP %d%s%.300s", reply->status, message ? ": " : "",
                 message ? message : "");
    text_set(problem, "could not read %s: %s", reflector->options.subject, *problem);
    access_failed(reflector->access, reflector->turn);
}

static bool is_whole(const Reflector *reflector, const Reply *reply) {
    return !reply->problem && reply->status == HTTP_OK && !reflector->splitter.problem;
}

static void finish_list(Reflector *reflector, const char *version) {
    store_clear(&reflector->store);
    reflector->store = reflector->incoming;
    reflector->incoming = (Store){};
    start_over(reflector);
    reflector->version = xstrdup(version);
    reflector->listed = true;
    reflector->options.changed(reflector->options.user);
}

static void on_page(const Reply *reply, void *user) {
    Reflector *reflector = user;
    Splitter *splitter = &reflector->splitter;
    reflector->fetch = nullptr;
    json_auto_t *list = is_whole(reflector, reply) ? splitter_envelope(splitter) : nullptr;
    const char *version = metadata_of(list, "resourceVersion");
    const char *continuation = metadata_of(list, "continue");
    if (list && (!version || ++reflector->pages > MOST_PAGES))
        splitter->problem = "the list has no version, or no end";
    if (!is_whole(reflector, reply)) {
        note_problem(reflector, reply);
        start_over(reflector);
        pause_and_go_on(reflector);
        return;
    }
    if (continuation)
        text_set(&reflector->continuation, "%s", continuation);
    else
        finish_list(reflector, version);
    event_active(reflector->timer, EV_TIMEOUT, 0);
}

static const char *apply_event(const json_t *event, void *user) {
    Reflector *reflector = user;
    const json_t *object = json_object_get(event, "object");
    const char *type = json_text(event, "type"), *version = metadata_of(object, "resourceVersion");
    /* An ERROR event has none. */
    if (!version)
        return "the apiserver cannot resume the watch";
    text_set(&reflector->version, "%s", version);
    if (text_equal(type, "BOOKMARK"))
        return nullptr;
    store_remove(&reflector->store, metadata_of(object, "name"));
    const char *problem =
        text_equal(type, "DELETED") ? nullptr : store_add(object, &reflector->store);
    reflector->options.changed(reflector->options.user);
    return problem;
}

static void on_watch_began(void *user) {
    free(TAKE(((Reflector *)user)->problem));
}

static void on_watch_ended(const Reply *reply, void *user) {
    Reflector *reflector = user;
    reflector->fetch = nullptr;
    if (reflector->splitter.problem || reply->status == HTTP_GONE)
        start_over(reflector);
    else if (!is_whole(reflector, reply))
        note_problem(reflector, reply);
    /* Only a watch that has lasted shows that the apiserver is well. */
    if (reply->status == HTTP_OK && clock_monotonic() - reflector->began > LONGEST_PAUSE)
        reflector->pause = FIRST_PAUSE * (is_whole(reflector, reply) ? 1 : 8);
    pause_and_go_on(reflector);
}

static bool on_bytes(const char *bytes, size_t size, void *user) {
    Reflector *reflector = user;
    access_counts(reflector->access)->bytes += size;
    return splitter_feed(&reflector->splitter, bytes, size);
}

/* Version 0 is the apiserver's cache, which costs etcd nothing and answers while etcd is down. */
static Fetch *ask_for_page(Reflector *reflector, Request request) {
    const char *next = reflector->continuation;
    AUTO_FREE char *encoded = next ? must(evhttp_uriencode(next, -1, 0)) : nullptr;
    AUTO_FREE char *path =
        text_format("%s&limit=%d&%s%s", reflector->options.collection, PAGE_SIZE,
                    next ? "continue=" : "resourceVersion=0", next ? encoded : "");
    reflector->splitter = (Splitter){true, store_add, &reflector->incoming};
    request.headers[0] = reflector->options.names_only ? METADATA "List" : nullptr;
    request.deadline = reflector->began + LIST_PATIENCE;
    return access_get(reflector->access, path, request, on_page, reflector);
}

static Fetch *watch_on(Reflector *reflector, Request request) {
    usec_t time = WATCH_TIME + up_to(WATCH_TIME);
    AUTO_FREE char *version = must(evhttp_uriencode(reflector->version, -1, 0));
    AUTO_FREE char *path =
        text_format("%s&watch=true&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=%s",
                    reflector->options.collection, (int)(time / SECOND), version);
    reflector->splitter = (Splitter){false, apply_event, reflector};
    request.headers[0] = reflector->options.names_only ? METADATA : nullptr;
    request.deadline = reflector->began + time + LIST_PATIENCE;
    request.began = on_watch_began;
    return access_get(reflector->access, path, request, on_watch_ended, reflector);
}

static void on_timer(evutil_socket_t fd, short what, void *user) {
    Reflector *reflector = user;
    Request request = {.limit = ERROR_LIMIT, .stream = on_bytes};
    splitter_clear(&reflector->splitter);
    reflector->turn = access_turn(reflector->access);
    reflector->began = clock_monotonic();
    reflector->fetch = (reflector->version ? watch_on : ask_for_page)(reflector, request);
}

Reflector *reflector_start(struct event_base *base, Access *access,
                           const ReflectorOptions *options) {
    Reflector *reflector = NEW(Reflector);
    *reflector = (Reflector){.options = *options,
                             .access = access,
                             .timer = evtimer_new(base, on_timer, reflector),
                             .pause = FIRST_PAUSE};
    reflector->options.collection = xstrdup(options->collection);
    event_active(reflector->timer, EV_TIMEOUT, 0);
    return reflector;
}

void reflector_free(Reflector *reflector) {
    if (!reflector)
        return;
    if (reflector->fetch)
        fetch_cancel(reflector->fetch);
    event_free(reflector->timer);
    start_over(reflector);
    store_clear(&reflector->store);
    splitter_clear(&reflector->splitter);
    free((char *)reflector->options.collection);
    free(reflector->problem);
    free(reflector);
}

const Objects *reflector_objects(const Reflector *reflector) {
    return reflector->listed ? &reflector->store.objects : nullptr;
}

const char *reflector_problem(const Reflector *reflector) {
    return reflector->problem;
}
