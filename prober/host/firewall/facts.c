#include "prober/host/firewall/facts.h"

void firewall_facts_free(FirewallFacts *facts) {
    if (!facts)
        return;
    FOREACH (stop, &facts->stops) {
        free(stop->place);
        free(stop->text);
        free(stop->command);
        free(stop->comment);
        free(stop->map);
    }
    free(facts->stops.items);
    free(facts->gap);
    free(facts->destinations.items);
    confinement_clear(&facts->confinement);
    lines_clear(&facts->unchecked);
    free(facts);
}
