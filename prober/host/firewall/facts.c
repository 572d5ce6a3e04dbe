#include "prober/host/firewall/facts.h"

static void stops_clear(StopList *stops) {
    FOREACH (stop, stops) {
        free(stop->place);
        free(stop->text);
        free(stop->command);
        free(stop->comment);
        free(stop->map);
    }
    ARRAY_CLEAR(stops);
}

void firewall_facts_free(FirewallFacts *facts) {
    if (!facts)
        return;
    stops_clear(&facts->stops);
    stops_clear(&facts->outer.stops);
    free(facts->gap);
    free(facts->destinations.items);
    confinement_clear(&facts->confinement);
    lines_clear(&facts->unchecked);
    free(facts);
}
