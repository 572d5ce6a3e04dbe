/* The splitter, the API's objects, and the roster's file. */
#include "matrix/agent/objects.h"
#include "matrix/agent/splitter.h"
#include "matrix/fetch.h"
#include "tests/unit/unit.h"

static const char *keep(const json_t *item, void *items) {
    json_array_append_new(items, json_deep_copy(item));
    return nullptr;
}

/* The items, and then a list's envelope or the problem. */
static char *split(const char *text, bool list, size_t piece) {
    json_auto_t *found = json_array();
    AUTO_CLEAR(splitter_clear) Splitter splitter = {list, keep, found};
    for (size_t at = 0, size = strlen(text); at < size; at += piece)
        splitter_feed(&splitter, text + at, size - at < piece ? size - at : piece);
    if (list)
        json_array_append_new(found, splitter_envelope(&splitter));
    if (splitter.problem)
        json_array_append_new(found, json_string(splitter.problem));
    return json_dumps(found, JSON_COMPACT);
}

static void test_pieces_of_any_size_give_the_same_items(void **state) {
    static const struct {
        bool list;
        const char *text, *items;
    } cases[] = {
        {true,
         "{\"a\": \"[{\", \"items\": [ {\"b\": \"}\\\"\\\\\"} ,\n{\"c\": [{}]} ], \"m\": {\"n\": "
         "{}}}",
         "[{\"b\":\"}\\\"\\\\\"},{\"c\":[{}]},{\"a\":\"[{\",\"items\":[],\"m\":{\"n\":{}}}]"},
        {true, "{\"items\":null,\"plain\":[\"a b\",1]}",
         "[{\"items\":null,\"plain\":[\"a b\",1]}]"},
        {true, "{\"items\":[{},{\"cut\":", "[{},\"it ends too early\"]"},
        {true, "<html>", "[\"it is not the JSON that was expected\"]"},
        {true, "", "[\"it is not the JSON that was expected\"]"},
        {false, "{\"a\":{\"b\":\"{\"}}\r\n{}{\"cut", "[{\"a\":{\"b\":\"{\"}},{}]"},
        {false, "{}\nnonsense{}", "[{},\"it is not the JSON that was expected\"]"},
        {false, "{]", "[\"it is not the JSON that was expected\"]"},
    };
    FOREACH_STATIC (each, cases)
        for (size_t piece = 1; piece <= strlen(each->text) + 1; piece++) {
            AUTO_FREE char *items = split(each->text, each->list, piece);
            assert_string_equal(items, each->items);
        }
}

static void test_an_endless_item_is_refused(void **state) {
    AUTO_FREE char *text = text_format("{\"a\":\"%*s", SPLITTER_ITEM_LIMIT, "");
    AUTO_FREE char *items = split(text, false, 16384);
    assert_contains(items, "larger than the limit");
}

static char *printed(const Roster *roster) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    roster_print(out, roster);
    assert_int_equal(fclose(out), 0);
    return text;
}

static void test_a_slice_becomes_a_roster_that_survives_its_file(void **state) {
    json_auto_t *slice = json_loads(
        "{\"ports\": [{\"name\": \"other\", \"port\": 1}, {\"name\": \"https\", \"port\": 9753}],"
        "\"endpoints\": ["
        "{\"nodeName\": \"a\", \"addresses\": [\"192.0.2.9\"],"
        " \"conditions\": {\"ready\": false, \"serving\": true, \"terminating\": true}},"
        "{\"nodeName\": \"a\", \"addresses\": [\"192.0.2.1\"], \"conditions\": {\"ready\": false}},"
        "{\"nodeName\": \"b\", \"addresses\": [\"2001:db8::2\"], \"zone\": \"z\","
        " \"targetRef\": {\"uid\": \"u\"}},"
        "{\"nodeName\": \"c\", \"addresses\": [\"192.0.2.3\"],"
        " \"conditions\": {\"terminating\": true}},"
        "{\"nodeName\": \"d\", \"addresses\": [\"192.0.2.4\"]},"
        "{\"nodeName\": \"e\", \"addresses\": [\"a.name.test\"]}]}",
        0, nullptr);
    AUTO_CLEAR(roster_clear) Roster roster = {}, again = {};
    slice_read(slice, &roster.members);
    roster_settle(&roster);
    roster_find(&roster, "d")->cordoned = true;
    ARRAY_PUSH(&roster.apiservers, roster_find(&roster, "b")->address);

    const MemberState states[] = {MEMBER_JOINING, MEMBER_READY, MEMBER_DRAINING, MEMBER_DRAINING};
    assert_int_equal(roster.members.count, COUNT_OF(states));
    for (size_t i = 0; i < COUNT_OF(states); i++)
        assert_int_equal(member_state(&roster.members.items[i]), states[i]);
    assert_string_equal(address_text(&roster.members.items[0].address).text, "192.0.2.1:9753");

    AUTO_FREE char *text = printed(&roster);
    assert_int_equal(roster_parse(text, strlen(text), &again, nullptr), 0);
    assert_true(roster_equal(&roster, &again));
    for (size_t size = 0; size < strlen(text) - 1; size++) {
        Roster cut = {};
        assert_int_equal(roster_parse(text, size, &cut, nullptr), -EINVAL);
        assert_int_equal(cut.members.count, 0);
    }
}

static void test_another_format_is_not_read(void **state) {
    static const char text[] = "{\"version\": 2, \"nodes\": []}";
    Error error;
    assert_int_equal(roster_parse(text, strlen(text), &(Roster){}, &error), -EINVAL);
    assert_contains(error.message, "not version 1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_pieces_of_any_size_give_the_same_items),
        cmocka_unit_test(test_an_endless_item_is_refused),
        cmocka_unit_test(test_a_slice_becomes_a_roster_that_survives_its_file),
        cmocka_unit_test(test_another_format_is_not_read),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
