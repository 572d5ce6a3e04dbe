#include "matrix/agent/departures.h"

#include "matrix/agent/objects.h"

#include <event2/http.h>
#include <sys/queue.h>

constexpr usec_t PATIENCE = 5 * SECOND;
constexpr usec_t ANSWER_LIFE = 2 * MINUTE;

enum {
    NODE_LIMIT = 2 << 20
};

typedef struct Question {
    LIST_ENTRY(Question) link;
    Departures *departures;
    char *node;
    bool leaving;
    Fetch *fetch;
    struct event *expiry;
} Question;

struct Departures {
    struct event_base *base;
    Access *access;
    void (*changed)(void *user);
    void *user;
    LIST_HEAD(, Question) questions;
};

static void question_free(Question *question) {
    LIST_REMOVE(question, link);
    if (question->fetch)
        fetch_cancel(question->fetch);
    event_free(question->expiry);
    free(question->node);
    free(question);
}

static void on_reply(const Reply *reply, void *user) {
    Question *question = user;
    const Departures *departures = question->departures;
    question->fetch = nullptr;
    access_counts(departures->access)->bytes += reply->body.size;
    struct timeval life = duration_timeval(ANSWER_LIFE);
    evtimer_add(question->expiry, &life);

    json_auto_t *node = reply->status == HTTP_OK ? reply_json(reply) : nullptr;
    bool answered = node || reply->status == HTTP_NOTFOUND;
    if (answered && node_is_leaving(node) != question->leaving) {
        question->leaving = !question->leaving;
        departures->changed(departures->user);
    }
}

static void ask(Question *question) {
    AUTO_FREE char *name = must(evhttp_uriencode(question->node, -1, 0));
    AUTO_FREE char *path = text_format("/api/v1/nodes/%s?resourceVersion=0", name);
    Request request = {.limit = NODE_LIMIT, .deadline = clock_monotonic() + PATIENCE};
    question->fetch = access_get(question->departures->access, path, request, on_reply, question);
}

static void on_expiry(evutil_socket_t fd, short what, void *user) {
    Question *question = user;
    if (question->leaving)
        ask(question);
    else
        question_free(question);
}

Departures *departures_new(struct event_base *base, Access *access, void (*changed)(void *user),
                           void *user) {
    Departures *departures = NEW(Departures);
    *departures = (Departures){base, access, changed, user};
    return departures;
}

void departures_free(Departures *departures) {
    if (!departures)
        return;
    for (Question *question = LIST_FIRST(&departures->questions), *next; question;
         question = next) {
        next = LIST_NEXT(question, link);
        question_free(question);
    }
    free(departures);
}

static const Question *question_about(const Departures *departures, const char *node) {
    for (const Question *question = LIST_FIRST(&departures->questions); question;
         question = LIST_NEXT(question, link))
        if (text_equal(question->node, node))
            return question;
    return nullptr;
}

void departures_ask(Departures *departures, const char *node) {
    if (question_about(departures, node))
        return;
    Question *question = NEW(Question);
    *question = (Question){.departures = departures,
                           .node = xstrdup(node),
                           .expiry = evtimer_new(departures->base, on_expiry, question)};
    LIST_INSERT_HEAD(&departures->questions, question, link);
    ask(question);
}

bool departures_include(const Departures *departures, const char *node) {
    const Question *question = question_about(departures, node);
    return question && question->leaving;
}
