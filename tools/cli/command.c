#include "tools/cli/command.h"

#include "prober/base/spelling.h"
#include "tools/cli/help.h"

#include <getopt.h>

/* getopt's value for a long option: this plus its place in the list. */
enum {
    FIRST_LONG = 256
};

static bool wants_help;
const Option help_option = {"help", OPTION_FLAG, &wants_help, nullptr, "show this help", 'h'};

Lines command_names(void) {
    Lines names = {};
    FOREACH (command, &commands)
        lines_add(&names, "%s", (*command)->name);
    return names;
}

/* A URL may hold a password, so it is not repeated. */
static int complain_of_target(Error *error) {
    return fail(error, EINVAL, "to probe a target, put \"probe\" before it");
}

int command_find(const char *name, const Command **found, Error *error) {
    FOREACH (command, &commands)
        if (text_equal(name, (*command)->name)) {
            *found = *command;
            return 0;
        }
    if (strchr(name, ':'))
        return complain_of_target(error);
    AUTO_CLEAR(lines_clear) Lines names = command_names();
    const char *nearest = spelling_nearest(name, &names);
    if (nearest)
        return fail(error, EINVAL, "unknown command \"%s\"; did you mean %s?", name, nearest);
    return fail(error, EINVAL, "unknown command \"%s\"; see \"whyconn --help\"", name);
}

Options command_options(const Command *command) {
    Options options = {};
    FOREACH_STATIC (table, command->options)
        for (const Option *option = *table; option && option->name; option++)
            ARRAY_PUSH(&options, option);
    ARRAY_PUSH(&options, &help_option);
    return options;
}

void options_clear(Options *options) {
    ARRAY_CLEAR(options);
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

static bool is_set(const Option *option) {
    switch (option->type) {
    case OPTION_FLAG:
        return *(bool *)option->value;
    case OPTION_TEXT:
        return *(const char **)option->value;
    case OPTION_LIST:
        return ((Lines *)option->value)->count;
    case OPTION_DURATION:
        return *(usec_t *)option->value;
    default:
        return *(unsigned *)option->value;
    }
}

const Option *option_given(const Option *table) {
    for (; table->name; table++)
        if (is_set(table))
            return table;
    return nullptr;
}

static const Option *option_for(const Options *options, int value) {
    FOREACH (option, options)
        if (value == FIRST_LONG + (option - options->items) ||
            (value && value == (*option)->letter))
            return *option;
    return nullptr;
}

static Lines option_names(const Command *command) {
    AUTO_CLEAR(options_clear) Options options = command_options(command);
    Lines names = {};
    FOREACH (option, &options)
        lines_add(&names, "%s", (*option)->name);
    return names;
}

static bool takes(const Command *command, const char *name) {
    AUTO_CLEAR(lines_clear) Lines names = option_names(command);
    return lines_contain(&names, name);
}

/* Without the dashes, and without the value, which may be a secret. */
static char *name_in(const char *word) {
    word += strspn(word, "-");
    return xstrndup(word, strcspn(word, "="));
}

static int complain_of_name(const Command *command, const char *word, Error *error) {
    AUTO_FREE char *name = name_in(word);
    FOREACH (other, &commands)
        if (takes(*other, name))
            return fail(error, EINVAL, "--%s is an option of \"whyconn %s\", not of %s", name,
                        (*other)->name, command->name);
    AUTO_CLEAR(lines_clear) Lines names = option_names(command);
    const char *nearest = spelling_nearest(name, &names);
    if (nearest)
        return fail(error, EINVAL, "unknown option --%s; did you mean --%s?", name, nearest);
    return fail(error, EINVAL, "unknown option --%s; see \"whyconn %s --help\"", name,
                command->name);
}

static int complain(const Command *command, const Options *options, const char *word,
                    Error *error) {
    const Option *option = option_for(options, optopt);
    if (option)
        return fail(error, EINVAL, "--%s %s", option->name,
                    option->argument ? "needs a value" : "takes no value");
    if (!optopt)
        return complain_of_name(command, word, error);
    return fail(error, EINVAL, "unknown option -%c; see \"whyconn %s --help\"", optopt,
                command->name);
}

/* Go's programs take "-write", in which getopt would see -w and the file "rite". */
static int check_dashes(const Command *command, char **words, Error *error) {
    for (; *words && !text_equal(*words, "--"); words++) {
        AUTO_FREE char *name = name_in(*words);
        if (strspn(*words, "-") == 1 && takes(command, name))
            return fail(error, EINVAL, "unknown option -%s; did you mean --%s?", name, name);
    }
    return 0;
}

static int complain_of_operand(const Command *command, const char *word, Error *error) {
    if (strchr(word, ':'))
        return complain_of_target(error);
    const Command *meant;
    if (command_find(word, &meant, nullptr) == 0 && meant != command)
        return fail(error, EINVAL, "the command comes first: whyconn %s [OPTION...]", word);
    return fail(error, EINVAL, "unexpected argument \"%s\"; see \"whyconn %s --help\"", word,
                command->name);
}

static int parse(const Command *command, const Options *options, int argc, char **argv,
                 Error *error) {
    AUTO_FREE struct option *longs = xcalloc(options->count + 1, sizeof *longs);
    AUTO_CLEAR(buffer_clear) Buffer letters = {};
    buffer_format(&letters, ":");
    for (size_t i = 0; i < options->count; i++) {
        const Option *option = options->items[i];
        longs[i] = (struct option){option->name, option->argument ? required_argument : no_argument,
                                   nullptr, FIRST_LONG + (int)i};
        if (option->letter)
            buffer_format(&letters, "%c%s", option->letter, option->argument ? ":" : "");
    }
    for (int value; (value = getopt_long(argc, argv, letters.data, longs, nullptr)) != -1;) {
        const Option *option = option_for(options, value);
        int result = option ? store(option, optarg, error)
                            : complain(command, options, argv[optind - 1], error);
        if (result < 0)
            return result;
    }
    return 0;
}

int command_run(const Command *command, int argc, char **argv, Error *error) {
    AUTO_CLEAR(options_clear) Options options = command_options(command);
    int result = check_dashes(command, argv + 1, error);
    if (result < 0 || (result = parse(command, &options, argc, argv, error)) < 0)
        return result;
    if (wants_help) {
        help_print_brief(command);
        return EXIT_HEALTHY;
    }
    if (optind < argc && !command->operands)
        return complain_of_operand(command, argv[optind], error);
    return command->run(argc - optind, argv + optind, error);
}
