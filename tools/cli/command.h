/* Commands and their options, as tables. Parsing, help, the man page and the shells'
 * completions are driven by them. */
#pragma once

#include "prober/base/clock.h"
#include "prober/base/error.h"
#include "prober/base/text.h"

enum {
    EXIT_HEALTHY = 0,
    EXIT_PATH_FAILED = 1,
    EXIT_TROUBLE = 2,
};

/* The comment gives the type of the variable that takes the value. */
typedef enum OptionType {
    OPTION_FLAG,     /* bool */
    OPTION_TEXT,     /* const char * */
    OPTION_LIST,     /* Lines; the option may be repeated, and takes comma-separated values */
    OPTION_NUMBER,   /* unsigned, from 1 to `most` */
    OPTION_DURATION, /* usec_t, above 0 */
    OPTION_CHOICE,   /* unsigned: the place of the value in `argument`, which is "a|b|c" */
} OptionType;

typedef struct Option {
    const char *name;
    OptionType type;
    void *value;
    const char *argument; /* "FILE"; null for a flag */
    const char *help;     /* one short line */
    char letter;
    unsigned most;
} Option;

typedef struct Command {
    const char *name;
    const char *operands; /* "TARGET..."; null if it takes none */
    const char *summary;
    const Option *options[5]; /* tables, each ended by an empty option */
    const char *examples;     /* one a line */
    /* Returns the exit status, or a negative errno with the error worded. */
    int (*run)(int count, char **operands, Error *error);
} Command;

typedef struct Commands {
    const Command *const *items;
    size_t count;
} Commands;

typedef ARRAY(const Option *) Options;

extern const Commands commands;
extern const Option help_option;

Lines command_names(void);
int command_find(const char *name, const Command **found, Error *error);
/* Those of all its tables, and then help_option. */
Options command_options(const Command *command);
void options_clear(Options *options);

/* The first option of the table that the command line has set, or null. */
const Option *option_given(const Option *table);

/* Parses the arguments after argv[0] and runs the command, or prints its help. */
int command_run(const Command *command, int argc, char **argv, Error *error);

extern const Command command_sweep, command_probe, command_capture, command_analyze,
    command_explain, command_agent, command_matrix, command_help, command_completion,
    command_manual;
