#include "matrix/watch/inquest.h"

enum {
    /* A failure that keeps changing its form gets experiments ever less often: at last, once in
     * 2 to this power rounds. */
    MOST_DOUBLINGS = 6,
};

bool inquest_admits(Inquest *inquest, uint64_t round, Stage stage) {
    /* A fault that began in mid-connection shows its real form only in the next round. */
    bool settled = inquest->settled && stage >= inquest->form.stage;
    if (inquest->pending || settled || inquest->slow || round < inquest->earliest)
        return inquest->pending == round;
    inquest->pending = round;
    return true;
}

/* The others are found afresh in every round. */
static bool rests_on_experiments(Cause cause) {
    switch (cause) {
    case CAUSE_KUBELET_DOWN:
    case CAUSE_WRONG_BIND_ADDRESS:
    case CAUSE_STALE_ADDRESS:
    case CAUSE_STUCK_CONNECTION:
    case CAUSE_PORTS_EXHAUSTED:
        return false;
    default:
        return cause_info(cause)->group == GROUP_HOST || cause_info(cause)->group == GROUP_PACKETS;
    }
}

static void hold(Inquest *inquest, const Sample *sample, const Row *row) {
    row_clear(&inquest->held);
    inquest->held = row_copy(row);
    inquest->form = sample->form;
    inquest->round = sample->round;
    inquest->wall = sample->wall;
    inquest->plain = CAUSE_NONE;
    /* Experiments that straddle an outage's start or end see some connections pass. */
    inquest->settled = row->verdict.cause != CAUSE_INTERMITTENT;
    inquest->earliest = sample->round + (1U << inquest->repeats);
    inquest->repeats += inquest->repeats < MOST_DOUBLINGS;
}

/* Whether the held verdict is about the failure that this round saw. */
static bool still_holds(Inquest *inquest, const Sample *sample, Cause plain) {
    Cause held = inquest->held.verdict.cause;
    bool same_stage = held && sample->form.stage == inquest->form.stage;
    bool same_form = same_stage && sample->form.ending == inquest->form.ending;
    if (same_form && !inquest->plain)
        inquest->plain = plain;
    inquest->settled = inquest->settled && same_form && plain == inquest->plain;

    /* ICMP errors are rate-limited, so only new experiments can tell that they have ceased. */
    if (same_stage && inquest->form.ending == ENDING_ICMP && sample->form.ending == ENDING_TIMEOUT)
        return true;
    if (!same_form || (held == CAUSE_HOST_SILENT && plain == CAUSE_PORT_FILTERED))
        return false;
    if (rests_on_experiments(held))
        return true;
    inquest->settled = inquest->settled && plain == held;
    /* What a server answers is best quoted fresh. */
    return plain == held && sample->form.ending != ENDING_DONE;
}

static void stand_in(const Inquest *inquest, Row *row) {
    Status status = row->verdict.status;
    verdict_clear(&row->verdict);
    row->verdict = verdict_copy(&inquest->held.verdict);
    row->verdict.status = status;
    lines_add(&row->verdict.evidence, "this was seen at %s, and it has failed in that way since",
              time_text(inquest->wall).text);
    lines_clear(&row->ladder);
    row->ladder = lines_copy(&inquest->held.ladder);
}

void inquest_weigh(Inquest *inquest, const Sample *sample, Row *row) {
    inquest->slow = !sample->failed && sample->asked;
    if (!sample->failed)
        return;
    if (sample->investigated)
        hold(inquest, sample, row);
    else if (still_holds(inquest, sample, row->verdict.cause))
        stand_in(inquest, row);
}

void inquest_round_over(Inquest *inquest, uint64_t round) {
    if (inquest->pending <= round)
        inquest->pending = 0;
}

void inquest_doubt_host(Inquest *inquest) {
    Cause held = inquest->held.verdict.cause;
    if (held == CAUSE_PORT_FILTERED || held == CAUSE_HOST_SILENT || held == CAUSE_UNKNOWN)
        inquest->settled = false;
}

void inquest_close(Inquest *inquest) {
    row_clear(&inquest->held);
    *inquest = (Inquest){.pending = inquest->pending, .slow = inquest->slow};
}
