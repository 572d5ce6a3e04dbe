#include "tests/unit/unit.h"

#include "prober/proxy.h"

static void urls_get_one_form(void **state) {
    static const char *const cases[][2] = {
        {"Etcd-2.TEST:2379", "tls://etcd-2.test:2379"},
        {" HTTPS://a.test/Path?Q=1#part ", "https://a.test:443/Path?Q=1"},
        {"http://a.test?q", "http://a.test:80/?q"},
        {"tcp://[2001:DB8::1]:22", "tcp://[2001:db8::1]:22"},
        {"http://me:p%40ss@a.test/a b\r\nX: y", "http://a.test:80/a%20b%0D%0AX:%20y"},
    };
    FOREACH_STATIC (each, cases) {
        AUTO_CLEAR(url_clear) Url url = {};
        assert_int_equal(url_parse((*each)[0], SCHEME_TLS, &url, nullptr), 0);
        AUTO_FREE char *text = url_text(&url);
        assert_string_equal(text, (*each)[1]);
    }
}

static void bad_urls_are_explained(void **state) {
    static const char *const cases[][2] = {
        {"a.test", "no port"},           {"a.test:65536", "65535"},  {"192.0.2.256:1", "IPv4"},
        {"::1:443", "[ADDRESS]:PORT"},   {"[192.0.2]:1", "IPv6"},    {"a b:1", "not a name"},
        {"gopher://a.test", "\"gopher"}, {"https://", "not a name"},
    };
    FOREACH_STATIC (each, cases) {
        Url url;
        Error error;
        assert_int_equal(url_parse((*each)[0], SCHEME_TLS, &url, &error), -EINVAL);
        assert_contains(error.message, (*each)[1]);
    }
}

/* The host of the proxy that Go would use, or "direct". */
static void assert_proxy(const char *variables, const char *target, const char *expected) {
    AUTO_CLEAR(lines_clear) Lines environment = lines_split(variables, ";"), remarks = {};
    AUTO_CLEAR(url_clear) Url url = {};
    assert_int_equal(url_parse(target, SCHEME_HTTPS, &url, nullptr), 0);
    AUTO_CLEAR(proxy_clear) Proxy proxy = proxy_select(&url, &environment, "a test", &remarks);
    if (!text_equal(proxy_used(&proxy) ? proxy.url.host : "direct", expected))
        fail_msg("%s with %s is not %s", target, variables, expected);
}

static void variables_count_as_in_go(void **state) {
    assert_proxy("HTTPS_PROXY=upper:1;https_proxy=lower:1", "a.test", "upper");
    assert_proxy("HTTPS_PROXY=;https_proxy=lower:1", "a.test", "lower");
    assert_proxy("HTTP_PROXY=plain:1", "http://a.test", "plain");
    assert_proxy("HTTP_PROXY=plain:1;ALL_PROXY=all:1", "a.test", "direct");
    assert_proxy("HTTPS_PROXY=p:1", "localhost", "direct");
    assert_proxy("HTTPS_PROXY=p:1", "127.0.0.9", "direct");
    assert_proxy("HTTPS_PROXY=p:1", "[::1]", "direct");
}

static void exemptions_match_as_in_go(void **state) {
    static const char *const cases[][3] = {
        {"a.test", "a.test", "direct"},
        {"a.test", "b.a.test", "direct"},
        {"a.test", "ba.test", "p"},
        {".a.test", "a.test", "p"},
        {".a.test", "b.a.test", "direct"},
        {"*.a.test", "b.a.test", "direct"},
        {"x, A.TEST:6443", "a.test:6443", "direct"},
        {"a.test:6443", "a.test", "p"},
        {"x,*", "a.test", "direct"},
        {"192.0.2.0/24", "192.0.2.9", "direct"},
        {"192.0.2.0/29", "192.0.2.9", "p"},
        {"192.0.2.*", "192.0.2.9", "p"},
        {"2001:db8::/32", "[2001:db8::1]", "direct"},
        {"[2001:db8::1]:443", "[2001:db8::1]", "direct"},
    };
    FOREACH_STATIC (each, cases) {
        AUTO_FREE char *variables = text_format("HTTPS_PROXY=p:1;NO_PROXY=%s", (*each)[0]);
        assert_proxy(variables, (*each)[1], (*each)[2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_get_one_form),
        cmocka_unit_test(bad_urls_are_explained),
        cmocka_unit_test(variables_count_as_in_go),
        cmocka_unit_test(exemptions_match_as_in_go),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
