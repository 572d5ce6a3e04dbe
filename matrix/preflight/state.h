/* What a preflight's plan and its conclusion share. */
#pragma once

#include "matrix/preflight/preflight.h"
#include "matrix/preflight/responder.h"

typedef struct Check {
    const Path *path;
    const Challenge *challenge;
} Check;

struct Preflight {
    struct event_base *base;
    const PreflightOptions *options;
    Plan *plan;
    Responder *responder;
    ARRAY(uint16_t) held; /* the ports that it listens on */
    ARRAY(Check) checks;
};

static inline bool is_balancer(const Path *path) {
    return path->kind == KIND_NODE_APISERVER;
}
