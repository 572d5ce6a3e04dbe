/* The facts of an X.509 certificate, for probes and captures alike. */
#pragma once

#include "prober/evidence.h"

#include <openssl/x509.h>

/* The caller releases the result with certificate_free. */
Certificate *certificate_describe(const X509 *x509);
