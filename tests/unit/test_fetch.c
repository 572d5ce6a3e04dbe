/* Plain HTTP on loopback. The lab tests of discovery cover TLS and proxies. */
#include "tests/unit/unit.h"

#include "matrix/fetch.h"

#include <event2/buffer.h>
#include <event2/http.h>

static struct event_base *base;
static struct evhttp *server;
static Fetcher *fetcher;
static Address address;
static Lines requests;
static Buffer outcome;

static const char *header(struct evhttp_request *request, const char *name) {
    const char *value = evhttp_find_header(evhttp_request_get_input_headers(request), name);
    return value ? value : "none";
}

static void serve(struct evhttp_request *request, void *user) {
    const char *path = evhttp_request_get_uri(request);
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    lines_add(&requests, "%s", path);
    if (text_equal(path, "/silent"))
        return;
    evbuffer_add_printf(body, "%s %s %s ", header(request, "Authorization"),
                        header(request, "X-Test"),
                        evhttp_request_get_command(request) == EVHTTP_REQ_PUT ? "PUT" : "other");
    evbuffer_add_buffer(body, evhttp_request_get_input_buffer(request));
    evhttp_add_header(evhttp_request_get_output_headers(request), "Location", "/elsewhere");
    evhttp_send_reply(request, text_equal(path, "/moved") ? 302 : 200, "Test", nullptr);
}

static int start(void **state) {
    base = must(event_base_new());
    server = must(evhttp_new(base));
    evhttp_set_gencb(server, serve, nullptr);
    SocketAddress bound;
    int fd =
        evhttp_bound_socket_get_fd(must(evhttp_bind_socket_with_handle(server, "127.0.0.1", 0)));
    getsockname(fd, &bound.any, &(socklen_t){sizeof bound});
    address = address_from_socket(&bound.any);
    fetcher = fetcher_new(base);
    return setenv("http_proxy", "http://127.0.0.1:1", true);
}

static int stop(void **state) {
    fetcher_free(fetcher);
    evhttp_free(server);
    event_base_free(base);
    lines_clear(&requests);
    buffer_clear(&outcome);
    return 0;
}

static void on_done(const Reply *reply, void *user) {
    buffer_format(&outcome, "[%d %s]", reply->status,
                  reply->problem ? reply->problem : reply->body.data);
    event_base_loopbreak(base);
}

static Fetch *begin(const char *path, Request request) {
    AUTO_CLEAR(url_clear) Url url = url_make(SCHEME_HTTP, "unresolved.test", address.port, path);
    request.url = &url;
    request.address = address;
    return fetch_start(fetcher, &request, on_done, nullptr);
}

static const char *fetch(const char *path, Request request) {
    begin(path, request);
    event_base_dispatch(base);
    return outcome.data;
}

static void it_sends_what_it_is_given_but_no_token_in_the_clear(void **state) {
    AUTO(credential_unref) Credential *credential = credential_new();
    credential_set_token(credential, "secret", "test", nullptr);
    Request request = {.credential = credential,
                       .method = "PUT",
                       .headers = {"X-Test: yes"},
                       .body = "{}",
                       .limit = 100};
    assert_string_equal(fetch("/", request), "[200 none yes PUT {}]");
}

static void it_follows_no_redirect(void **state) {
    assert_contains(fetch("/moved", (Request){.limit = 100}), "[302 ");
    assert_int_equal(requests.count, 1);
}

static void it_keeps_to_the_limit_and_the_deadline(void **state) {
    assert_contains(fetch("/", (Request){.limit = 5}), "larger than the limit");
    assert_contains(fetch("/silent", (Request){.deadline = clock_monotonic() + 50 * MILLISECOND}),
                    "[0 no complete answer came in time]");
}

static bool take_one_piece(const char *bytes, size_t size, void *user) {
    buffer_add(&outcome, bytes, size);
    return false;
}

static void a_stream_bypasses_the_limit(void **state) {
    assert_string_equal(fetch("/", (Request){.stream = take_one_piece}), "none none other [200 ]");
}

static void what_is_cancelled_or_left_never_calls_back(void **state) {
    fetch_cancel(begin("/", (Request){.limit = 1}));
    assert_string_equal(fetch("/", (Request){.limit = 100}), "[200 none none other ]");
    begin("/silent", (Request){});
}

int main(void) {
    if (!getenv("WHYCONN_ISOLATED")) {
        puts("This opens sockets: run it through tests/isolate.");
        return 77;
    }
#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)
    const struct CMUnitTest tests[] = {
        TEST(it_sends_what_it_is_given_but_no_token_in_the_clear),
        TEST(it_follows_no_redirect),
        TEST(it_keeps_to_the_limit_and_the_deadline),
        TEST(a_stream_bypasses_the_limit),
        TEST(what_is_cancelled_or_left_never_calls_back),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
