#include "tests/unit/unit.h"

#include "matrix/discover/kubeconfig.h"

#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#define CONTEXT "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n"
#define CLUSTER(body) "clusters: [{name: k, cluster: {" body "}}]\n"
#define USER(body) "users: [{name: u, user: {" body "}}]\n"
#define SERVER "server: 'https://api.test'"

/* Each test runs in an empty directory. */
static char directory[32];
static Lines notices;
static Keyring keyring = {.notices = &notices};
static Kubeconfig config;
static Error error;

static int enter(void **state) {
    snprintf(directory, sizeof directory, "/tmp/kubeconfig-XXXXXX");
    return mkdtemp(directory) ? chdir(directory) + mkdir("sub", 0700) + unsetenv("KUBECONFIG") : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    return remove(path);
}

static int leave(void **state) {
    kubeconfig_clear(&config);
    keyring_clear(&keyring);
    lines_clear(&notices);
    return nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text) {
    FILE *file = must(fopen(name, "w"));
    fputs(text, file);
    fclose(file);
}

static int load(const char *file, const char *context) {
    kubeconfig_clear(&config);
    return kubeconfig_load_own(file, context, &keyring, &config, &error);
}

static int load_text(const char *text) {
    put("config", text);
    return load("config", nullptr);
}

static void assert_request(const char *expected) {
    AUTO_CLEAR(url_clear) Url url = kubeconfig_url(&config, "/readyz");
    AUTO_FREE char *text = url_text(&url);
    assert_string_equal(text, expected);
}

static void the_first_file_wins_the_whole_entry(void **state) {
    put("a", "current-context: c\n" CLUSTER("server: 'https://first.test/under/'"));
    put("sub/b", "current-context: other\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n"
                 "clusters: [{name: k, cluster: {" SERVER
                 ", tls-server-name: n}}, {name: broken}]\n" USER("tokenFile: token"));
    put("sub/token", "beside\n");
    setenv("KUBECONFIG", "missing::a:sub/b", true);
    assert_int_equal(load(nullptr, nullptr), 0);
    assert_request("https://first.test:443/under/readyz");
    assert_null(config.server_name);
    assert_string_equal(config.origin, "a");
    assert_string_equal(config.credential->token, "beside");

    assert_int_equal(load("sub/b", "c"), 0);
    assert_string_equal(config.server_name, "n");
    assert_int_equal(load("sub/b", nullptr), -EINVAL);
    assert_contains(error.message, "sub/b:1: there is no context \"other\"; it has c");
    assert_int_equal(load("missing", nullptr), -ENOENT);
}

static void a_server_without_a_scheme_gets_no_credential(void **state) {
    assert_int_equal(load_text(CONTEXT CLUSTER("server: 'api.test:8080'") USER("token: t")), 0);
    assert_request("http://api.test:8080/readyz");
    assert_null(config.credential);
}

static void a_readable_token_file_beats_the_token(void **state) {
    const char *text = CONTEXT CLUSTER(SERVER) USER("token: inline, tokenFile: token");
    assert_int_equal(load_text(text), 0);
    assert_string_equal(config.credential->token, "inline");
    put("token", "\xef\xbb\xbf"
                 "filed\r\n");
    assert_int_equal(load_text(text), 0);
    assert_string_equal(config.credential->token, "filed");
}

static void mistakes_are_named_with_their_line(void **state) {
    static const char *const cases[][2] = {
        {CONTEXT CLUSTER(SERVER ", certificate-authority: a, certificate-authority-data: YQ=="),
         "config:3: certificate-authority and certificate-authority-data are both set"},
        {CONTEXT CLUSTER(SERVER ", certificate-authority: a, insecure-skip-tls-verify: true"),
         "config:3: a certificate authority and insecure-skip-tls-verify"},
        {CONTEXT CLUSTER(SERVER ", certificate-authority-data: '-----BEGIN'"),
         "config:3: certificate-authority-data is not base64"},
        {CONTEXT CLUSTER(SERVER) USER("client-certificate: a"), "config:4: the client certificate"},
        {CONTEXT CLUSTER("server: 'https://a:b'"), "config:3: server is not a URL: the port"},
        {CONTEXT CLUSTER("server: 'tcp://a:1'"), "config:3: server is not an http or https URL"},
        {CONTEXT CLUSTER(SERVER ", proxy-url: 'ftp://p'"), "proxy-url in config:3"},
        {CONTEXT CLUSTER(""), "config:3: the cluster has no server"},
        {CONTEXT "clusters:\n- name: k\n- name: k\n", "config:5: a second cluster"},
        {CONTEXT "clusters: {k: 1}", "config:3: clusters must be a list"},
        {CONTEXT, "config:2: there is no cluster \"k\""},
        {"contexts: [{name: a}, {name: b}]", "no current-context is set; it has a, b"},
        {"a: 1\nkind: KubeletConfiguration", "config:2: not a kubeconfig"},
        {"", "config: defines no context"},
    };
    FOREACH_STATIC (mistake, cases) {
        assert_true(load_text((*mistake)[0]) < 0);
        assert_contains(error.message, (*mistake)[1]);
    }
}

static void a_missing_file_is_a_gap_and_no_error(void **state) {
    assert_int_equal(load_text(CONTEXT CLUSTER(SERVER ", certificate-authority: ca.crt")
                                   USER("client-certificate: c.crt, client-key: c.key")),
                     0);
    assert_contains(config.credential->ca_unreadable, "ca.crt: No such file");
    assert_contains(config.credential->identity_unreadable, "c.crt: No such file");
    assert_int_equal(notices.count, 2);
}

static void equal_credentials_are_one(void **state) {
    assert_int_equal(load_text(CONTEXT CLUSTER(SERVER) USER("token: t")), 0);
    Credential *first = config.credential, *bare = keyring_without_token(&keyring, first);
    assert_null(bare->token);
    assert_ptr_equal(keyring_without_token(&keyring, first), bare);
    assert_int_equal(load("config", nullptr), 0);
    assert_ptr_equal(config.credential, first);
    assert_int_equal(load_text(CONTEXT CLUSTER(SERVER) USER("token: other")), 0);
    assert_ptr_not_equal(config.credential, first);
}

static void only_the_users_own_plugin_is_kept(void **state) {
    assert_int_equal(load_text(CONTEXT CLUSTER(SERVER) USER("token: t, exec: {command: p}")), 0);
    assert_int_equal(config.plugin.command.count, 0);
    assert_int_equal(load_text(CONTEXT CLUSTER(SERVER) USER("exec: {command: p}")), 0);
    assert_int_equal(config.plugin.command.count, 1);

    AUTO_CLEAR(lines_clear) Lines files = lines_split("/config", ":");
    AUTO_CLEAR(kubeconfig_clear) Kubeconfig found = {};
    assert_int_equal(
        kubeconfig_load(&(View){.root = directory}, &files, nullptr, &keyring, &found, nullptr), 0);
    assert_int_equal(found.plugin.command.count, 0);
    assert_contains(found.credential->identity_unreadable, "exec plugin p");
}

static int run_plugin(const char *script) {
    put("sub/plugin", script);
    chmod("sub/plugin", 0700);
    put("sub/config", CONTEXT CLUSTER(SERVER)
                          USER("exec: {command: ./plugin, args: [one], provideClusterInfo: true, "
                               "env: [{name: HOME, value: two}]}"));
    assert_int_equal(load("sub/config", nullptr), 0);
    return exec_plugin_run(&config.plugin, config.credential, &error);
}

static void a_plugin_supplies_the_token(void **state) {
    assert_true(run_plugin("#!/bin/sh\nexit 3") < 0);
    assert_contains(error.message, "plugin failed");
    assert_true(run_plugin("#!/bin/sh\nexec yes") < 0);
    assert_contains(error.message, "limit of 1 MiB");
    assert_true(run_plugin("#!/bin/sh\necho {}") < 0);
    assert_contains(error.message, "neither a token");
    assert_int_equal(run_plugin("#!/bin/sh\ncase $KUBERNETES_EXEC_INFO in *api.test*)\n"
                                "echo \"{status: {token: $1-$HOME}}\"; esac"),
                     0);
    assert_string_equal(config.credential->token, "one-two");
    assert_null(config.credential->identity_unreadable);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, enter, leave)
    const struct CMUnitTest tests[] = {
        TEST(the_first_file_wins_the_whole_entry),
        TEST(a_server_without_a_scheme_gets_no_credential),
        TEST(a_readable_token_file_beats_the_token),
        TEST(mistakes_are_named_with_their_line),
        TEST(a_missing_file_is_a_gap_and_no_error),
        TEST(equal_credentials_are_one),
        TEST(only_the_users_own_plugin_is_kept),
        TEST(a_plugin_supplies_the_token),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
