/* The proxy stage: a tunnel by HTTP CONNECT or by SOCKS5. */
#include "prober/dial/steps.h"

#include <openssl/evp.h>

const Url *dial_proxy(const Dial *dial) {
    const Proxy *proxy = &dial->order.path->proxy;
    return proxy_used(proxy) && !dial->order.direct ? &proxy->url : nullptr;
}

static bool has_http_proxy(const Dial *dial) {
    return dial_proxy(dial) && scheme_is_http(dial_proxy(dial)->scheme);
}

bool dial_is_forwarded(const Dial *dial) {
    const Path *path = dial->order.path;
    return has_http_proxy(dial) && path->url.scheme == SCHEME_HTTP && !path->grpc_only;
}

char *proxy_authorization(const Url *proxy) {
    if (!proxy->user)
        return xstrdup("");
    AUTO_FREE char *pair = text_format("%s:%s", proxy->user, proxy->password);
    AUTO_FREE unsigned char *encoded = xmalloc(strlen(pair) * 2 + 8);
    EVP_EncodeBlock(encoded, (unsigned char *)pair, (int)strlen(pair));
    return text_format("Proxy-Authorization: Basic %s\r\n", encoded);
}

static bool wants_connect(const Dial *dial) {
    return has_http_proxy(dial) && !dial_is_forwarded(dial);
}

static void begin_connect(Dial *dial) {
    AUTO_FREE char *target = url_endpoint(&dial->order.path->url);
    AUTO_FREE char *authorization = proxy_authorization(dial_proxy(dial));
    AUTO_FREE char *request = text_format("CONNECT %s HTTP/1.1\r\nHost: %s\r\n"
                                          "User-Agent: whyconn/" WHYCONN_VERSION "\r\n%s\r\n",
                                          target, target, authorization);
    layer_write(dial_top(dial), request, strlen(request));
    dial->reply.head_only = true;
}

static Progress advance_connect(Dial *dial) {
    Progress progress = dial_read_reply(dial);
    if (progress != PROGRESS_NEXT)
        return progress;
    if (dial->reply.status != 200)
        return dial_end_with(dial, ENDING_DENIED, "%s", dial->reply.status_line);
    http_reply_clear(&dial->reply);
    return PROGRESS_NEXT;
}

const Step step_connect_tunnel = {STAGE_PROXY, wants_connect, begin_connect, advance_connect};

/* RFC 1928 and 1929. */
enum {
    SOCKS_VERSION = 5,
    SOCKS_NO_LOGIN = 0,
    SOCKS_PASSWORD = 2,
    SOCKS_IPV4 = 1,
    SOCKS_NAME = 3,
    SOCKS_IPV6 = 4,
};

enum {
    AWAITS_METHOD,
    AWAITS_LOGIN,
    AWAITS_TUNNEL,
};

static bool wants_socks(const Dial *dial) {
    return dial_proxy(dial) && dial_proxy(dial)->scheme == SCHEME_SOCKS5;
}

static void write_byte(Dial *dial, unsigned byte) {
    layer_write(dial_top(dial), &(uint8_t){(uint8_t)byte}, 1);
}

static void write_counted(Dial *dial, const char *text) {
    size_t size = strnlen(text, UINT8_MAX);
    write_byte(dial, (unsigned)size);
    layer_write(dial_top(dial), text, size);
}

static void begin_socks(Dial *dial) {
    bool login = dial_proxy(dial)->user;
    uint8_t offer[] = {SOCKS_VERSION, login ? 2 : 1, SOCKS_NO_LOGIN, SOCKS_PASSWORD};
    layer_write(dial_top(dial), offer, login ? 4 : 3);
}

static void ask_for_tunnel(Dial *dial) {
    const Url *target = &dial->order.path->url;
    layer_write(dial_top(dial), (uint8_t[]){SOCKS_VERSION, 1, 0}, 3);
    Address literal;
    if (url_literal(target, &literal)) {
        write_byte(dial, literal.family == AF_INET ? SOCKS_IPV4 : SOCKS_IPV6);
        layer_write(dial_top(dial), literal.bytes, address_size(&literal));
    } else {
        write_byte(dial, SOCKS_NAME);
        write_counted(dial, target->host);
    }
    write_byte(dial, target->port >> 8);
    write_byte(dial, target->port);
    dial->exchanges = AWAITS_TUNNEL;
}

/* How long the awaited message is, as far as its start tells. */
static size_t socks_size(const Dial *dial) {
    const Buffer *got = &dial->attempt->reply;
    if (dial->exchanges != AWAITS_TUNNEL || got->size < 2 || got->data[1])
        return 2;
    if (got->size < 5)
        return 5;
    uint8_t type = (uint8_t)got->data[3];
    return 6U + (type == SOCKS_IPV4 ? 4U : type == SOCKS_IPV6 ? 16U : 1U + (uint8_t)got->data[4]);
}

static Progress take_socks_message(Dial *dial, uint8_t version, uint8_t code) {
    static const char *const refusals[] = {
        "",
        "general failure",
        "not allowed by its rules",
        "network unreachable",
        "host unreachable",
        "connection refused",
        "TTL expired",
    };
    const Url *proxy = dial_proxy(dial);
    if (dial->exchanges != AWAITS_LOGIN && version != SOCKS_VERSION)
        return dial_end_with(dial, ENDING_GARBLED, "its reply is not SOCKS5");
    if (dial->exchanges == AWAITS_TUNNEL)
        return code ? dial_end_with(dial, ENDING_DENIED, "SOCKS5 error %u %s", code,
                                    code < COUNT_OF(refusals) ? refusals[code] : "")
                    : PROGRESS_NEXT;
    if (!code) {
        ask_for_tunnel(dial);
    } else if (dial->exchanges == AWAITS_METHOD && code == SOCKS_PASSWORD && proxy->user) {
        write_byte(dial, 1);
        write_counted(dial, proxy->user);
        write_counted(dial, proxy->password);
        dial->exchanges = AWAITS_LOGIN;
    } else {
        return dial_end_with(dial, ENDING_DENIED, "SOCKS5 login required or refused");
    }
    return PROGRESS_WAIT;
}

static Progress advance_socks(Dial *dial) {
    Buffer *got = &dial->attempt->reply;
    Progress progress = PROGRESS_WAIT;
    while (progress == PROGRESS_WAIT) {
        char bytes[6 + 1 + UINT8_MAX];
        ssize_t result = layer_read(dial_top(dial), bytes, socks_size(dial) - got->size);
        if (result <= 0)
            return dial_no_data(dial, result);
        buffer_add(got, bytes, (size_t)result);
        if (got->size == socks_size(dial)) {
            progress = take_socks_message(dial, (uint8_t)got->data[0], (uint8_t)got->data[1]);
            buffer_clear(got);
        }
    }
    return progress;
}

const Step step_socks_tunnel = {STAGE_PROXY, wants_socks, begin_socks, advance_socks};
