/* A digest of logs as a report. */
#pragma once

#include "matrix/logs/digest.h"
#include "matrix/report/report.h"

/* The report comes with its findings, and the caller clears it. */
Report digest_report(const Digest *digest);
