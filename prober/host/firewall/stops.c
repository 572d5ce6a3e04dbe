#include "prober/host/firewall/stops.h"

#include "prober/host/firewall/describe.h"

void aftermath_clear(Aftermath *aftermath) {
    ruleset_free(aftermath->ruleset);
    free(aftermath->queues.items);
    socket_owners_clear(&aftermath->owners);
}

static const FilterRule *rule_with_handle(Ruleset *ruleset, Chain *chain, uint64_t handle) {
    if (!handle)
        return &chain->policy;
    ruleset_load(ruleset, chain);
    FOREACH (rule, &chain->rules)
        if (rule->handle == handle)
            return rule;
    return nullptr;
}

/* iptables-legacy has no handles, so a rule is known by its position and its words. */
static const FilterRule *rule_like(Ruleset *ruleset, Chain *chain, const Hit *hit,
                                   const char *text) {
    size_t position = (size_t)(hit->rule - hit->chain->rules.items);
    if (!ruleset_load(ruleset, chain) || position >= chain->rules.count)
        return nullptr;
    AUTO_FREE char *now = describe_rule(ruleset, chain, &chain->rules.items[position]);
    return text_equal(now, text) ? &chain->rules.items[position] : nullptr;
}

static void recount(const Walk *walk, const Hit *hit, Aftermath *aftermath, Stop *stop) {
    if (!aftermath->ruleset)
        aftermath->ruleset = ruleset_read(walk->ruleset->family);
    const Table *table = hit->chain->table;
    Chain *chain =
        table_chain(ruleset_table(aftermath->ruleset, table->legacy, table->family, table->name),
                    hit->chain->name);
    if (!chain)
        return;
    const FilterRule *now = table->legacy && hit->rule != &hit->chain->policy
                                ? rule_like(aftermath->ruleset, chain, hit, stop->text)
                                : rule_with_handle(aftermath->ruleset, chain, hit->rule->handle);
    /* A counter that went down was reset. */
    stop->counted = now && now->counted && now->packets >= hit->rule->packets;
    stop->hits = stop->counted ? now->packets - hit->rule->packets : 0;
}

static Process find_reader(Aftermath *aftermath, uint32_t port) {
    if (!aftermath->owners_read)
        socket_owners_read(&aftermath->owners, nullptr);
    aftermath->owners_read = true;
    const Process *owner = socket_owner(&aftermath->owners, queue_reader_inode(port));
    return owner ? *owner : (Process){};
}

static QueueFacts watch_queue(const Walk *walk, const Hit *hit, usec_t since,
                              Aftermath *aftermath) {
    if (!aftermath->queues_tried)
        aftermath->queues_read = queues_read(&aftermath->queues) == 0;
    aftermath->queues_tried = true;
    Queue before, after;
    QueueFacts queue = {.number = hit->action->queue,
                        .read = queues_sum(walk->queues, hit->action, &before)};
    if (!queue.read)
        return queue;
    if (hit->leg != LEG_DATA)
        queue.reader = find_reader(aftermath, before.reader);
    queue.watched = queues_sum(&aftermath->queues, hit->action, &after) && since &&
                    after.reader == before.reader;
    if (queue.watched) {
        queue.entered = after.entered - before.entered;
        queue.overflow = after.overflow - before.overflow;
        queue.waiting = after.waiting;
    }
    return queue;
}

Stop stop_from_hit(const Walk *walk, const Hit *hit, usec_t since, Aftermath *aftermath) {
    Stop stop = {.leg = hit->leg,
                 .hook = hit->hook,
                 .action = hit->action->kind,
                 .place = describe_place(walk->ruleset, hit->chain, hit->rule),
                 .text = describe_rule(walk->ruleset, hit->chain, hit->rule),
                 .command = describe_command(walk->ruleset, hit->chain),
                 .comment = xstrdup(hit->comment),
                 .map = xstrdup(hit->map),
                 .agent = hit->agent,
                 .destination = hit->destination,
                 .legacy = hit->chain->table->legacy,
                 .traced = hit->traced};
    if (hit->rule->counted && hit->chain->read_at <= since)
        recount(walk, hit, aftermath, &stop);
    if (stop.action == ACTION_QUEUE) {
        stop.queue = watch_queue(walk, hit, since, aftermath);
        if (!stop.agent)
            stop.agent = agent_by_process(stop.queue.reader.name);
    }
    return stop;
}

void walk_add_traced(Walk *walk, const TracedDrop *drop) {
    static const Action dropped = {ACTION_DROP};
    Chain *chain =
        table_chain(ruleset_table(walk->ruleset, false, drop->family, drop->table), drop->chain);
    const FilterRule *rule = chain ? rule_with_handle(walk->ruleset, chain, drop->handle) : nullptr;
    if (!rule) {
        text_set(&walk->gap, "the rule that nftrace saw in chain %s has changed", drop->chain);
        return;
    }
    bool rejects = rule->action.kind == ACTION_REJECT || rule->action.kind == ACTION_RESET;
    Hit hit = {.chain = chain,
               .rule = rule,
               .action = rejects ? &rule->action : &dropped,
               .agent = rule_owner(chain, rule),
               .comment = rule->comment,
               .leg = drop->reply    ? LEG_REPLY
                      : drop->looped ? LEG_SYN_IN
                                     : LEG_SYN_OUT,
               .hook = chain->hook};
    walk_add_hit(walk, &hit)->traced = true;
}
