/* What the files of packet rules share. */
#pragma once

#include "prober/diagnose/rules.h"
#include "prober/wire.h"

/* Rules, with the wire facts at hand. */
bool judge_observed(const Case *c, const WireFacts *wire, Verdict *verdict);
bool judge_both_ends(const Case *c, const WireFacts *wire, Verdict *verdict);
void remark_observed(const Case *c, const WireFacts *wire, Verdict *verdict);
void remark_both_ends(const WireFacts *wire, Verdict *verdict);

void reset_in_path(const Case *c, Confidence confidence, Verdict *verdict);
void suggest_allowing(const Case *c, const char *where, Verdict *verdict);
/* Who the client is, to stand in a sentence. */
AddressText client_text(const WireFacts *wire);
