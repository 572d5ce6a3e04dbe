/* Any bytes as a static pod's manifest. No other file is read. */
#include "matrix/discover/manifests.h"
#include "matrix/discover/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    buffer_add(&content, data, size);
    AUTO_CLEAR(document_clear) Document pod = {};
    if (document_parse("pod", &content, &pod, nullptr) < 0)
        return 0;
    AUTO_CLEAR(programs_clear) Programs programs = {};
    AUTO_CLEAR(lines_clear) Lines notices = {};
    manifest_programs(&pod, "/nonexistent", &programs);
    FOREACH (program, &programs) {
        settings_complete(*program, &notices);
        AUTO_CLEAR(component_clear) Component component = settings_describe(*program);
        FOREACH (flag, &component.arguments)
            if (!text_after(*flag, "--") || !strchr(*flag, '='))
                abort();
    }
    return 0;
}
