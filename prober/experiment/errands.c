#include "prober/experiment/errands.h"

static void on_news(void *user, DialNews news) {
    Errand *errand = user;
    if (news != DIAL_ENDED)
        return;
    errand->dial = nullptr;
    errand->set->running--;
    errand->set->ended(errand->set->owner, errand);
}

Errand *errands_start(Errands *errands, const DialOrder *order, unsigned purpose) {
    Errand *errand = NEW(Errand);
    *errand = (Errand){.set = errands, .purpose = purpose, .mss = order->mss, .ttl = order->ttl};
    ARRAY_PUSH(&errands->all, errand);
    errands->running++;
    errand->dial = dial_start(errands->dialer, order, &errand->attempt, on_news, errand);
    return errand;
}

void errands_stop(Errands *errands, Ending ending) {
    FOREACH (errand, &errands->all)
        if ((*errand)->dial)
            dial_stop(TAKE((*errand)->dial), ending);
    errands->running = 0;
}

void errands_clear(Errands *errands) {
    errands_stop(errands, ENDING_UNFINISHED);
    FOREACH (errand, &errands->all) {
        attempt_clear(&(*errand)->attempt);
        free(*errand);
    }
    ARRAY_CLEAR(&errands->all);
}
