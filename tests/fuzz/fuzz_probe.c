/* Every parser that a probe passes through: targets, proxy variables, name files and the reply. */
#include "matrix/targets.h"
#include "prober/dial/http_reply.h"
#include "prober/dial/name_files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_targets(const Buffer *input) {
    static const TargetOptions options;
    AUTO_CLEAR(plan_clear) Plan plan = {};
    AUTO(targets_free) Targets *targets = nullptr;
    Error error;
    if (targets_open(&options, &plan, &targets, &error) < 0)
        abort();
    targets_add_list(targets, input, "input", &error);
}

static void choose_proxy(const char *text) {
    AUTO_CLEAR(lines_clear) Lines environment = lines_split(text, "\n"), remarks = {};
    AUTO_CLEAR(url_clear) Url target = url_make(SCHEME_HTTPS, "192.0.2.1", 443, "");
    AUTO_CLEAR(proxy_clear) Proxy proxy = proxy_select(&target, &environment, "input", &remarks);
}

static void read_name_files(const char *text) {
    AUTO_CLEAR(resolver_config_clear) ResolverConfig config = resolver_config_parse(text, "a.b");
    AUTO_CLEAR(lines_clear) Lines names = resolver_config_candidates(&config, "api");
    AUTO_CLEAR(hosts_file_clear) HostsFile hosts = hosts_file_parse(text);
    hosts_file_find(&hosts, "api");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_CLEAR(buffer_clear) Buffer input = {};
    buffer_add(&input, data, size);
    read_targets(&input);
    choose_proxy(input.data);
    read_name_files(input.data);
    usec_t duration;
    duration_parse(input.data, &duration);
    free(text_escape(input.data, size));

    AUTO_CLEAR(http_reply_clear) HttpReply reply = {};
    http_reply_feed(&reply, input.data, size / 2);
    http_reply_feed(&reply, input.data + size / 2, size - size / 2);
    return 0;
}
