#include "tests/unit/unit.h"

#include "prober/dial/http_reply.h"

static const struct {
    const char *bytes;
    ReplyState state;
    int status;
    const char *body;
} replies[] = {
    {"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nokmore", REPLY_COMPLETE, 200, "ok"},
    {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 None\r\n\r\n", REPLY_COMPLETE, 204, ""},
    {"HTTP/1.0 500 No\n\n[-]etcd failed", REPLY_BODY_TO_EOF, 500, "[-]etcd failed"},
    {"HTTP/1.1 503 No\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nab\r\nA\r\n0123456789\r\n0\r\n",
     REPLY_COMPLETE, 503, "ab0123456789"},
    {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort", REPLY_BODY, 200, "short"},
    {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", REPLY_INVALID, 200, ""},
    {"HTTP/1.1 2000 OK\r\n", REPLY_INVALID, 0, ""},
    {"SSH-2.0", REPLY_INVALID, 0, ""},
};

static void any_segmentation_reads_alike(void **state) {
    unsigned seed = 1;
    for (int round = 0; round < 200; round++)
        FOREACH_STATIC (expected, replies) {
            AUTO_CLEAR(http_reply_clear) HttpReply reply = {};
            for (const char *at = expected->bytes; *at;) {
                size_t size = strnlen(at, 1 + (size_t)(rand_r(&seed) % (round + 1)));
                http_reply_feed(&reply, at, size);
                at += size;
            }
            assert_int_equal(reply.state, expected->state);
            assert_int_equal(reply.status, expected->status);
            assert_string_equal(reply.body.size ? reply.body.data : "", expected->body);
        }
}

static void the_date_is_read(void **state) {
    static const char head[] = "HTTP/1.1 200 OK\r\nDate: Fri, 01 Jan 2027 00:00:01 GMT\r\n";
    AUTO_CLEAR(http_reply_clear) HttpReply reply = {};
    http_reply_feed(&reply, head, sizeof head - 1);
    assert_string_equal(time_text(reply.date).text, "2027-01-01T00:00:01Z");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_segmentation_reads_alike),
        cmocka_unit_test(the_date_is_read),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
