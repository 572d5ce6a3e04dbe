/* Any bytes as a saved roster, as a list of the API's and as a watch's events. */
#include "matrix/agent/objects.h"
#include "matrix/agent/ring.h"
#include "matrix/agent/splitter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *take(const json_t *item, void *members) {
    slice_read(item, members);
    node_is_leaving(item);
    return nullptr;
}

/* Returns the number of endpoints, doubled, and one more if there was a problem. */
static size_t split(const char *text, size_t size, bool list, size_t piece) {
    AUTO_CLEAR(members_clear) Members members = {};
    AUTO_CLEAR(splitter_clear) Splitter splitter = {list, take, &members};
    for (size_t at = 0; at < size; at += piece)
        splitter_feed(&splitter, text + at, size - at < piece ? size - at : piece);
    if (list)
        json_decref(splitter_envelope(&splitter));
    return 2 * members.count + (splitter.problem != nullptr);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = (const char *)data;
    if (split(text, size, true, 3) != split(text, size, true, size) ||
        split(text, size, false, 1) != split(text, size, false, size))
        abort();

    AUTO_CLEAR(roster_clear) Roster roster = {}, again = {};
    if (roster_parse(text, size, &roster, nullptr) < 0)
        return 0;
    Peers peers = ring_peers(&roster, "self", 2);
    ARRAY_CLEAR(&peers);
    AUTO_FREE char *saved = nullptr;
    FILE *out = must(open_memstream(&saved, &size));
    roster_print(out, &roster);
    if (fclose(out) != 0 || roster_parse(saved, size, &again, nullptr) < 0)
        abort();
    return 0;
}
