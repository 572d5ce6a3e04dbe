/* The options and the last step of every command that produces a report. */
#pragma once

#include "matrix/report/render.h"
#include "tools/cli/command.h"

extern const Option output_options[];

bool output_format_chosen(void);
bool output_strict(void);
/* What the options and the terminal ask for. */
Style output_style(void);
int output_exit_status(const Report *report);
/* Prints the report and returns the exit status. */
int output_report(const Report *report);
