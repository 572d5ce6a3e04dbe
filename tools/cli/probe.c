/* whyconn probe: the engine on targets that the user names. */
#include "matrix/targets.h"
#include "prober/base/file.h"
#include "tools/cli/output.h"
#include "tools/cli/watching.h"

static const char *list_file;

static const Option options[] = {
    {"targets", OPTION_TEXT, &list_file, "FILE", "more targets, one a line; - is standard input"},
    {},
};

typedef struct Named {
    int count;
    char **operands;
    Buffer list; /* read once, since it may be a pipe */
} Named;

static void named_clear(Named *named) {
    buffer_clear(&named->list);
}

static int make_plan(void *user, Plan *plan, Discovery **discovery, Error *error) {
    const Named *named = user;
    AUTO(targets_free) Targets *targets = nullptr;
    int result = targets_open(&target_options, plan, &targets, error);
    for (int i = 0; i < named->count && result >= 0; i++)
        result = targets_add(targets, named->operands[i], "the command line", error);
    if (result >= 0 && list_file)
        result = targets_add_list(targets, &named->list, list_file, error);
    if (result >= 0 && !plan->paths.count)
        return fail(error, EINVAL, "%s: there is no target in it", list_file);
    return result;
}

static int run(int count, char **operands, Error *error) {
    if (!count && !list_file)
        return fail(error, EINVAL,
                    "name a target, such as tcp://HOST:PORT, HOST:PORT for TLS, or "
                    "https://HOST:PORT/PATH");
    if (text_equal(list_file, "-"))
        list_file = "/dev/stdin";
    AUTO_CLEAR(named_clear) Named named = {count, operands};
    int result = list_file ? file_read(list_file, FILE_LIMIT, &named.list, error) : 0;
    AUTO_CLEAR(probing_clear) Probing probing = {};
    if (result < 0 || (result = probing_open(&probing, 1, nullptr, error)) < 0)
        return result;
    return probing_run(&probing, make_plan, &named, error);
}

const Command command_probe = {
    .name = "probe",
    .operands = "TARGET...",
    .summary = "Probe named targets: tcp://HOST:PORT, HOST:PORT (TLS) or http(s):// URLs",
    .options = {options, credential_options, probing_options, watching_options, output_options},
    .examples = "whyconn probe https://192.0.2.10:6443/readyz --cacert ca.crt\n"
                "whyconn probe tcp://db.example.test:5432 --count 20",
    .run = run,
};
