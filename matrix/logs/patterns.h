/* The wordings of Go, Kubernetes and etcd, and the symptom that each stands for. */
#pragma once

#include "matrix/logs/symptom.h"

/* What came earlier in the line. */
typedef enum Setting {
    IN_DIAL = 1 << 0,
    IN_STREAM = 1 << 1, /* a read or write */
    IN_UDP = 1 << 2,
    IN_UNIX = 1 << 3,
    IN_LOOKUP = 1 << 4,
    IN_REQUEST = 1 << 5, /* an HTTP request's URL or a gRPC address */
    IN_SERVER = 1 << 6,  /* a server's complaint about a client */
    IN_FATAL = 1 << 7,
} Setting;

typedef struct Pattern {
    const char *phrase;
    Symptom symptom;
    /* One of these must hold, if any is given. In a server's complaint, only IN_SERVER does. */
    unsigned settings;
    const char *followed_by; /* null, or text that must come later in the line */
} Pattern;

/* Of the patterns that match a line, the first wins. */
extern const Pattern patterns[];
extern const size_t pattern_count;
