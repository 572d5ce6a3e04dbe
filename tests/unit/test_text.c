#include "tests/unit/unit.h"

#include "prober/base/clock.h"
#include "prober/base/text.h"

static void escaping_keeps_text_and_defuses_the_rest(void **state) {
    static const char *const cases[][2] = {
        {"naïve ✓", "naïve ✓"},
        {"a\x1b[2J\n", "a\\x1b[2J\\x0a"},
        {"\xc2\x9b", "\\xc2\\x9b"},
        {"\xff\xc0\xaf", "\\xff\\xc0\\xaf"},
    };
    FOREACH_STATIC (each, cases) {
        AUTO_FREE char *escaped = text_escape((*each)[0], strlen((*each)[0]));
        assert_string_equal(escaped, (*each)[1]);
    }
}

static void escaping_twice_changes_nothing(void **state) {
    unsigned seed = 1;
    for (int round = 0; round < 5000; round++) {
        char bytes[8];
        FOREACH_STATIC (byte, bytes)
            *byte = (char)rand_r(&seed);
        AUTO_FREE char *once = text_escape(bytes, sizeof bytes);
        AUTO_FREE char *twice = text_escape(once, strlen(once));
        assert_string_equal(once, twice);
    }
}

static void shell_words_are_quoted_when_needed(void **state) {
    AUTO_FREE char *plain = text_shell_quote("a.test,192.0.2.0/24");
    AUTO_FREE char *odd = text_shell_quote("it's $(x)");
    assert_string_equal(plain, "a.test,192.0.2.0/24");
    assert_string_equal(odd, "'it'\\''s $(x)'");
}

static void durations_are_read_as_go_writes_them(void **state) {
    static const struct {
        const char *text;
        usec_t value;
    } cases[] = {{"250ms", 250 * MILLISECOND},
                 {"1m30s", 90 * SECOND},
                 {"1.5h", 90 * MINUTE},
                 {"2", 2 * SECOND},
                 {"", -1},
                 {"5x", -1},
                 {"-1s", -1},
                 {"nans", -1},
                 {"99999999999999999h", -1}};
    FOREACH_STATIC (each, cases) {
        usec_t value = -1;
        assert_int_equal(duration_parse(each->text, &value), each->value < 0 ? -EINVAL : 0);
        assert_int_equal(value, each->value);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escaping_keeps_text_and_defuses_the_rest),
        cmocka_unit_test(escaping_twice_changes_nothing),
        cmocka_unit_test(shell_words_are_quoted_when_needed),
        cmocka_unit_test(durations_are_read_as_go_writes_them),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
