/* One line in, the error that it reports out. */
#pragma once

#include "matrix/logs/peer.h"
#include "matrix/logs/phrases.h"
#include "matrix/logs/symptom.h"

/* Borrows the line. */
typedef struct Match {
    Symptom symptom;
    const char *phrase; /* where the line says it */
    Span peer;          /* the server and its port, or the client's host; may be empty */
    bool literal;       /* Go wrote an address there, so anything else is a redaction */
    Span requested;     /* the host in the request's URL; may be empty */
    bool plain_http;    /* that URL's scheme */
    bool to_api;        /* that URL's path is the Kubernetes API's */
    bool fatal;         /* the program ended on it */
} Match;

/* Fills an empty set with all that line_match looks for. */
void match_prepare(Phrases *phrases);
/* `line` has its only NUL at `size`. */
bool line_match(const Phrases *phrases, const char *line, size_t size, Match *match);
