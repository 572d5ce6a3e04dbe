/* The agent's HTTPS server. It answers /healthz to anyone, and its pages to those with the token.
 * A request chooses a page and nothing else. */
#pragma once

#include "matrix/agent/secrets.h"
#include "prober/base/address.h"

#include <event2/event.h>

typedef struct Page {
    const char *path, *type;
    /* Returns false if there is nothing to show yet. */
    bool (*print)(FILE *out, void *user);
} Page;

typedef struct Server Server;

/* `where` is "[ADDRESS]:PORT". `pages` ends with an empty one. It and `secrets` outlive the server;
 * the secrets may be renewed meanwhile, and need be filled only when the event loop runs. */
int server_start(struct event_base *base, const char *where, const Secrets *secrets,
                 const Page *pages, void *user, Server **server, Error *error);
void server_free(Server *server);

/* How many requests lacked the token. */
uint64_t server_refusals(const Server *server);
