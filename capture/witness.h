/* The witness watches whyconn's own packets, to tell what a socket cannot: whether the SYN left,
 * whether a reply arrived and was discarded, and who really sent a RST. */
#pragma once

#include "prober/diagnose/verdict.h"
#include "prober/inspector.h"

#include <event2/event.h>

/* It outlives rounds, so that a watch can keep one. */
typedef struct Witness Witness;

/* With a `file`, it starts at once, and lacking CAP_NET_RAW or an unwritable file is an error.
 * With null, it opens nothing until an inspector's `begin`, and lacking the capability only adds
 * to `unchecked`. */
int witness_open(struct event_base *base, const char *file, Witness **opened, Error *error);

/* Before any round: watches all of every connection, as with a file, so that any failure can be
 * drawn. If that fails, the witness goes on as before. */
int witness_watch_all(Witness *witness, Error *error);

/* One for each round. Rounds may overlap. Free them all before the witness is closed. */
Inspector *witness_inspector_new(Witness *witness);

/* After judge(): draws a failed connection's ladder, and keeps the evidence's packets for the
 * file, with the verdict as the comment on the deciding one. Packets that are never claimed here
 * are forgotten. */
void witness_judged(Witness *witness, const Evidence *evidence, const Verdict *verdict,
                    Lines *ladder);

/* Completes the file and frees the witness, which may be null. */
int witness_close(Witness *witness, Error *error);
