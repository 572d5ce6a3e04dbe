/* From a node, with no apiserver: one agent gives the roster, and each agent its report. */
#include "matrix/overview/local.h"
#include "matrix/overview/poll.h"
#include "matrix/report/load.h"
#include "prober/base/file.h"

#define AGENT_NAME "whyconn-agent"
#define AGENT_PORT "9753"

enum {
    /* Each takes a descriptor, and 1,024 is a common limit. */
    AT_ONCE = 256,
};

static int read_secret(const char *root, const char *folder, const char *name, Buffer *content,
                       Error *error) {
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    int result = file_read_under(root, path, FILE_LIMIT, content, error);
    if (result < 0 && root)
        return fail(error, -result,
                    "cannot read the running agent's secrets: %s\n"
                    "run as root, or name a copy with --secrets DIR",
                    error->message);
    return result;
}

static int load_secrets(const char *root, const char *folder, Credential *credential,
                        Error *error) {
    AUTO_CLEAR(buffer_clear) Buffer token = {}, ca = {};
    AUTO_FREE char *token_name = text_format("%s/token", folder);
    AUTO_FREE char *ca_name = text_format("%s/ca.crt", folder);
    int result = read_secret(root, folder, "token", &token, error);
    if (result == 0)
        result = read_secret(root, folder, "ca.crt", &ca, error);
    if (result == 0)
        result = credential_set_ca(credential, &ca, ca_name, error);
    if (result == 0)
        result = credential_set_token(credential, text_trim(file_text(&token)), token_name, error);
    return result;
}

/* HOST, HOST:PORT, a bare IPv6 address or [ADDRESS]:PORT. Empty if it is none of them. */
static Url url_of(const char *agent, const char *path) {
    Address literal;
    const char *colon = strrchr(agent, ':');
    AUTO_FREE char *text = nullptr;
    if (colon && address_parse(agent, 0, &literal) == 0)
        text = text_format("https://[%s]:" AGENT_PORT "%s", agent, path);
    else
        text = text_format("https://%s%s%s", agent,
                           colon && !strchr(colon, ']') ? "" : ":" AGENT_PORT, path);
    Url url = {};
    if (!strpbrk(agent, "/?#@"))
        url_parse(text, SCHEME_HTTPS, &url, nullptr);
    return url;
}

static Url locate(const Poll *poll, const Reporter *agent, const char *path) {
    return url_of(agent->address, path);
}

/* The agent's own report says which network its roster is of, and gives its node even when the
 * roster does not. */
static int enrol(Poll *poll, const char *agent, bool pod, Error *error) {
    AUTO_CLEAR(url_clear) Url roster = url_of(agent, "/roster"), own = url_of(agent, "/report");
    if (!roster.host)
        return fail(error, EINVAL, "--agent: \"%s\" is not HOST or HOST:PORT", agent);
    AUTO_CLEAR(buffer_clear) Buffer body = {};
    AUTO_CLEAR(report_clear) Report report = {};
    AUTO_FREE char *endpoint = url_endpoint(&roster);
    int result = poll_get(poll, &own, &body, error);
    if (result == 0 && report_load(body.data, body.size, endpoint, &report, nullptr) == 0) {
        Reporter *reporter = overview_add(poll->overview, report.node, endpoint);
        reporter->asked = true;
        reporter_take(reporter, &report);
        pod = reporter->pod;
    }
    if (result != -ENOTCONN)
        result = poll_roster(poll, &roster, pod, error);
    if (result < 0)
        return fail(error, -result, "cannot get the roster from the agent at %s: %s", endpoint,
                    error->message);
    return 0;
}

/* One roster is enough to go on with. */
static int enrol_all(Poll *poll, const Lines *agents, const char *pod_agent, Error *error) {
    Lines *notices = &poll->overview->report.notices;
    int result = 0;
    bool any = false;
    FOREACH (agent, agents) {
        result = enrol(poll, *agent, text_equal(*agent, pod_agent), error);
        if (result == -EINVAL)
            return result;
        if (result < 0)
            lines_add(notices, "%s", error->message);
        any = any || result == 0;
    }
    return any ? 0
               : fail(error, -result, "%s\nany other node's will do: --agent HOST",
                      notices->items[0]);
}

int overview_ask_agents(Overview *overview, const GatherOptions *options, Error *error) {
    AUTO_CLEAR(local_agents_clear) LocalAgents local = local_agents_find();
    if (!options->secrets && !local.secrets)
        return fail(error, ENOENT,
                    "no agent runs here to take the token from; name a folder that has the "
                    "agents' token and ca.crt with --secrets DIR");
    AUTO(credential_unref) Credential *credential = credential_new();
    int result = options->secrets ? load_secrets(nullptr, options->secrets, credential, error)
                                  : load_secrets(local.root, local.secrets, credential, error);
    if (result < 0)
        return result;

    AUTO_CLEAR(lines_clear) Lines agents = {};
    lines_merge(&agents, &options->agents);
    if (!agents.count && (local.host || !local.pod))
        lines_add(&agents, "%s", local.host ? local.host : "127.0.0.1");
    if (!options->agents.count && local.pod)
        lines_add(&agents, "%s", local.pod);

    AUTO_CLEAR(poll_close) Poll poll = poll_open(overview, options);
    poll.request = (Request){.server_name = AGENT_NAME, .credential = credential, .http1 = true};
    poll.locate = locate;
    poll.at_once = AT_ONCE;
    if ((result = enrol_all(&poll, &agents, local.pod, error)) == 0)
        poll_reports(&poll);
    return result;
}
