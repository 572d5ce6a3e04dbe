#include "prober/host/firewall/walk.h"

enum {
    MOST_DEPTH = 64,
    MOST_HITS = 256,
    CHAIN_WORK = 500, /* entering one may cost a request to the kernel */
    KEY_PARTS = KEY_SIZE / 4,
};

/* One call of a chain. */
typedef struct Frame {
    Walk *walk;
    Chain *chain;
    Hook hook;
    unsigned depth;
    const Agent *agent; /* of the nearest caller that has one */
    const char *map, *comment;
    Packets *returned, *accepted, *queued;
} Frame;

static void walk_chain(const Frame *frame, const Packets *packets);

static void leave_gap(Walk *walk, const char *why, const char *name) {
    if (!walk->gap)
        walk->gap = text_format("%s %s", why, name);
}

const Agent *rule_owner(const Chain *chain, const FilterRule *rule) {
    const Agent *agent = agent_by_prefix(chain->name);
    agent = agent ? agent : agent_by_prefix(chain->table->name);
    /* Comments are free text, but Calico signs its rules in built-in chains this way. */
    return agent || !rule->comment || !text_after(rule->comment, "cali:")
               ? agent
               : agent_by_prefix(rule->comment);
}

static const Agent *owner(const Frame *frame, const FilterRule *rule) {
    const Agent *own = rule_owner(frame->chain, rule);
    return own ? own : frame->agent;
}

Hit *walk_add_hit(Walk *walk, const Hit *hit) {
    FOREACH (old, &walk->hits)
        if (old->rule == hit->rule && old->leg == hit->leg)
            return old;
    Hit *added = ARRAY_ADD(&walk->hits);
    *added = *hit;
    return added;
}

static void note_hit(const Frame *frame, const FilterRule *rule, const Action *action,
                     const Packets *packets) {
    Walk *walk = frame->walk;
    if (walk->hits.count >= MOST_HITS)
        leave_gap(walk, "too many rules may match in chain", frame->chain->name);
    else
        walk_add_hit(walk, &(Hit){frame->chain, rule, action, owner(frame, rule), frame->map,
                                  rule->comment ? rule->comment : frame->comment, walk->leg,
                                  frame->hook, packet_address(packets->items, DESTINATION)});
}

static Truth test_ranges(const Step *step, const Packet *packet) {
    Truth any = NO;
    FOREACH (operand, &step->operands) {
        Bits bits = packet_load(packet, operand);
        FOREACH (range, &step->ranges) {
            Truth within = bits_within(&bits, range->low, range->high);
            any = within > any ? within : any;
        }
    }
    return any;
}

typedef struct Key {
    Bits parts[KEY_PARTS];
    size_t count;
    bool whole; /* the parts cover the set's key */
} Key;

static size_t padded(size_t size) {
    return (size + 3) / 4 * 4;
}

static Key load_key(const Step *step, const Set *set, const Packet *packet) {
    Key key = {};
    size_t size = 0;
    FOREACH (operand, &step->operands) {
        if (size + operand->size > set->key_size)
            break;
        key.parts[key.count++] = packet_load(packet, operand);
        size += padded(operand->size);
    }
    key.whole = size >= set->key_size;
    return key;
}

static Truth test_element(const Key *key, const Element *element) {
    Truth all = key->whole ? YES : MAYBE;
    for (size_t i = 0, at = 0; i < key->count && all != NO; at += padded(key->parts[i++].size)) {
        Truth within = bits_within(&key->parts[i], element->low + at, element->high + at);
        all = within < all ? within : all;
    }
    return all;
}

/* kube-proxy picks an endpoint by a random number, in a map that has every such number. */
static bool has_every_outcome(const Step *step, const Set *set) {
    const Operand *key = step->operands.items;
    uint32_t value, covered = 0;
    if (step->operands.count != 1 || !key->outcomes || key->swapped ||
        set->key_size != sizeof value)
        return false;
    FOREACH (element, &set->elements) {
        memcpy(&value, element->low, sizeof value);
        covered += !element->catch_all && value < key->outcomes;
    }
    return covered == key->outcomes;
}

typedef ARRAY(const Element *) Found;

/* Adds each element that the packet may select to `found`, unless that is null. */
static Truth test_set(const Frame *frame, const Step *step, const Packet *packet, Found *found) {
    const Set *set = ruleset_set(frame->walk->ruleset, frame->chain->table, step->name);
    Key key = load_key(step, set, packet);
    const Element *fallback = nullptr;
    Truth any = NO;
    frame->walk->work += set->elements.count / 4;
    FOREACH (element, &set->elements) {
        Truth truth = element->catch_all ? NO : test_element(&key, element);
        fallback = element->catch_all ? element : fallback;
        any = truth > any ? truth : any;
        if (truth != NO && found)
            ARRAY_PUSH(found, element);
    }
    if (fallback && any != YES && found)
        ARRAY_PUSH(found, fallback);
    if (set->uncertain && found)
        leave_gap(frame->walk, "could not read the verdict map", step->name);
    return set->uncertain ? MAYBE : fallback || has_every_outcome(step, set) ? YES : any;
}

static Truth test_step(const Frame *frame, const Step *step, const Packet *packet) {
    Truth truth = step->kind == STEP_TEST     ? test_ranges(step, packet)
                  : step->kind == STEP_LOOKUP ? test_set(frame, step, packet, nullptr)
                                              : MAYBE;
    return step->invert ? truth_not(truth) : truth;
}

/* Most rules fail on their first tests, which needs no copy of any packet. */
static bool rule_misses(const Frame *frame, const FilterRule *rule, const Packets *packets) {
    FOREACH (packet, packets) {
        const Step *step = rule->steps.items;
        size_t left = rule->steps.count;
        for (; left && step->kind != STEP_STORE; step++, left--)
            if (test_step(frame, step, packet) == NO)
                break;
        if (!left || step->kind == STEP_STORE)
            return false;
    }
    return true;
}

static void run_steps(const Frame *frame, const FilterRule *rule, Packet packet, Packets *matched,
                      Packets *missed) {
    FOREACH (step, &rule->steps) {
        if (step->kind == STEP_STORE) {
            packet_copy(&packet, step->operands.items[0], &packet, step->operands.items[1]);
            continue;
        }
        Truth truth = test_step(frame, step, &packet);
        if (truth != YES)
            packets_add(missed, &packet);
        if (truth == NO)
            return;
    }
    packets_add(matched, &packet);
}

static void call(const Frame *frame, const FilterRule *rule, const Action *action,
                 const Packets *packets, Packets *next) {
    Frame callee = *frame;
    callee.chain = table_chain(frame->chain->table, action->name);
    callee.depth++;
    callee.agent = owner(frame, rule);
    callee.returned = action->kind == ACTION_JUMP ? next : frame->returned;
    if (callee.chain && callee.depth < MOST_DEPTH) {
        walk_chain(&callee, packets);
        return;
    }
    leave_gap(frame->walk, "could not follow the jump to chain", action->name);
    packets_merge(callee.returned, packets);
    packets_merge(frame->accepted, packets);
}

static void enqueue(const Frame *frame, const FilterRule *rule, const Action *action,
                    const Packets *packets) {
    unsigned read = queues_sum(frame->walk->queues, action, &(Queue){});
    if (read)
        packets_merge(frame->queued, packets);
    if (action->bypass)
        packets_merge(frame->accepted, packets);
    if (read || !action->bypass)
        note_hit(frame, rule, action, packets);
}

/* `next` takes the packets that go on to the following rule. */
static void act(const Frame *frame, const FilterRule *rule, const Action *action,
                const Packets *packets, Packets *next) {
    switch (action->kind) {
    case ACTION_TRANSLATE:
        frame->walk->translated = true;
        frame->walk->translators |= agent_bit(owner(frame, rule));
        [[fallthrough]];
    case ACTION_ACCEPT:
        packets_merge(frame->accepted, packets);
        break;
    case ACTION_RETURN:
        packets_merge(frame->returned, packets);
        break;
    case ACTION_JUMP:
    case ACTION_GOTO:
        call(frame, rule, action, packets, next);
        break;
    case ACTION_QUEUE:
        enqueue(frame, rule, action, packets);
        break;
    case ACTION_OPAQUE:
        packets_merge(frame->accepted, packets);
        packets_merge(next, packets);
        [[fallthrough]];
    case ACTION_DROP:
    case ACTION_REJECT:
    case ACTION_RESET:
        note_hit(frame, rule, action, packets);
        break;
    case ACTION_CONTINUE:
    case ACTION_MAP:
        packets_merge(next, packets);
    }
}

static void act_by_map(const Frame *frame, const FilterRule *rule, Packet *packet, Packets *next) {
    const Step *lookup = &rule->steps.items[rule->steps.count - 1];
    Found found = {};
    test_set(frame, lookup, packet, &found);
    FOREACH (element, &found) {
        Frame chosen = *frame;
        chosen.map = lookup->name;
        chosen.comment = (*element)->comment;
        act(&chosen, rule, &(*element)->action, &(Packets){packet, 1}, next);
    }
    free(found.items);
}

static void apply_rule(const Frame *frame, const FilterRule *rule, Packets *packets) {
    AUTO_CLEAR(packets_clear) Packets matched = {};
    Packets next = {};
    FOREACH (packet, packets)
        run_steps(frame, rule, *packet, &matched, &next);
    if (rule->action.kind == ACTION_MAP) {
        FOREACH (packet, &matched)
            act_by_map(frame, rule, packet, &next);
    } else if (matched.count) {
        act(frame, rule, &rule->action, &matched, &next);
    }
    packets_move(packets, &next);
}

static void walk_chain(const Frame *frame, const Packets *packets) {
    Walk *walk = frame->walk;
    Chain *chain = frame->chain;
    AUTO_CLEAR(packets_clear) Packets current = {};
    packets_merge(&current, packets);
    walk->work += CHAIN_WORK;
    bool whole = walk->work < WALK_MOST_WORK && ruleset_load(walk->ruleset, chain);
    for (size_t i = 0; whole && current.count && i < chain->rules.count; i++) {
        if (!rule_misses(frame, &chain->rules.items[i], &current))
            apply_rule(frame, &chain->rules.items[i], &current);
        walk->work += current.count;
        whole = walk->work < WALK_MOST_WORK;
    }
    if (!whole) {
        leave_gap(walk, chain->broken ? "could not read chain" : "gave up on the many ways through",
                  chain->name);
        packets_merge(frame->accepted, &current);
    }
    packets_merge(frame->returned, &current);
}

static void walk_to_policy(Walk *walk, Chain *chain, const Packets *packets, Packets *accepted,
                           Packets *queued) {
    AUTO_CLEAR(packets_clear) Packets returned = {};
    Frame frame = {
        walk, chain, chain->hook, .returned = &returned, .accepted = accepted, .queued = queued};
    walk_chain(&frame, packets);
    if (returned.count && chain->policy.action.kind == ACTION_DROP)
        note_hit(&frame, &chain->policy, &chain->policy.action, &returned);
    else
        packets_merge(accepted, &returned);
}

void walk_base_chain(Walk *walk, Chain *chain, Packets *packets) {
    AUTO_CLEAR(packets_clear) Packets queued = {};
    Packets accepted = {};
    walk_to_policy(walk, chain, packets, &accepted, &queued);
    /* A queue's reader may mark the packet, and then accept it or send it through the chain again.
     */
    FOREACH (packet, &queued)
        packet_forget(packet, FIELD(mark));
    packets_merge(&accepted, &queued);
    if (queued.count)
        walk_to_policy(walk, chain, &queued, &accepted, &accepted);
    packets_move(packets, &accepted);
}

void walk_clear(Walk *walk) {
    free(walk->hits.items);
    free(walk->gap);
}
