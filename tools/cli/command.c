#include "tools/cli/command.h"

#include <getopt.h>

/* getopt's value for a long option: this plus its place in the list. */
enum {
    FIRST_LONG = 256
};

typedef ARRAY(const Option *) Options;

static bool wants_help;
static const Option help_option = {"help", OPTION_FLAG, &wants_help, NULL, "show this help", 'h'};

static Options options_of(const Command *command) {
    Options options = {0};
    FOREACH_STATIC (table, command->options)
        for (const Option *option = *table; option && option->name; option++)
            ARRAY_PUSH(&options, option);
    ARRAY_PUSH(&options, &help_option);
    return options;
}

static void options_clear(Options *options) {
    ARRAY_CLEAR(options);
}

static void print_help(const Command *command, const Options *options) {
    printf("Usage: whyconn %s [OPTION...]%s%s\n%s\n\n", command->name, command->operands ? " " : "",
           command->operands ? command->operands : "", command->summary);
    FOREACH (each, options) {
        const Option *option = *each;
        AUTO_FREE char *usage =
            text_format("--%s %s", option->name, option->argument ? option->argument : "");
        if (option->letter)
            text_set(&usage, "-%c, %s", option->letter, usage);
        printf("  %-24s %s\n", usage, option->help);
    }
    puts("\nExamples:");
    AUTO_CLEAR(lines_clear) Lines examples = lines_split(command->examples, "\n");
    FOREACH (example, &examples)
        printf("  %s\n", *example);
}

static int store_choice(const Option *option, const char *text, Error *error) {
    AUTO_CLEAR(lines_clear) Lines choices = lines_split(option->argument, "|");
    FOREACH (choice, &choices)
        if (text_equal(*choice, text)) {
            *(unsigned *)option->value = (unsigned)(choice - choices.items);
            return 0;
        }
    return fail(error, EINVAL, "--%s: \"%s\" is not one of %s", option->name, text,
                option->argument);
}

static int store(const Option *option, const char *text, Error *error) {
    uint64_t number;
    switch (option->type) {
    case OPTION_FLAG:
        *(bool *)option->value = true;
        break;
    case OPTION_TEXT:
        *(const char **)option->value = text;
        break;
    case OPTION_LIST: {
        AUTO_CLEAR(lines_clear) Lines values = lines_split(text, ",");
        if (!values.count)
            return fail(error, EINVAL, "--%s needs a value", option->name);
        lines_merge(option->value, &values);
        break;
    }
    case OPTION_NUMBER:
        if (text_to_unsigned(text, option->most, &number) < 0 || !number)
            return fail(error, EINVAL, "--%s: \"%s\" is not a number from 1 to %u", option->name,
                        text, option->most);
        *(unsigned *)option->value = (unsigned)number;
        break;
    case OPTION_DURATION:
        if (duration_parse(text, option->value) < 0 || *(usec_t *)option->value <= 0)
            return fail(error, EINVAL, "--%s: \"%s\" is not a duration such as 500ms, 5s or 2m",
                        option->name, text);
        break;
    case OPTION_CHOICE:
        return store_choice(option, text, error);
    }
    return 0;
}

static const Option *option_for(const Options *options, int value) {
    FOREACH (option, options)
        if (value == FIRST_LONG + (option - options->items) ||
            (value && value == (*option)->letter))
            return *option;
    return NULL;
}

static int complain(const Command *command, const Options *options, const char *word,
                    Error *error) {
    const Option *option = option_for(options, optopt);
    if (option)
        return fail(error, EINVAL, "--%s %s", option->name,
                    option->argument ? "needs a value" : "takes no value");
    char letter[] = {'-', (char)optopt, '\0'};
    return fail(error, EINVAL, "unknown option %s; see \"whyconn %s --help\"",
                optopt ? letter : word, command->name);
}

static int parse(const Command *command, const Options *options, int argc, char **argv,
                 Error *error) {
    AUTO_FREE struct option *longs = xcalloc(options->count + 1, sizeof *longs);
    AUTO_CLEAR(buffer_clear) Buffer letters = {0};
    buffer_format(&letters, ":");
    for (size_t i = 0; i < options->count; i++) {
        const Option *option = options->items[i];
        longs[i] = (struct option){option->name, option->argument ? required_argument : no_argument,
                                   NULL, FIRST_LONG + (int)i};
        if (option->letter)
            buffer_format(&letters, "%c%s", option->letter, option->argument ? ":" : "");
    }
    for (int value; (value = getopt_long(argc, argv, letters.data, longs, NULL)) != -1;) {
        const Option *option = option_for(options, value);
        int result = option ? store(option, optarg, error)
                            : complain(command, options, argv[optind - 1], error);
        if (result < 0)
            return result;
    }
    return 0;
}

int command_run(const Command *command, int argc, char **argv, Error *error) {
    AUTO_CLEAR(options_clear) Options options = options_of(command);
    int result = parse(command, &options, argc, argv, error);
    if (result < 0)
        return result;
    if (wants_help) {
        print_help(command, &options);
        return EXIT_HEALTHY;
    }
    if (optind < argc && !command->operands)
        return fail(error, EINVAL, "unexpected argument \"%s\"; see \"whyconn --help\"",
                    argv[optind]);
    return command->run(argc - optind, argv + optind, error);
}
