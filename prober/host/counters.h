/* The kernel's protocol counters for this network namespace, by the names that nstat prints:
 * "TcpOutSegs", "TcpExtTCPRetransFail", "Ip6OutDiscards". They need no privilege. */
#pragma once

#include <stdint.h>

/* Reads one small file, so it can enclose a connect(). Returns 0, or a negative errno:
 * -ENOENT if this kernel lacks the counter. */
int counter_read(const char *name, uint64_t *value);

/* The same from the text of /proc/net/snmp, netstat or snmp6. */
int counter_parse(const char *text, const char *name, uint64_t *value);

/* The number in a file under /proc/sys/net, such as "ipv4/ip_nonlocal_bind"; 0 if there is none. */
uint64_t setting_read(const char *name);
