/* What logs of any size boil down to: their errors, grouped by kind, program and peer. */
#pragma once

#include "matrix/logs/match.h"
#include "matrix/logs/rhythm.h"
#include "prober/base/map.h"

enum {
    /* For each symptom, so that a flood of one cannot crowd out another. */
    MOST_GROUPS = 200,
    SAMPLE_LIMIT = 4096,
};

/* One line's place in the logs. */
typedef struct Sighting {
    Stamp stamp;
    uint64_t order; /* among all lines read */
} Sighting;

typedef struct Group {
    Symptom symptom;
    /* Each is null where the lines do not say. */
    char *program, *host, *peer;
    char *requested; /* as in the first line */
    bool literal, plain_http;
    Service service; /* a guess at what the peer is */
    bool overflow;   /* it holds all lines for which no group was left */

    uint64_t lines, fatal_lines;
    Sighting first, last;
    /* Lines a few seconds apart are one burst, and bursts within an hour one spell. */
    unsigned bursts, most_bursts; /* in the present spell, and in any */
    Rhythm *rhythm;               /* for one peer's SYMPTOM_BARE_CONNECT only */
    usec_t period;                /* its steady period, or 0 */

    Buffer sample;        /* the first message, or of fatal ones the last; it may hold secrets */
    size_t sample_phrase; /* the offset of the matching words */
    const char *file;
    uint64_t line_number;
} Group;

/* The group's symptom, or a narrower one that its peer, program or timing settles. */
Symptom group_symptom(const Group *group);

/* A zeroed Digest is empty. It owns all that it points to. */
typedef struct Digest {
    ARRAY(Group *) groups;
    Lines files, notices;
    uint64_t lines;

    Phrases *phrases;
    Map by_key;
    unsigned group_counts[SYMPTOM_COUNT];
    Group *overflows[SYMPTOM_COUNT];
} Digest;

/* Takes over `fd` and reads it to its end. */
int digest_read(Digest *digest, int fd, const char *name, Error *error);
void digest_clear(Digest *digest);
