/* Which connections a live capture is about. A zeroed Scope is about all of them. */
#pragma once

#include "capture/packet.h"
#include "prober/base/error.h"

typedef struct Scope {
    ARRAY(uint16_t) ports;
    Addresses hosts;
    char *expression; /* null, or the user's own filter */
} Scope;

/* Each of the three narrows it. With none, it is the control plane's ports. */
int scope_parse(Scope *scope, const Lines *ports, const Lines *hosts, const char *expression,
                Error *error);
/* The capture filter. It passes all ICMP, since a filter cannot tell what that is about. */
char *scope_filter(const Scope *scope);
/* "tcp port 2379 or 6443, and host 192.0.2.2" */
char *scope_text(const Scope *scope);
/* Whether an ICMP error or echo reply is known to be of interest. */
bool scope_admits(const Scope *scope, const Packet *icmp);
void scope_clear(Scope *scope);
