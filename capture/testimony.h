/* What a ledger's packets say about one probe. */
#pragma once

#include "capture/ledger.h"

void testimony_facts(const Ledger *ledger, const Evidence *evidence, WireFacts *wire);
/* The attempt that best shows how the probe went, among those whose packets were seen; or null. */
const Attempt *testimony_exhibit(const Ledger *ledger, const Evidence *evidence);
