#include "prober/wire.h"

unsigned ttl_hops(uint8_t ttl) {
    unsigned initial = ttl <= 64 ? 64 : ttl <= 128 ? 128 : 255;
    return initial - ttl;
}

void wire_facts_free(WireFacts *wire) {
    free(wire->unavailable);
    free(wire);
}
