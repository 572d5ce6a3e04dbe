#include "matrix/overview/poll.h"

#include "matrix/report/load.h"

/* An agent's report has tens of kilobytes, and a page of pods a few megabytes. */
constexpr size_t REPORT_LIMIT = 4 << 20;
constexpr size_t LIST_LIMIT = 64 << 20;

typedef struct Question {
    Poll *poll;
    Reporter *agent;
} Question;

typedef struct Answer {
    Buffer *body;
    Error *error;
    int result;
    bool came;
} Answer;

Poll poll_open(Overview *overview, const GatherOptions *options) {
    struct event_base *base = must(event_base_new());
    return (Poll){
        .overview = overview, .options = options, .base = base, .fetcher = fetcher_new(base)};
}

void poll_close(Poll *poll) {
    fetcher_free(poll->fetcher);
    event_base_free(poll->base);
}

static void start(Poll *poll, const Url *url, size_t limit, FetchDone *done, void *user) {
    Request request = poll->request;
    request.url = url;
    request.limit = limit;
    request.deadline = clock_monotonic() + poll->options->timeout;
    fetch_start(poll->fetcher, &request, done, user);
}

/* The apiserver explains its refusals, and its failures as a proxy, in a Status object. */
static int check(const Reply *reply, Error *error) {
    if (reply->problem)
        return fail(error, ENOTCONN, "%s", reply->problem);
    if (reply->status == 200)
        return 0;
    AUTO(json_decref) json_t *status = reply_json(reply);
    const char *message = json_text(status, "message");
    if (!message && reply->status == 401)
        message = "the token was refused";
    if (!message && reply->status == 503)
        message = "it has no report yet";
    return fail(error, reply->status == 401 || reply->status == 403 ? EACCES : EIO,
                "HTTP %d%s%.400s", reply->status, message ? ": " : "", message ? message : "");
}

static void on_answer(const Reply *reply, void *user) {
    Answer *answer = user;
    answer->came = true;
    answer->result = check(reply, answer->error);
    if (answer->result == 0)
        buffer_add(answer->body, reply->body.data, reply->body.size);
}

int poll_get(Poll *poll, const Url *url, Buffer *body, Error *error) {
    Answer answer = {.body = body, .error = error};
    start(poll, url, LIST_LIMIT, on_answer, &answer);
    while (!answer.came)
        event_base_loop(poll->base, EVLOOP_ONCE);
    return answer.result;
}

static void fill(char **text, const json_t *entry, const char *name) {
    if (!*text)
        *text = xstrdup(json_text(entry, name));
}

int poll_roster(Poll *poll, const Url *url, bool pod, Error *error) {
    AUTO_CLEAR(buffer_clear) Buffer body = {};
    int result = poll_get(poll, url, &body, error);
    if (result < 0)
        return result;
    AUTO(json_decref) json_t *roster = json_loadb(body.data, body.size, 0, nullptr);
    const json_t *entries = json_object_get(roster, "nodes");
    if (!json_is_array(entries) || json_array_size(entries) > MOST_REPORTERS / 2)
        return fail(error, EINVAL, "the answer is no roster of up to %d nodes", MOST_REPORTERS / 2);

    AUTO_CLEAR(map_clear) Map known = {};
    FOREACH (agent, &poll->overview->reporters)
        if ((*agent)->pod == pod)
            *map_text_slot(&known, (*agent)->node) = *agent;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const char *name = json_text(entry, "name"), *address = json_text(entry, "address");
        if (!name || !address)
            continue;
        void **slot = map_text_slot(&known, name);
        Reporter *agent = *slot = *slot ? *slot : overview_add(poll->overview, name, address);
        agent->pod = pod;
        agent->asked = true;
        fill(&agent->address, entry, "address");
        fill(&agent->zone, entry, "zone");
        fill(&agent->state, entry, "state");
    }
    return 0;
}

static int take_report(Reporter *agent, const Reply *reply, Error *error) {
    AUTO_CLEAR(report_clear) Report report = {};
    int result = check(reply, error);
    if (result == 0)
        result = report_load(reply->body.data, reply->body.size, "its answer", &report, error);
    /* A roster that outlived an outage may name an address that has since changed hands. */
    if (result == 0 && !text_equal(report.node, agent->node))
        result = fail(error, EINVAL, "the agent of %s answers in its place", report.node);
    if (result == 0)
        reporter_take(agent, &report);
    return result;
}

static void on_report(const Reply *reply, void *user) {
    AUTO_FREE Question *question = user;
    Error error;
    if (take_report(question->agent, reply, &error) < 0)
        question->agent->problem = xstrdup(error.message);
    question->poll->running--;
}

static void ask(Poll *poll, Reporter *agent) {
    if (agent->problem || agent->report.node)
        return;
    AUTO_CLEAR(url_clear) Url url = poll->locate(poll, agent, "/report");
    if (!url.host) {
        agent->problem = text_format("its address is no host and port: %s", agent->origin);
        return;
    }
    Question *question = NEW(Question);
    *question = (Question){poll, agent};
    poll->running++;
    start(poll, &url, REPORT_LIMIT, on_report, question);
}

void poll_reports(Poll *poll) {
    size_t all = poll->overview->reporters.count;
    for (;;) {
        while (poll->next < all && poll->running < poll->at_once)
            ask(poll, poll->overview->reporters.items[poll->next++]);
        if (poll->options->progress)
            poll->options->progress(poll->next - poll->running, all);
        if (!poll->running)
            return;
        event_base_loop(poll->base, EVLOOP_ONCE);
    }
}
