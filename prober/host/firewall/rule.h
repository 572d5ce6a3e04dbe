/* One netfilter rule, in a form that nftables and iptables share: steps, then an action. */
#pragma once

#include "prober/base/text.h"
#include "prober/host/firewall/packet.h"

/* Both ends count, as big-endian numbers of the operand's size. */
typedef struct Range {
    uint8_t low[OPERAND_SIZE], high[OPERAND_SIZE];
} Range;

typedef ARRAY(Operand) Operands;

typedef enum StepKind {
    STEP_TEST,   /* one of the operands lies in one of the ranges */
    STEP_LOOKUP, /* the operands, joined, are in the set `name` */
    STEP_OPAQUE, /* the match `name`, whose outcome cannot be told: a rate limit, an ipset */
    STEP_STORE,  /* the first operand's place takes the value of the second */
} StepKind;

typedef struct Step {
    StepKind kind;
    bool invert;
    Operands operands;
    ARRAY(Range) ranges;
    char *name;
} Step;

typedef enum ActionKind {
    ACTION_CONTINUE,
    ACTION_ACCEPT,
    ACTION_TRANSLATE, /* accept, after steps that changed an address */
    ACTION_RETURN,
    ACTION_JUMP, /* these two lead to the chain `name` */
    ACTION_GOTO,
    ACTION_MAP, /* the element that the last step found has the action */
    ACTION_DROP,
    ACTION_REJECT, /* with an ICMP error */
    ACTION_RESET,
    ACTION_QUEUE,
    ACTION_OPAQUE, /* the target `name`, which may do anything */
} ActionKind;

typedef struct Action {
    ActionKind kind;
    char *name;
    unsigned queue, queue_count;
    bool bypass; /* a queue that nobody reads accepts */
} Action;

typedef struct FilterRule {
    ARRAY(Step) steps;
    Action action;
    char *comment;
    uint64_t handle; /* 0 under iptables-legacy */
    bool counted;
    uint64_t packets;
} FilterRule;

/* The step stays valid until the next is added. */
Step *rule_test(FilterRule *rule, Operand operand, bool invert);
void step_add_range(Step *step, const void *low, const void *high);
void rule_test_equal(FilterRule *rule, Operand operand, const void *value, bool invert);
void rule_opaque(FilterRule *rule, const char *name);
void rule_store(FilterRule *rule, Operand field, Operand value);
void rule_untrack(FilterRule *rule);
/* Makes it a NAT rule. An operand of size 0 leaves that part of the packet alone. */
void rule_translate(FilterRule *rule, int family, Side side, Operand address, Operand port);
void rule_masquerade(FilterRule *rule, int family);
void rule_redirect(FilterRule *rule, int family, Operand port);
/* Keeps the first of several. */
void rule_comment(FilterRule *rule, const char *text, size_t most);
void rule_clear(FilterRule *rule);
