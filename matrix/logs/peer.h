/* The other end of a connection, as a log line names it. Pasted logs are often redacted, so this
 * is text, which need not be an address. */
#pragma once

#include "matrix/logs/span.h"
#include "prober/path.h"

enum {
    PEER_LIMIT = 300
};

/* Each takes the text that follows Go's wording, and gives an empty span if it names no peer. */

/* "192.0.2.1:443: connect: ...", or the right side of "192.0.2.2:50000->192.0.2.1:443: ..." */
Span peer_of_socket(const char *text);
/* "user:password@name:443/path" gives "name:443". */
Span peer_of_url(const char *text);
/* "192.0.2.1:443", or a URL, that ends at a space or a quotation mark. */
Span peer_of_word(const char *text);

/* Without the port and any brackets. */
Span peer_host(Span peer);
/* Empty if there is none. */
Span peer_port(Span peer);
/* Loopback, or a Unix socket. */
bool peer_is_local(const char *peer);
/* A guess from the port. */
Service peer_service(const char *peer);
/* Fails for what cannot be dialled: a socket's path, a missing port, or a placeholder such as
 * x.x.x.x or MASTER_IP. */
int peer_url(const char *peer, Scheme scheme, Url *url);
