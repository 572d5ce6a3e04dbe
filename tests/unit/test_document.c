#include "tests/unit/unit.h"

#include "matrix/discover/document.h"

static int parse(const char *text, Document *document, Error *error) {
    Buffer content = {.data = (char *)text, .size = strlen(text)};
    return document_parse("f.yaml", &content, document, error);
}

static void assert_refused(const char *text, const char *message) {
    Document document = {};
    Error error;
    assert_int_equal(parse(text, &document, &error), -EINVAL);
    assert_contains(error.message, message);
}

static void every_spelling_gives_the_same_tree(void **state) {
    static const char *const spellings[] = {
        "a:\n  b: x\n  c: [1, 2]\n",
        "\xef\xbb\xbf# note\r\n---\r\na:\r\n  b: 'x'\r\n\r\n  c:\r\n  - 1\r\n  - 2\r\n",
        "{\n\t\"a\": {\n\t\t\"b\":\"\\u0078\",\n\t\t\"c\": [1,2]\n\t}\n}",
        "base: &base {b: x, c: []}\na:\n  c: [1, 2]\n  <<: *base\n",
        "p: &p {b: x}\nq: &q {b: y, c: [1, 2]}\na: {<<: [*p, *q]}\n",
        "p: &p y\nq: &p x\na: {b: *p, c: [1, 2]}\n---\na: second\n",
        "a: {b: y, b: x, c: [1, 2]}",
    };
    FOREACH_STATIC (text, spellings) {
        AUTO_CLEAR(document_clear) Document document = {};
        assert_int_equal(parse(*text, &document, nullptr), 0);
        assert_string_equal(value_text(document.root, "a.b"), "x");
        assert_int_equal(value_list(document.root, "a.c")->count, 2);
    }
}

static void null_and_empty_are_absent(void **state) {
    AUTO_CLEAR(document_clear) Document document = {};
    assert_int_equal(parse("a:\nb: ~\nc: null\nd: ''\ne: 'null'\nf: Yes\n", &document, nullptr), 0);
    for (char key[] = "a"; *key <= 'd'; ++*key)
        assert_null(value_text(document.root, key));
    assert_string_equal(value_text(document.root, "e"), "null");
    assert_true(value_true(document.root, "f"));
    assert_false(value_true(document.root, "e.deeper"));
}

static void errors_name_the_line(void **state) {
    assert_refused("a: 1\nb: 2\n\tc: 3\n", "f.yaml:3: not valid YAML");
    assert_refused("a: 1\nb: \"open\nc: 3\n", "from line 2");
    assert_refused("a: 1\nb: \xff\n", "f.yaml:2:");
    assert_refused("a: 1\nb: *nothing\n", "f.yaml:2: an alias");
    assert_refused("a: &a {<<: *a}\n", "f.yaml:1: an alias");
}

static void an_alias_bomb_is_refused(void **state) {
    AUTO_CLEAR(buffer_clear) Buffer text = {};
    buffer_format(&text, "a0: &a0 {x: y}\n");
    for (int i = 1; i < 60; i++)
        buffer_format(&text, "a%d: &a%d {<<: [*a%d, *a%d]}\n", i, i, i - 1, i - 1);
    assert_refused(text.data, "counting each alias");
}

static void nesting_has_a_limit(void **state) {
    AUTO_FREE char *text = xcalloc(100001, 1);
    memset(text, '[', 100000);
    assert_refused(text, "100 levels");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_the_same_tree),
        cmocka_unit_test(null_and_empty_are_absent),
        cmocka_unit_test(errors_name_the_line),
        cmocka_unit_test(an_alias_bomb_is_refused),
        cmocka_unit_test(nesting_has_a_limit),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
