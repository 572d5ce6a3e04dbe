/* Which proxy a Go program would use for a URL. libcurl's rules differ, so it is always told. */
#pragma once

#include "prober/base/text.h"
#include "prober/url.h"

/* Owns its strings. */
typedef struct Proxy {
    Url url;            /* empty for a direct connection */
    char *source;       /* "HTTPS_PROXY in the kubelet's environment" */
    char *bypass_name;  /* the variable that could exempt the target; null for a proxy-url */
    char *bypass_value; /* its present value, or null */
} Proxy;

/* `environment` holds NAME=value lines, of which the last for a name wins; `whose` describes it
 * ("the kubelet's environment"). A tcp:// or tls:// target counts as HTTPS. Oddities that the user
 * should know of, such as a variable that Go ignores, are added to `remarks`. */
Proxy proxy_select(const Url *target, const Lines *environment, const char *whose, Lines *remarks);
/* A kubeconfig's proxy-url, which no exemption overrides. */
int proxy_configure(const char *url, const char *source, Proxy *proxy, Error *error);
Proxy proxy_copy(const Proxy *proxy);
void proxy_clear(Proxy *proxy);

static inline bool proxy_used(const Proxy *proxy) {
    return proxy->url.host;
}

/* This process's environment, in the form that proxy_select takes. */
Lines environment_own(void);
/* Null if the variable is unset or empty. */
const char *environment_get(const Lines *environment, const char *name);
