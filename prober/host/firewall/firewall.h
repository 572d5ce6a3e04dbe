/* The inspector that asks whether this host itself stopped a connection: by a netfilter rule, a
 * queue, a cgroup BPF program or a security module. It fills Evidence.firewall. */
#pragma once

#include "prober/base/error.h"
#include "prober/inspector.h"

/* `node` may be null. With `trace`, it follows the follow-up connects by nftrace, through a table
 * that vanishes with the process. Without, it changes nothing. */
Inspector *firewall_inspector_new(const Node *node, bool trace);

/* Returns 0 if `trace` can work here, or says why not. */
int firewall_trace_check(Error *error);
