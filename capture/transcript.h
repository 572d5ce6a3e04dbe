/* The frames of one round's own connections, held back until the verdicts are known and can be
 * written beside them. A zeroed Transcript is empty. */
#pragma once

#include "capture/ledger.h"
#include "capture/recorder.h"
#include "prober/diagnose/verdict.h"

typedef struct Transcript {
    ARRAY(struct Line *) lines;
    Map last_by_connection, claimed_hosts;
    size_t size;
    uint64_t left_out; /* frames for which there was no room */
} Transcript;

/* Keeps the headers of a packet that the ledger has just taken, and its part of a handshake. */
void transcript_add(Transcript *transcript, const Frame *frame, const Packet *packet,
                    const Connection *connection, End from);
/* Asks for all connections to this host to be written. */
void transcript_claim(Transcript *transcript, const Address *host);
/* Puts the verdict on the packet that decided the connection's attempt. */
void transcript_comment(Transcript *transcript, const Connection *connection,
                        const Attempt *attempt, const Verdict *verdict);
void transcript_write(const Transcript *transcript, const Ledger *ledger, Recorder *recorder);
void transcript_clear(Transcript *transcript);
