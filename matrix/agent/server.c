#include "matrix/agent/server.h"

#include "matrix/agent/door.h"
#include "prober/path.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <strings.h>

enum {
    HEAD_LIMIT = 16 << 10,
    BACKLOG = 512,
    HTTP_UNAUTHORIZED = 401,
};

struct Server {
    const Secrets *secrets;
    const Page *pages;
    void *user;
    struct evhttp *http;
    Door *door;
    uint64_t refusals;
};

typedef struct evhttp_request Exchange;

static const char *header_in(Exchange *exchange, const char *name) {
    return evhttp_find_header(evhttp_request_get_input_headers(exchange), name);
}

static void header_out(Exchange *exchange, const char *name, const char *value) {
    evhttp_add_header(evhttp_request_get_output_headers(exchange), name, value);
}

static bool has_token(const Server *server, Exchange *exchange) {
    static const char scheme[] = "Bearer ";
    const char *authorization = header_in(exchange, "Authorization");
    if (authorization && !strncasecmp(authorization, scheme, strlen(scheme)) &&
        secrets_admit(server->secrets, authorization + strlen(scheme)))
        return true;
    return secrets_admit(server->secrets, header_in(exchange, "X-Whyconn-Token"));
}

/* As much padding goes back as came, so that full-size packets travel both ways. */
static int answer_health(Exchange *exchange) {
    const char *padding = header_in(exchange, PADDING_HEADER);
    if (padding) {
        AUTO_FREE char *zeros = text_format("%0*d", (int)strnlen(padding, MOST_PADDING), 0);
        header_out(exchange, PADDING_HEADER, zeros);
    }
    evbuffer_add_printf(evhttp_request_get_output_buffer(exchange), "ok\n");
    return HTTP_OK;
}

static void free_text(const void *text, size_t size, void *user) {
    free((void *)text);
}

static int answer_page(const Server *server, const Page *page, Exchange *exchange) {
    char *text;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    bool printed = page->print(out, server->user);
    if (fclose(out) != 0)
        out_of_memory();
    if (!printed) {
        free(text);
        header_out(exchange, "Retry-After", "1");
        return HTTP_SERVUNAVAIL;
    }
    evbuffer_add_reference(evhttp_request_get_output_buffer(exchange), text, size, free_text,
                           nullptr);
    header_out(exchange, "Content-Type", page->type);
    return HTTP_OK;
}

static int answer(Server *server, Exchange *exchange) {
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(exchange));
    bool reads = evhttp_request_get_command(exchange) == EVHTTP_REQ_GET;
    if (reads && text_equal(path, "/healthz"))
        return answer_health(exchange);
    if (!has_token(server, exchange)) {
        server->refusals++;
        header_out(exchange, "WWW-Authenticate", "Bearer");
        return HTTP_UNAUTHORIZED;
    }
    if (!reads) {
        header_out(exchange, "Allow", "GET");
        return HTTP_BADMETHOD;
    }
    for (const Page *page = server->pages; page->path; page++)
        if (text_equal(path, page->path))
            return answer_page(server, page, exchange);
    return HTTP_NOTFOUND;
}

static void on_request(Exchange *exchange, void *user) {
    header_out(exchange, "Connection", "close");
    evhttp_send_reply(exchange, answer(user, exchange), nullptr, nullptr);
}

static struct bufferevent *on_connection(struct event_base *base, void *user) {
    const Server *server = user;
    return door_admit(server->door, server->secrets->context);
}

static struct evconnlistener *listen_on(struct event_base *base, const Address *address) {
    SocketAddress local;
    socklen_t size = address_to_socket(address, &local);
    AUTO_CLOSE int fd = socket(address->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return nullptr;
    evutil_make_listen_socket_reuseable(fd);
    if (address->family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, &local.any, size) < 0)
        return nullptr;
    struct evconnlistener *listener = evconnlistener_new(
        base, nullptr, nullptr, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, BACKLOG, fd);
    fd = listener ? -1 : fd; // NOLINT(clang-analyzer-deadcode.DeadStores): AUTO_CLOSE reads it
    return listener;
}

static int open_port(struct event_base *base, const char *where, struct evconnlistener **listener,
                     Error *error) {
    bool anywhere = *where == ':';
    AUTO_FREE char *text = text_format("%s%s", anywhere ? "[::]" : "", where);
    Address address;
    if (endpoint_parse(text, &address) < 0)
        return fail(error, EINVAL,
                    "--listen: \"%s\" is not like :9753, 192.0.2.2:9753 or [2001:db8::2]:9753",
                    where);
    *listener = listen_on(base, &address);
    if (!*listener && anywhere && errno == EAFNOSUPPORT)
        *listener = listen_on(base, &(Address){.family = AF_INET, .port = address.port});
    return *listener ? 0 : fail(error, errno, "cannot listen on %s: %m", where);
}

int server_start(struct event_base *base, const char *where, const Secrets *secrets,
                 const Page *pages, void *user, Server **server, Error *error) {
    struct evconnlistener *listener;
    int result = open_port(base, where, &listener, error);
    if (result < 0)
        return result;
    struct evhttp *http = must(evhttp_new(base));
    *server = NEW(Server);
    **server = (Server){secrets, pages, user, http, door_new(listener)};
    must(evhttp_bind_listener(http, listener));
    evhttp_set_bevcb(http, on_connection, *server);
    evhttp_set_gencb(http, on_request, *server);
    evhttp_set_default_content_type(http, "text/plain");
    evhttp_set_max_headers_size(http, HEAD_LIMIT);
    evhttp_set_max_body_size(http, 0);
    return 0;
}

void server_free(Server *server) {
    if (!server)
        return;
    door_free(server->door);
    evhttp_free(server->http);
    free(server);
}

uint64_t server_refusals(const Server *server) {
    return server->refusals;
}
