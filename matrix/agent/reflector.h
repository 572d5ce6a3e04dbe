/* Keeps a digest of one collection of the API: one list from the apiserver's cache, and then a
 * watch that is resumed for as long as the apiserver can. */
#pragma once

#include "matrix/agent/access.h"
#include "matrix/agent/roster.h"

typedef struct ReflectorOptions {
    const char *subject;    /* static, for messages: "the agents' EndpointSlices" */
    const char *collection; /* its path and selector; copied */
    bool names_only;
    /* Called from the event loop when the objects have changed. It must not start a fetch. */
    void (*changed)(void *user);
    void *user;
} ReflectorOptions;

typedef struct Object {
    char *name;
    Members endpoints; /* of an EndpointSlice */
} Object;

typedef ARRAY(Object) Objects;

typedef struct Reflector Reflector;

Reflector *reflector_start(struct event_base *base, Access *access,
                           const ReflectorOptions *options);
/* Before its access is freed. */
void reflector_free(Reflector *reflector);

/* Null until a whole list has come. They stay through an outage. */
const Objects *reflector_objects(const Reflector *reflector);
/* Why they may be out of date, or null. */
const char *reflector_problem(const Reflector *reflector);
