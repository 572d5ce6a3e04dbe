#include "matrix/agent/splitter.h"

#define NOT_JSON "it is not the JSON that was expected"

static size_t item_depth(const Splitter *splitter) {
    return splitter->list ? 2 : 0;
}

static void follow(Splitter *splitter, char byte) {
    if (splitter->escaped)
        splitter->escaped = false;
    else if (byte == '"')
        splitter->in_string = !splitter->in_string;
    else if (splitter->in_string)
        splitter->escaped = byte == '\\';
    else if (byte == '{' || byte == '[')
        splitter->depth++;
    else if ((byte == '}' || byte == ']') && splitter->depth)
        splitter->depth--;
}

static void deliver(Splitter *splitter) {
    json_auto_t *item =
        json_loadb(splitter->item.data, splitter->item.size, JSON_ALLOW_NUL, nullptr);
    buffer_clear(&splitter->item);
    splitter->after_item = true;
    splitter->problem = item ? splitter->take(item, splitter->user) : NOT_JSON;
}

/* Returns how many bytes belong to the item. */
static size_t read_item(Splitter *splitter, const char *bytes, size_t size) {
    size_t used = 0;
    do
        follow(splitter, bytes[used++]);
    while (used < size && splitter->depth > item_depth(splitter));
    if (used > SPLITTER_ITEM_LIMIT - splitter->item.size) {
        splitter->problem = "an object in it is larger than the limit of 4 MiB";
        return used;
    }
    buffer_add(&splitter->item, bytes, used);
    if (splitter->depth == item_depth(splitter))
        deliver(splitter);
    return used;
}

static bool begins_item(const Splitter *splitter, char byte) {
    return byte == '{' && !splitter->in_string && splitter->depth == item_depth(splitter) &&
           splitter->in_array == splitter->list;
}

static void read_envelope(Splitter *splitter, char byte) {
    if (!splitter->in_string && byte && strchr(" \t\r\n", byte))
        return;
    bool separates_items = splitter->after_item && byte == ',';
    splitter->after_item = false;
    if (splitter->depth == 1)
        splitter->in_array = byte == '[';
    follow(splitter, byte);
    if (!splitter->list || splitter->envelope.size == SPLITTER_ENVELOPE_LIMIT)
        splitter->problem = NOT_JSON;
    else if (!separates_items)
        buffer_add(&splitter->envelope, &byte, 1);
}

bool splitter_feed(Splitter *splitter, const char *bytes, size_t size) {
    for (size_t at = 0; at < size && !splitter->problem;) {
        if (splitter->item.size || begins_item(splitter, bytes[at]))
            at += read_item(splitter, bytes + at, size - at);
        else
            read_envelope(splitter, bytes[at++]);
    }
    return !splitter->problem;
}

json_t *splitter_envelope(Splitter *splitter) {
    if (splitter->problem)
        return nullptr;
    json_auto_t *envelope =
        json_loadb(splitter->envelope.data, splitter->envelope.size, 0, nullptr);
    if (json_is_object(envelope))
        return json_incref(envelope);
    splitter->problem = splitter->depth ? "it ends too early" : NOT_JSON;
    return nullptr;
}

void splitter_clear(Splitter *splitter) {
    buffer_clear(&splitter->item);
    buffer_clear(&splitter->envelope);
}
