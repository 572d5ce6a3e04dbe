/* --help, and whyconn help. */
#include "tools/cli/help.h"

enum {
    SCREEN_WIDTH = 80,
    SCREEN_LINES = 23, /* and one for the prompt */
    USAGE_WIDTH = 23,
};

char *help_synopsis(const Command *command) {
    return command->operands ? text_format("[OPTION...] %s", command->operands)
                             : xstrdup("[OPTION...]");
}

char *help_option_usage(const Option *option) {
    char *usage = text_format("--%s", option->name);
    if (option->letter)
        text_set(&usage, "-%c, %s", option->letter, usage);
    if (option->argument)
        text_set(&usage, "%s %s", usage, option->argument);
    return usage;
}

/* Continues the last line, or starts one that is indented by `indent`. */
static void add_word(Lines *page, int indent, const char *word) {
    char **last = &page->items[page->count - 1];
    if (strlen(*last) + 1 + strlen(word) <= SCREEN_WIDTH)
        text_set(last, "%s %s", *last, word);
    else
        lines_add(page, "%*s%s", indent, "", word);
}

static void add_row(Lines *page, int width, const char *term, const char *description) {
    lines_add(page, "  %-*s ", width, term);
    AUTO_CLEAR(lines_clear) Lines words = lines_split(description, " ");
    FOREACH (word, &words)
        add_word(page, width + 4, *word);
}

void help_print_overview(void) {
    AUTO_CLEAR(lines_clear) Lines rows = {};
    FOREACH (command, &commands)
        add_row(&rows, (int)strlen("completion"), (*command)->name, (*command)->summary);
    puts("Usage: whyconn [COMMAND] [OPTION...]\n"
         "Probe the paths that a Kubernetes cluster depends on, and say why one fails.\n");
    FOREACH (row, &rows)
        puts(*row);
    puts("\nWithout a command, whyconn sweeps. \"whyconn COMMAND --help\" lists the options.\n"
         "Exit status: 0 no path failed, 1 a path failed, 2 whyconn could not do the job.\n"
         "Examples:\n"
         "  sudo whyconn\n"
         "  whyconn probe https://192.0.2.10:6443/readyz --cacert ca.crt");
}

static void add_description(Lines *page, const Option *option) {
    AUTO_FREE char *usage = help_option_usage(option);
    add_row(page, USAGE_WIDTH, usage, option->help);
}

static void add_names(Lines *page, const Command *command, const Options *options) {
    lines_add(page, "%s", "");
    lines_add(page, "More, which \"whyconn help %s\" describes:", command->name);
    FOREACH (option, options) {
        AUTO_FREE char *name = text_format("--%s", (*option)->name);
        add_word(page, 2, name);
    }
}

/* Describes the first `described` options and those with a letter, and names the others. */
static Lines compose(const Command *command, size_t described) {
    Lines page = {};
    AUTO_FREE char *synopsis = help_synopsis(command);
    lines_add(&page, "Usage: whyconn %s %s", command->name, synopsis);
    lines_add(&page, "%s", command->summary);
    lines_add(&page, "%s", "");

    AUTO_CLEAR(options_clear) Options options = command_options(command), others = {};
    for (size_t i = 0; i < options.count; i++) {
        const Option *option = options.items[i];
        if (option == &help_option && options.count > 1)
            continue;
        if (i < described || option->letter)
            add_description(&page, option);
        else
            ARRAY_PUSH(&others, option);
    }
    if (others.count)
        add_names(&page, command, &others);

    lines_add(&page, "%s", "");
    lines_add(&page, "Examples:");
    AUTO_CLEAR(lines_clear) Lines examples = lines_split(command->examples, "\n");
    FOREACH (example, &examples)
        lines_add(&page, "  %s", *example);
    return page;
}

static void print_within(const Command *command, size_t most_lines) {
    AUTO_CLEAR(options_clear) Options options = command_options(command);
    AUTO_CLEAR(lines_clear) Lines page = {};
    size_t described = options.count;
    do {
        lines_clear(&page);
        page = compose(command, described);
    } while (page.count > most_lines && described-- > 0);
    FOREACH (line, &page)
        puts(*line);
}

void help_print_brief(const Command *command) {
    print_within(command, SCREEN_LINES);
}

static int run(int count, char **operands, Error *error) {
    if (!count)
        help_print_overview();
    for (int i = 0; i < count; i++) {
        const Command *command;
        int result = command_find(operands[i], &command, error);
        if (result < 0)
            return result;
        print_within(command, SIZE_MAX);
    }
    return EXIT_HEALTHY;
}

const Command command_help = {
    .name = "help",
    .operands = "[COMMAND]",
    .summary = "Describe every option of a command",
    .examples = "whyconn help sweep",
    .run = run,
};
