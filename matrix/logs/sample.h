/* A log message made fit for a report: readable, short and without secrets. */
#pragma once

#include "prober/base/text.h"

/* `phrase` is the offset of the words that must survive the shortening. */
char *sample_text(const char *message, size_t phrase);
/* The innermost error of a fatal message, which is what must be mended. */
char *sample_reason(const char *message);
