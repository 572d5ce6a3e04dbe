/* Whether a server's certificate would satisfy a Go client. */
#pragma once

#include "prober/credential.h"
#include "prober/evidence.h"

/* Fills the facts about the server's certificate. `offered` is all that the server sent. Without a
 * `credential`, or one with no CA, the system's roots count. */
void trust_examine(X509 *leaf, STACK_OF(X509) * offered, const Credential *credential,
                   const char *name, usec_t wall, TlsFacts *tls);

/* The file that holds the system's roots, or null. */
const char *trust_system_bundle(void);
