/* The agents' shared Secret: the token, their certificate and its CA. It owns what it points to. */
#pragma once

#include "prober/credential.h"

#define AGENT_NAME "whyconn-agent" /* in every agent's certificate */

typedef struct Secrets {
    Credential *own;   /* what the server presents, and the token that it asks for */
    Credential *peers; /* for probing: the CA alone */
    SSL_CTX *context;  /* the server's */
    Buffer seen;       /* the files' bytes, to tell a change */
} Secrets;

/* Fills or renews `secrets`, which may be zeroed. Returns 1 if they changed, 0 if not, or a
 * negative errno; the old ones then stay. */
int secrets_read(const char *directory, Secrets *secrets, Error *error);
void secrets_clear(Secrets *secrets);

/* Takes the same time however much of the token is right. `token` may be null. */
bool secrets_admit(const Secrets *secrets, const char *token);
