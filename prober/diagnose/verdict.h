/* What the rules conclude about one path to one address. It owns its strings, which may hold
 * other people's text as it came: whoever prints them escapes them. */
#pragma once

#include "prober/diagnose/cause.h"
#include "prober/evidence.h"
#include "prober/path.h"

typedef enum Confidence {
    LIKELY,
    PROVEN,
} Confidence;

static inline const char *confidence_name(Confidence confidence) {
    return confidence == PROVEN ? "proven" : "likely";
}

typedef struct Verdict {
    Status status;
    Stage stage; /* where it went wrong; meaningless without a cause */
    Cause cause;
    Confidence confidence;
    char *summary; /* one sentence, capitalised, with real addresses and no full stop */

    /* Verdicts with the same cause and subject are one finding. It is the peer's address and port
     * unless the rule sets a wider one, such as a host, a rule or a nameserver. */
    char *subject;
    /* If a path to this service has a finding, this verdict is a consequence of it. */
    Service blames;
    Address blamed_address; /* if there is one, only a finding with a path to it counts */

    /* Lower-case phrases. */
    Lines evidence, ruled_out, unchecked, next;
} Verdict;

/* Names the cause, which sets the status. */
PRINTF_LIKE(4, 5) void verdict_set(Verdict *verdict, Cause cause, Confidence confidence,
                                   const char *summary, ...);
Verdict verdict_copy(const Verdict *verdict);
void verdict_clear(Verdict *verdict);
