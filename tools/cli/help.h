/* The help that the command tables give. */
#pragma once

#include "tools/cli/command.h"

/* "[OPTION...] TARGET...". The caller frees it. */
char *help_synopsis(const Command *command);
/* "-o, --output table|json". The caller frees it. */
char *help_option_usage(const Option *option);

void help_print_overview(void);
/* Fits a terminal of 24 lines, if need be by only naming the later options. */
void help_print_brief(const Command *command);
