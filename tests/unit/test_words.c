#include "tests/unit/unit.h"

#include "matrix/discover/systemd.h"
#include "matrix/discover/words.h"

static void assert_lines(Lines lines, const char *expected) {
    AUTO_FREE char *joined = lines_join(&lines, "|");
    lines_clear(&lines);
    assert_string_equal(joined, expected);
}

static void words_follow_the_shell(void **state) {
    AUTO_CLEAR(lines_clear) Lines environment = lines_split("A=1 2,B=x", ",");
    assert_lines(words_split("a 'b c' \"d e\"f '' g\\ h", nullptr), "a|b c|d ef||g h");
    assert_lines(words_split("a \\\n b \\\r\n c # it's a note\nd#e", nullptr), "a|b|c|d#e");
    assert_lines(words_split("$A \"$A\" '$A' ${B}y $NONE $ ${", &environment),
                 "1|2|1 2|$A|xy|$|${");
    AUTO_FREE char *expanded = words_expand_references("$(B):$(NONE):$(B", &environment);
    assert_string_equal(expanded, "x:$(NONE):$(B");
}

static Lines flags_of(const char *command, const char *program) {
    AUTO_CLEAR(lines_clear) Lines words = words_split(command, nullptr);
    Lines flags = {};
    if (!words_run(&words, program, &flags))
        lines_add(&flags, "not run");
    return flags;
}

static void flags_get_one_form(void **state) {
    assert_lines(flags_of("/bin/etcd --a=b_c --d_e f -v=2 --on --last", "etcd"),
                 "--a=b_c|--d-e=f|--v=2|--on=true|--last=true");
    assert_lines(flags_of("mkdir /var/lib/etcd\nexec run --log=/log/etcd /bin/etcd --a=1", "etcd"),
                 "--a=1");
    assert_lines(flags_of("exec etcd grpc-proxy start --a=1", "etcd"), "not run");
}

static void expansion_is_bounded(void **state) {
    AUTO_CLEAR(lines_clear) Lines environment = {};
    lines_add(&environment, "A=%0100000d", 0);
    AUTO_CLEAR(buffer_clear) Buffer text = {};
    for (int i = 0; i < 100000; i++)
        buffer_format(&text, "$A");
    AUTO_CLEAR(lines_clear) Lines words = words_split(text.data, &environment);
    assert_in_range(strlen(words.items[0]), 1, WORDS_LIMIT);
}

static void a_unit_is_read_as_systemd_reads_it(void **state) {
    AUTO_CLEAR(unit_clear) Unit unit = {};
    unit_parse(&unit, "unit",
               "[Unit]\nEnvironment=WRONG=1\n[Service]\nEnvironment=OLD=1\nExecStart=/bin/old\n");
    unit_parse(&unit, "drop-in",
               "[Service]\r\nEnvironment=\r\n; note\r\n"
               "Environment = \"HTTPS_PROXY=http://a%%40b@p:1\" \\\r\n# note\r\n  'B=c d'\r\n"
               "EnvironmentFile=-/etc/x\r\nExecStart=\r\nExecStart=-/bin/new $B\r\n");
    unit_parse_environment(&unit, "file", "export E=1\nC = \"x y\"\n#D=1\nF=a b\n");
    AUTO_FREE char *variables = lines_join(&unit.environment, "|");
    assert_string_equal(variables, "HTTPS_PROXY=http://a%40b@p:1|B=c d|C=x y|F=a b");
    assert_string_equal(unit.command, "/bin/new $B");
    assert_string_equal(unit.proxy_source, "drop-in");
    assert_true(lines_contain(&unit.environment_files, "/etc/x"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_follow_the_shell),
        cmocka_unit_test(flags_get_one_form),
        cmocka_unit_test(expansion_is_bounded),
        cmocka_unit_test(a_unit_is_read_as_systemd_reads_it),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
