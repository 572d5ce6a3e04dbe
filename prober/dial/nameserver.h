/* Questions to one nameserver, by c-ares on the event loop. Each server has a channel of its own,
 * so that it is known which one answered and which one failed. */
#pragma once

#include "prober/base/address.h"

#include <event2/event.h>

typedef struct Nameserver Nameserver;

typedef enum Answer {
    ANSWER_NOT_ASKED,
    ANSWER_AWAITED,
    ANSWER_FOUND,
    ANSWER_NO_SUCH_NAME, /* or none of that family */
    ANSWER_FAILED,
    ANSWER_TROUBLE, /* whyconn's own */
} Answer;

/* The caller sets `changed` and `user`, and keeps it until the nameserver is freed. */
typedef struct Question {
    void (*changed)(void *user); /* may be called before nameserver_ask returns */
    void *user;

    int family;
    Answer answer;
    const char *failure; /* "answers SERVFAIL" */
    Addresses addresses;
} Question;

Nameserver *nameserver_new(struct event_base *base, const Address *address, bool use_tcp);
/* Open questions are dropped without a call. */
void nameserver_free(Nameserver *server);
void nameserver_ask(Nameserver *server, const char *name, int family, Question *question);
