/* What became of one connection, reduced to a value that fills the same Evidence as a probe. */
#pragma once

#include "capture/flow.h"

/* What decides the verdict, and nothing else: connections with equal signatures are judged once.
 * It has no padding, so it can be a key. */
typedef struct Signature {
    Address icmp_sender;
    uint16_t http_status; /* 0 unless it is an error */
    uint8_t course, stage, ending, culprit;
    uint8_t icmp_type, icmp_code;
    uint8_t alert;
    uint8_t reset_hops; /* plus one; 0 unless a RST refused the SYN */
    bool forged_reset, too_large;
    bool certificate_requested, certificate_sent, certificate_stale;
    bool tunnel, answered, arrived, syn_repeated;
    uint8_t fate;
    bool fate_certain;
} Signature;

/* It borrows from the flow's glossary. */
typedef struct Outcome {
    Signature signature;
    Address client, server;
    usec_t first, last;
    usec_t connect_time, answer_time;
    Language language;
    uint8_t syns, reset_ttl, genuine_ttl;
    uint16_t version, http_status;
    uint32_t sent, received, undelivered_size;
    uint8_t reply[OPENING_SIZE], reply_size;
    const char *server_name;
    const Certificate *leaf;
    IcmpFacts icmp;
    Ladder ladder;
} Outcome;

/* `silence` is how long the capture is known to have gone on without a packet of this flow. */
void outcome_of(const Flow *flow, usec_t silence, Outcome *outcome);
/* The TTL of the end's other packets, if its RST came from another distance; or else 0. */
uint8_t party_genuine_ttl(const Party *party);

/* Fills empty evidence with one attempt and its WireFacts. */
void outcome_evidence(const Outcome *outcome, Evidence *evidence);
