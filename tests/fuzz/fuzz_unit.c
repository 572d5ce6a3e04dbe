/* Any bytes as a systemd unit and as its environment file. */
#include "matrix/discover/systemd.h"
#include "matrix/discover/words.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO_CLEAR(unit_clear) Unit unit = {};
    unit_parse(&unit, "unit", text);
    unit_parse_environment(&unit, "file", text);
    AUTO_CLEAR(lines_clear) Lines words = words_split(unit.command ? unit.command : text,
                                                      &unit.environment),
                                  flags = {};
    words_run(&words, "kubelet", &flags);
    FOREACH (variable, &unit.environment)
        if (!strchr(*variable, '='))
            abort();
    return 0;
}
