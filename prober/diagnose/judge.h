/* Evidence in, verdict out. Nothing behind this header does I/O or reads a clock. */
#pragma once

#include "prober/diagnose/verdict.h"
#include "prober/node.h"

/* `node` may be null. The caller clears the result. */
Verdict judge(const Path *path, const Evidence *evidence, const Node *node);
