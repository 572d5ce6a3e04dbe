/* Stands in for a control plane that is not there yet: it listens on its ports, and answers each
 * challenge that it issued with the matching response. Both are random, so nothing else can. */
#pragma once

#include "prober/base/address.h"

#include <event2/event.h>

enum {
    SECRET_SIZE = 48
};

typedef struct Challenge {
    char text[SECRET_SIZE], response[SECRET_SIZE];
    Address from;      /* who last brought it; no address until it has arrived */
    bool proxy_header; /* it came behind a PROXY protocol header */
} Challenge;

typedef struct Responder Responder;

Responder *responder_new(struct event_base *base);
void responder_free(Responder *responder);

/* On every address. Returns 0 or a negative errno. */
int responder_listen(Responder *responder, uint16_t port);
/* The responder owns it, and keeps it up to date. */
const Challenge *responder_issue(Responder *responder);
/* A client that spoke TLS or HTTP, as a balancer's health check may; or null. */
const Address *responder_checker(const Responder *responder);
