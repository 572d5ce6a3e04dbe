#include "prober/diagnose/verdict.h"

#include <ctype.h>

void verdict_set(Verdict *verdict, Cause cause, Confidence confidence, const char *summary, ...) {
    va_list arguments;
    va_start(arguments, summary);
    char *text = text_vformat(summary, arguments);
    va_end(arguments);
    /* service_title opens many summaries; names such as etcd's keep their case. */
    if (text_after(text, "the "))
        text[0] = (char)toupper(text[0]);
    free(verdict->summary);
    verdict->summary = text;
    verdict->cause = cause;
    verdict->status = cause_info(cause)->status;
    verdict->confidence = confidence;
}

Verdict verdict_copy(const Verdict *verdict) {
    Verdict copy = *verdict;
    copy.summary = xstrdup(verdict->summary);
    copy.subject = xstrdup(verdict->subject);
    Lines *lists[] = {&copy.evidence, &copy.ruled_out, &copy.unchecked, &copy.next};
    FOREACH_STATIC (list, lists)
        **list = lines_copy(*list);
    return copy;
}

void verdict_clear(Verdict *verdict) {
    free(verdict->summary);
    free(verdict->subject);
    lines_clear(&verdict->evidence);
    lines_clear(&verdict->ruled_out);
    lines_clear(&verdict->unchecked);
    lines_clear(&verdict->next);
    *verdict = (Verdict){};
}
