/* whyconn completion: scripts for bash and zsh, from the command tables. */
#include "prober/diagnose/cause.h"
#include "prober/path.h"
#include "tools/cli/command.h"

/* What may stand for a placeholder such as "FILE" or "[LOG... | CAUSE]". */
typedef struct Offer {
    bool files, folders;
    char *words;
} Offer;

static void offer_clear(Offer *offer) {
    free(offer->words);
}

static void add_words(Lines *words, const char *name) {
    if (text_equal(name, "CAUSE"))
        for (Cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
            lines_add(words, "%s", cause_info(cause)->code);
    else if (text_equal(name, "KIND"))
        for (PathKind kind = 0; kind <= KIND_APISERVER_KUBELET; kind++)
            lines_add(words, "%s", kind_name(kind));
    else if (text_equal(name, "COMMAND"))
        *words = command_names();
    else if (*name >= 'a' && *name <= 'z')
        lines_add(words, "%s", name);
}

static Offer offer_for(const char *placeholder) {
    AUTO_CLEAR(lines_clear) Lines names = lines_split(placeholder ? placeholder : "", "|[]. ");
    AUTO_CLEAR(lines_clear) Lines words = {};
    FOREACH (name, &names)
        add_words(&words, *name);
    return (Offer){.files = lines_contain(&names, "FILE") || lines_contain(&names, "PATH") ||
                            lines_contain(&names, "LOG") || lines_contain(&names, "REPORT"),
                   .folders = lines_contain(&names, "DIR"),
                   .words = lines_join(&words, " ")};
}

static void print_bash_offer(const char *placeholder) {
    AUTO_CLEAR(offer_clear) Offer offer = offer_for(placeholder);
    printf(") offer=(-W '%s'%s%s) ;;\n", offer.words, offer.files ? " -f" : "",
           offer.folders ? " -d" : "");
}

/* Cases of "COMMAND PREVIOUS-WORD CURRENT-WORD". */
static void print_bash_command(const Command *command) {
    AUTO_CLEAR(options_clear) Options options = command_options(command);
    FOREACH (option, &options) {
        if (!(*option)->argument)
            continue;
        printf("    '%s --%s '*", command->name, (*option)->name);
        if ((*option)->letter)
            printf(" | '%s -%c '*", command->name, (*option)->letter);
        print_bash_offer((*option)->argument);
    }
    printf("    '%s '*' -'*) offer=(-W '", command->name);
    FOREACH (option, &options)
        printf(" --%s", (*option)->name);
    printf("') ;;\n    '%s '*", command->name);
    print_bash_offer(command->operands);
}

static void print_bash(void) {
    puts("_whyconn() {\n"
         "    local command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]} before=$3 offer=(-W "
         "'')\n"
         "    [[ $command != -* ]] || command=sweep\n"
         "    [[ $word != = ]] || word=\n"
         "    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "    [[ $COMP_CWORD != 1 || $word == -* ]] || command=help\n"
         "    case \"$command $before $word\" in");
    FOREACH (command, &commands)
        print_bash_command(*command);
    puts("    esac\n"
         "    mapfile -t COMPREPLY < <(compgen \"${offer[@]}\" -- \"$word\")\n"
         "}\n"
         "complete -o filenames -F _whyconn whyconn");
}

/* For one field of an _arguments specification, within single quotes. */
static void print_zsh_text(const char *text) {
    for (; *text; text++)
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
}

static void print_zsh_offer(const char *placeholder) {
    AUTO_CLEAR(offer_clear) Offer offer = offer_for(placeholder);
    putchar(':');
    print_zsh_text(placeholder);
    if (offer.files && *offer.words)
        printf(":{_files; compadd %s}", offer.words);
    else if (*offer.words)
        printf(":(%s)", offer.words);
    else if (offer.files || offer.folders)
        printf(":_files%s", offer.files ? "" : " -/");
    else
        printf(":_guard \"^-*\" \"%s\"", placeholder);
}

static void print_zsh_option(const Option *option) {
    printf(" \\\n        %s", option->type == OPTION_LIST ? "'*'" : "");
    if (option->letter)
        printf("{-%c%s,", option->letter, option->argument ? "+" : "");
    printf("--%s%s%s'[", option->name, option->argument ? "=" : "", option->letter ? "}" : "");
    print_zsh_text(option->help);
    putchar(']');
    if (option->argument)
        print_zsh_offer(option->argument);
    putchar('\'');
}

static void print_zsh_command(const Command *command) {
    printf("    %s) _arguments -s", command->name);
    AUTO_CLEAR(options_clear) Options options = command_options(command);
    FOREACH (option, &options)
        print_zsh_option(*option);
    if (command->operands) {
        fputs(" \\\n        '*", stdout);
        print_zsh_offer(command->operands);
        putchar('\'');
    }
    puts(" ;;");
}

static void print_zsh(void) {
    puts("#compdef whyconn\n"
         "_whyconn() {\n"
         "    local command=$words[2] commands=(");
    FOREACH (command, &commands) {
        printf("        '%s:", (*command)->name);
        print_zsh_text((*command)->summary);
        puts("'");
    }
    puts("    )\n"
         "    if [[ $command == -* ]]; then\n"
         "        command=sweep\n"
         "    elif ((CURRENT == 2)); then\n"
         "        _describe command commands\n"
         "        return\n"
         "    else\n"
         "        shift words\n"
         "        ((CURRENT--))\n"
         "    fi\n"
         "    case $command in");
    FOREACH (command, &commands)
        print_zsh_command(*command);
    puts("    esac\n"
         "}\n"
         "# Loaded from $fpath, or else sourced.\n"
         "if [[ $zsh_eval_context[-1] == loadautofunc ]]; then\n"
         "    _whyconn\n"
         "else\n"
         "    compdef _whyconn whyconn\n"
         "fi");
}

static int run(int count, char **operands, Error *error) {
    if (count != 1)
        return fail(error, EINVAL, "name one shell: bash or zsh");
    if (text_equal(operands[0], "bash"))
        print_bash();
    else if (text_equal(operands[0], "zsh"))
        print_zsh();
    else
        return fail(error, EINVAL, "\"%s\" is not one of bash|zsh", operands[0]);
    return EXIT_HEALTHY;
}

const Command command_completion = {
    .name = "completion",
    .operands = "bash|zsh",
    .summary = "Print a shell's completion script",
    .examples = "source <(whyconn completion bash)",
    .run = run,
};
