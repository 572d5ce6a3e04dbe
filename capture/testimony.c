#include "capture/testimony.h"

#include "capture/outcome.h"

/* An answer that came later than this before whyconn stopped waiting may just have been unread. */
constexpr usec_t LAST_MOMENT = 100 * MILLISECOND;

static const Connection *seen(const Ledger *ledger, const Attempt *attempt) {
    const Connection *connection = ledger_find(ledger, attempt);
    return connection && connection->flow && ledger_is_sure_of(ledger, connection) ? connection
                                                                                   : nullptr;
}

/* A socket that got a SYN-ACK says so with an ACK or a RST. */
static bool answer_was_discarded(const Flow *flow, const Attempt *attempt) {
    return flow->accepted && !flow->established && !flow->ends[END_CLIENT].sent_reset &&
           flow->accepted + LAST_MOMENT < attempt->wall + attempt->times[STAGE_TCP];
}

static void name_link(uint32_t index, char name[IF_NAMESIZE]) {
    if (!*name && !if_indextoname(index, name))
        snprintf(name, IF_NAMESIZE, "link %u", index);
}

static void note_silence(const Connection *connection, const Attempt *retry, WireFacts *wire) {
    if (connection->syn_left) {
        wire->syns_left++;
        name_link(connection->link, wire->link);
    }
    if (answer_was_discarded(connection->flow, retry)) {
        wire->replies_unseen++;
        name_link(connection->reply_link, wire->reply_link);
    }
}

/* Routes of several lengths may lead to one host, so the RST from furthest away counts. */
static void note_refusal(const Connection *connection, WireFacts *wire) {
    uint8_t ttl = connection->flow->ends[END_SERVER].reset_ttl;
    wire->refused_here |= connection->reply_is_local && !connection->syn_left;
    if (ttl && (!wire->reset_ttl || ttl_hops(ttl) > ttl_hops(wire->reset_ttl)))
        wire->reset_ttl = ttl;
}

static void note_retries(const Ledger *ledger, const Evidence *evidence, WireFacts *wire) {
    FOREACH (retry, &evidence->retries) {
        const Connection *connection = seen(ledger, retry);
        wire->connects += retry->ending == ENDING_TIMEOUT && ledger_find(ledger, retry);
        if (!connection)
            continue;
        if (connection->inferred && !address_equal(&connection->wire_peer, &connection->peer))
            wire->translated = connection->wire_peer;
        if (retry->ending == ENDING_TIMEOUT)
            note_silence(connection, retry, wire);
        else if (retry->ending == ENDING_RESET)
            note_refusal(connection, wire);
        if (retry->ending == ENDING_RESET && !connection->inferred)
            wire->voice = voices_recall(&ledger->voices, &retry->local, &retry->peer, 0, 0);
    }
}

/* RSTs on connections that stood. One that is genuine outweighs any that look forged. */
static void note_resets(const Ledger *ledger, const Address *peer, WireFacts *wire) {
    for (const Connection *each = ledger_to(ledger, peer); each; each = each->sibling) {
        const Flow *flow = each->flow;
        if (!flow || !flow->ends[END_SERVER].sent_syn || !flow->closed_by_reset ||
            flow->closer != END_SERVER || !ledger_is_sure_of(ledger, each))
            continue;
        wire->culprit = END_SERVER;
        wire->reset_ttl = flow->ends[END_SERVER].reset_ttl;
        if (!(wire->genuine_ttl = party_genuine_ttl(&flow->ends[END_SERVER])))
            return;
    }
}

void testimony_facts(const Ledger *ledger, const Evidence *evidence, WireFacts *wire) {
    note_retries(ledger, evidence, wire);
    if (!wire->reset_ttl)
        note_resets(ledger, &evidence->peer, wire);
}

static const Attempt *first_seen(const Ledger *ledger, const Attempts *attempts, bool failed) {
    FOREACH (attempt, attempts)
        if (attempt_failed(attempt) == failed && seen(ledger, attempt))
            return attempt;
    return nullptr;
}

const Attempt *testimony_exhibit(const Ledger *ledger, const Evidence *evidence) {
    const Attempt *exhibit = first_seen(ledger, &evidence->attempts, true);
    exhibit = exhibit ? exhibit : first_seen(ledger, &evidence->retries, true);
    return exhibit ? exhibit : first_seen(ledger, &evidence->attempts, false);
}
