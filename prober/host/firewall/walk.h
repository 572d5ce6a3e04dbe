/* Takes packets through one base chain as the kernel would. Where a match cannot be told, both
 * ways are followed: a rule that the walk does not reach cannot have seen the packet. */
#pragma once

#include "prober/host/firewall/agents.h"
#include "prober/host/firewall/queues.h"
#include "prober/host/firewall/ruleset.h"

enum {
    WALK_MOST_WORK = 8000000, /* in rules tried; past it a walk leaves a gap */
};

typedef enum Leg {
    LEG_SYN_OUT,
    LEG_SYN_IN, /* to a target on this same host */
    LEG_REPLY,
    LEG_DATA, /* either way, once the connection stands */
} Leg;

/* A rule or policy that may end the packet. It points into the ruleset. */
typedef struct Hit {
    Chain *chain;
    const FilterRule *rule;
    const Action *action;
    const Agent *agent;  /* whose rule it is, or whose chain led to it */
    const char *map;     /* the verdict map that led to it, or null */
    const char *comment; /* the rule's, or that of the map's element */
    Leg leg;
    Hook hook;
    Address destination; /* of the first packet that got there, if it is known */
    bool traced;
} Hit;

/* Set the first three; the rest gathers over any number of walks. */
typedef struct Walk {
    Ruleset *ruleset;
    const Queues *queues;
    Leg leg;

    ARRAY(Hit) hits;
    AgentSet translators; /* whose rules may have changed an address */
    bool translated;      /* any rule may have */
    char *gap;            /* why some rules were not followed, or null */
    size_t work;
} Walk;

/* Leaves in `packets` the forms in which they may come out. */
void walk_base_chain(Walk *walk, Chain *chain, Packets *packets);
/* Returns the one that is there already, if any. */
Hit *walk_add_hit(Walk *walk, const Hit *hit);
/* The agent that the names of the rule's table and chain, or its comment, point to. */
const Agent *rule_owner(const Chain *chain, const FilterRule *rule);
void walk_clear(Walk *walk);
