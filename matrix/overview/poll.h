/* Asking many agents at once, by whichever route leads to them. */
#pragma once

#include "matrix/fetch.h"
#include "matrix/overview/sources.h"

typedef struct Poll {
    Overview *overview;
    const GatherOptions *options;
    /* Set by the caller. What all requests share; each gets its own URL, limit and deadline. */
    Request request;
    Url (*locate)(const struct Poll *poll, const Reporter *agent, const char *path);
    void *user;
    size_t at_once;

    struct event_base *base;
    Fetcher *fetcher;
    size_t next, running;
} Poll;

Poll poll_open(Overview *overview, const GatherOptions *options);
void poll_close(Poll *poll);

/* Waits for one reply, which must be 200. Returns -ENOTCONN if none came, -EACCES for 401 and 403.
 * The error gives only the reason. */
int poll_get(Poll *poll, const Url *url, Buffer *body, Error *error);
/* Gets the roster of one agent. Its nodes that the overview lacks on that network are added, and
 * the others get their zone and state. */
int poll_roster(Poll *poll, const Url *url, bool pod, Error *error);
/* Gives each reporter its report or its problem. */
void poll_reports(Poll *poll);
