/* A ring of private files. FILE is always the newest; when it is full it becomes FILE.1, that one
 * FILE.2, and so on. A pipe or device is a ring of one that never turns. */
#pragma once

#include "prober/base/error.h"

#include <sys/types.h>

typedef struct Ring {
    char *path;
    unsigned size; /* how many files it may have */
    unsigned used;
    bool turns;
    pid_t keeper; /* 0 if this process turns it */
    int line;     /* to the keeper */
} Ring;

/* Replaces FILE, and returns its descriptor or a negative errno. */
int ring_open(Ring *ring, const char *path, unsigned size, Error *error);
/* Returns the descriptor of a new FILE, or a negative errno. */
int ring_turn(Ring *ring, Error *error);
/* Leaves the turning to a child process, so that this one can give up its privileges. The child
 * reads no packet, and takes no other order than to turn this ring. It closes `current`, the
 * descriptor of FILE, which would else stay on the disk. */
int ring_delegate(Ring *ring, int current, Error *error);
void ring_clear(Ring *ring);
