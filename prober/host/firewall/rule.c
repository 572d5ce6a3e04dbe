#include "prober/host/firewall/rule.h"

#include <linux/netfilter/nf_conntrack_common.h>

static Step *add_step(FilterRule *rule, StepKind kind) {
    Step *step = ARRAY_ADD(&rule->steps);
    step->kind = kind;
    return step;
}

Step *rule_test(FilterRule *rule, Operand operand, bool invert) {
    Step *step = add_step(rule, STEP_TEST);
    step->invert = invert;
    ARRAY_PUSH(&step->operands, operand);
    return step;
}

void step_add_range(Step *step, const void *low, const void *high) {
    Range *range = ARRAY_ADD(&step->ranges);
    memcpy(range->low, low, step->operands.items[0].size);
    memcpy(range->high, high, step->operands.items[0].size);
}

void rule_test_equal(FilterRule *rule, Operand operand, const void *value, bool invert) {
    step_add_range(rule_test(rule, operand, invert), value, value);
}

void rule_opaque(FilterRule *rule, const char *name) {
    add_step(rule, STEP_OPAQUE)->name = xstrdup(name);
}

void rule_store(FilterRule *rule, Operand field, Operand value) {
    Step *step = add_step(rule, STEP_STORE);
    ARRAY_PUSH(&step->operands, field);
    ARRAY_PUSH(&step->operands, value);
}

void rule_untrack(FilterRule *rule) {
    rule_store(rule, FIELD(untracked), operand_constant("\1", 1));
}

static void raise_flag(FilterRule *rule, Operand field, uint32_t flag) {
    rule_store(rule, field, operand_masked(field, &(uint32_t){~flag}, &flag));
}

void rule_translate(FilterRule *rule, int family, Side side, Operand address, Operand port) {
    if (address.size)
        rule_store(rule, operand_address(family, side), address);
    if (port.size)
        rule_store(rule, operand_port(side), port);
    raise_flag(rule, FIELD(state), side == SOURCE ? STATE_SNAT : STATE_DNAT);
    raise_flag(rule, FIELD(status), side == SOURCE ? IPS_SRC_NAT : IPS_DST_NAT);
    rule->action.kind = ACTION_TRANSLATE;
}

void rule_masquerade(FilterRule *rule, int family) {
    rule_translate(rule, family, SOURCE, FIELD(unknown), FIELD(unknown));
}

void rule_redirect(FilterRule *rule, int family, Operand port) {
    Operand loopback = family == AF_INET ? operand_constant((uint8_t[]){127, 0, 0, 1}, 4)
                                         : operand_constant(&in6addr_loopback, 16);
    rule_translate(rule, family, DESTINATION, loopback, port);
}

void rule_comment(FilterRule *rule, const char *text, size_t most) {
    if (!rule->comment)
        rule->comment = xstrndup(text, strnlen(text, most));
}

void rule_clear(FilterRule *rule) {
    FOREACH (step, &rule->steps) {
        free(step->operands.items);
        free(step->ranges.items);
        free(step->name);
    }
    free(rule->steps.items);
    free(rule->action.name);
    free(rule->comment);
    *rule = (FilterRule){};
}
