/* Paths that go through a proxy. */
#include "prober/diagnose/rules.h"

bool rule_tunnel(const Case *c, Verdict *verdict) {
    const Attempt *attempt = c->attempt;
    AUTO_FREE char *target = nullptr;
    bool forwarded = proxy_used(&c->path->proxy) && c->path->url.scheme == SCHEME_HTTP &&
                     scheme_is_http(c->path->proxy.url.scheme);
    int status = forwarded ? attempt->http.status : 0;
    if ((attempt->stage != STAGE_PROXY || !attempt_failed(attempt)) && status != 403 &&
        status != 407 && status < 500)
        return false;

    target = c->path->url.host ? url_endpoint(&c->path->url) : xstrdup("the target");
    if (status && status != 407) {
        verdict_set(verdict, CAUSE_UNKNOWN, LIKELY, "%s, or the proxy %s before it, answers %d",
                    target, c->peer.text, status);
        lines_add(&verdict->evidence, "over plain HTTP, a proxy's refusal looks like the server's");
    } else if (status || attempt->ending == ENDING_DENIED) {
        verdict_set(verdict, CAUSE_PROXY_DENIED, PROVEN, "The proxy %s does not connect to %s",
                    c->peer.text, target);
        lines_add(&verdict->evidence, "it answered: %s",
                  status ? "407 Proxy Authentication Required" : attempt->detail);
        verdict->subject = text_format("%s %s", c->peer.text, target);
    } else if (attempt->ending == ENDING_GARBLED || attempt->ending == ENDING_ALERT) {
        verdict_set(verdict, CAUSE_PROXY_UNREACHABLE, PROVEN, "%s is not usable as a proxy",
                    c->peer.text);
        lines_add(&verdict->evidence, "%s", attempt->detail ? attempt->detail : "it sent an alert");
    } else {
        verdict_set(verdict, CAUSE_PROXY_DENIED, LIKELY, "The proxy %s opens no tunnel to %s",
                    c->peer.text, target);
        lines_add(&verdict->evidence, "it accepted the connection, then %s after %s",
                  attempt->ending == ENDING_TIMEOUT ? "was still silent" : "closed it",
                  duration_text(attempt->times[STAGE_PROXY]).text);
    }
    return true;
}

static bool lies_with_this_host(Cause cause) {
    return cause == CAUSE_LOCAL_FIREWALL || cause == CAUSE_AGENT_BLOCKED ||
           cause == CAUSE_CONNTRACK_FULL || cause == CAUSE_PORTS_EXHAUSTED;
}

static void suggest_bypass(const Path *path, Verdict *verdict) {
    const Proxy *proxy = &path->proxy;
    if (!proxy->bypass_name) {
        lines_add(&verdict->next, "if no proxy is wanted, remove %s", proxy->source);
        return;
    }
    AUTO_FREE char *value = text_format("%s%s%s", proxy->bypass_value ? proxy->bypass_value : "",
                                        proxy->bypass_value ? "," : "", path->url.host);
    AUTO_FREE char *quoted = text_shell_quote(value);
    lines_add(&verdict->evidence, "%s has no entry that Go matches with %s", proxy->bypass_name,
              path->url.host);
    lines_add(&verdict->next, "if %s needs no proxy, set %s=%s%s%s", path->url.host,
              proxy->bypass_name, quoted, path->component ? " and restart " : "",
              path->component ? path->component : "");
}

void remark_proxy(const Case *c, Verdict *verdict) {
    const Proxy *proxy = &c->path->proxy;
    if (!proxy_used(proxy))
        return;
    AUTO_FREE char *endpoint = url_endpoint(&proxy->url);
    if (verdict->status == STATUS_FAILED && verdict->stage <= STAGE_TCP &&
        !lies_with_this_host(verdict->cause)) {
        lines_add(&verdict->evidence, "%s", verdict->summary);
        verdict_set(verdict, CAUSE_PROXY_UNREACHABLE, PROVEN, "The proxy %s cannot be reached",
                    endpoint);
        text_set(&verdict->subject, "%s", endpoint);
        lines_clear(&verdict->next);
    }
    lines_add(&verdict->evidence, "%s sends this connection through %s", proxy->source, endpoint);
    if (verdict->status != STATUS_FAILED)
        return;
    suggest_bypass(c->path, verdict);
    if (verdict->stage <= STAGE_PROXY)
        lines_add(&verdict->next, "otherwise check the proxy %s and its rules", endpoint);
}
