#include "matrix/fetch.h"

#include "prober/dial/trust.h"

#include <curl/curl.h>
#include <sys/queue.h>

struct Fetcher {
    struct event_base *base;
    CURLM *multi;
    struct event *timer;
    LIST_HEAD(, Fetch) fetches;
};

struct Fetch {
    LIST_ENTRY(Fetch) link;
    Fetcher *fetcher;
    CURL *easy;
    struct curl_slist *headers, *redirection, *resolved;
    size_t limit;
    FetchStream *stream;
    void (*began)(void *user);
    FetchDone *done;
    void *user;
    Buffer body;
    bool too_large, stopped;
    char message[CURL_ERROR_SIZE];
};

static int status_of(const Fetch *fetch) {
    long status = 0;
    curl_easy_getinfo(fetch->easy, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *user) {
    Fetch *fetch = user;
    if (fetch->stream && status_of(fetch) == 200)
        fetch->stopped = !fetch->stream(bytes, size, fetch->user);
    else if (!(fetch->too_large = size > fetch->limit - fetch->body.size))
        buffer_add(&fetch->body, bytes, size);
    return fetch->stopped || fetch->too_large ? 0 : size;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature
static size_t on_header(char *line, size_t one, size_t size, void *user) {
    const Fetch *fetch = user;
    if (fetch->began && size <= strlen("\r\n") && status_of(fetch) == 200)
        fetch->began(fetch->user);
    return size;
}

void fetch_cancel(Fetch *fetch) {
    LIST_REMOVE(fetch, link);
    curl_multi_remove_handle(fetch->fetcher->multi, fetch->easy);
    curl_easy_cleanup(fetch->easy);
    curl_slist_free_all(fetch->headers);
    curl_slist_free_all(fetch->redirection);
    curl_slist_free_all(fetch->resolved);
    buffer_clear(&fetch->body);
    free(fetch);
}

static char *describe_failure(const Fetch *fetch, CURLcode code) {
    if (code == CURLE_OUT_OF_MEMORY)
        out_of_memory();
    if (code == CURLE_OK || fetch->stopped)
        return nullptr;
    if (fetch->too_large)
        return text_format("the reply is larger than the limit of %zu KiB", fetch->limit / 1024);
    if (code == CURLE_OPERATION_TIMEDOUT)
        return xstrdup("no complete answer came in time");
    return xstrdup(*fetch->message ? fetch->message : curl_easy_strerror(code));
}

static void complete(Fetch *fetch, CURLcode code) {
    AUTO_FREE char *problem = describe_failure(fetch, code);
    buffer_add(&fetch->body, "", 0);
    Reply reply = {.problem = problem, .status = status_of(fetch), .body = fetch->body};
    FetchDone *done = fetch->done;
    void *user = fetch->user;
    fetch->body = (Buffer){};
    fetch_cancel(fetch);
    done(&reply, user);
    buffer_clear(&reply.body);
}

static void on_event(evutil_socket_t fd, short events, void *user) {
    Fetcher *fetcher = user;
    int ready =
        (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0);
    int left;
    curl_multi_socket_action(fetcher->multi, fd < 0 ? CURL_SOCKET_TIMEOUT : fd, ready, &left);
    for (const CURLMsg *message; (message = curl_multi_info_read(fetcher->multi, &left));) {
        char *fetch;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &fetch);
        complete((Fetch *)fetch, message->data.result);
    }
}

static int watch_socket(CURL *easy, curl_socket_t fd, int wanted, void *user, void *watched) {
    Fetcher *fetcher = user;
    struct event *event = nullptr;
    if (watched)
        event_free(watched);
    if (wanted != CURL_POLL_REMOVE) {
        int events =
            (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
        event = must(event_new(fetcher->base, fd, (short)(events | EV_PERSIST), on_event, fetcher));
        event_add(event, nullptr);
    }
    curl_multi_assign(fetcher->multi, fd, event);
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *user) {
    const Fetcher *fetcher = user;
    struct timeval delay = duration_timeval(milliseconds * MILLISECOND);
    return milliseconds < 0 ? evtimer_del(fetcher->timer) : evtimer_add(fetcher->timer, &delay);
}

static void wake(Fetcher *fetcher) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        out_of_memory();
    fetcher->multi = must(curl_multi_init());
    fetcher->timer = must(evtimer_new(fetcher->base, on_event, fetcher));
    curl_multi_setopt(fetcher->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(fetcher->multi, CURLMOPT_SOCKETDATA, fetcher);
    curl_multi_setopt(fetcher->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(fetcher->multi, CURLMOPT_TIMERDATA, fetcher);
}

Fetcher *fetcher_new(struct event_base *base) {
    Fetcher *fetcher = NEW(Fetcher);
    fetcher->base = base;
    return fetcher;
}

void fetcher_free(Fetcher *fetcher) {
    if (fetcher && fetcher->multi) {
        for (Fetch *fetch = LIST_FIRST(&fetcher->fetches), *next; fetch; fetch = next) {
            next = LIST_NEXT(fetch, link);
            fetch_cancel(fetch);
        }
        curl_multi_cleanup(fetcher->multi);
        event_free(fetcher->timer);
        curl_global_cleanup();
    }
    free(fetcher);
}

PRINTF_LIKE(2, 3) static void list_add(struct curl_slist **list, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *item = text_vformat(format, arguments);
    va_end(arguments);
    *list = must(curl_slist_append(*list, item));
}

static void set_proxy(Fetch *fetch, const Url *proxy, const Address *address) {
    AUTO_FREE char *endpoint = url_endpoint(proxy);
    /* Go leaves names to a SOCKS proxy. */
    AUTO_FREE char *url =
        proxy->scheme == SCHEME_SOCKS5 ? text_format("socks5h://%s", endpoint) : url_text(proxy);
    curl_easy_setopt(fetch->easy, CURLOPT_PROXY, url);
    curl_easy_setopt(fetch->easy, CURLOPT_PROXYUSERNAME, proxy->user);
    curl_easy_setopt(fetch->easy, CURLOPT_PROXYPASSWORD, proxy->password);
    Address literal;
    if (address->family && !url_literal(proxy, &literal))
        list_add(&fetch->resolved, "%s:%s", endpoint, address_host_text(address).text);
    curl_easy_setopt(fetch->easy, CURLOPT_RESOLVE, fetch->resolved);
}

/* libcurl verifies the name in its URL, so that is the server name, and the real destination is
 * given apart. */
static void set_route(Fetch *fetch, const Request *request) {
    Url named = *request->url;
    if (request->server_name && scheme_is_tls(named.scheme))
        named.host = (char *)request->server_name;
    AUTO_FREE char *url = url_text(&named), *endpoint = url_endpoint(request->url);
    curl_easy_setopt(fetch->easy, CURLOPT_URL, url);
    curl_easy_setopt(fetch->easy, CURLOPT_PATH_AS_IS, 1L);
    list_add(&fetch->headers, "Host: %s", endpoint);

    /* Empty strings keep the environment out. */
    curl_easy_setopt(fetch->easy, CURLOPT_PROXY, "");
    curl_easy_setopt(fetch->easy, CURLOPT_NOPROXY, "");
    bool proxied = request->proxy && proxy_used(request->proxy);
    if (proxied)
        set_proxy(fetch, &request->proxy->url, &request->address);
    Address address = address_with_port(&request->address, named.port);
    if (!proxied && address.family)
        list_add(&fetch->redirection, "::%s", address_text(&address).text);
    else if (named.host != request->url->host)
        list_add(&fetch->redirection, "::%s", endpoint);
    curl_easy_setopt(fetch->easy, CURLOPT_CONNECT_TO, fetch->redirection);
}

static void set_pem(const Fetch *fetch, CURLoption option, const Buffer *pem) {
    struct curl_blob blob = {.data = pem->data, .len = pem->size, .flags = CURL_BLOB_COPY};
    curl_easy_setopt(fetch->easy, option, &blob);
}

static void set_credential(Fetch *fetch, const Credential *credential) {
    if (credential->ca_pem.size || credential->insecure || credential->ca_unreadable) {
        /* A configured CA replaces the system's roots, even one that could not be read. */
        curl_easy_setopt(fetch->easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(fetch->easy, CURLOPT_CAPATH, NULL);
    }
    if (credential->ca_pem.size)
        set_pem(fetch, CURLOPT_CAINFO_BLOB, &credential->ca_pem);
    if (credential->chain) {
        set_pem(fetch, CURLOPT_SSLCERT_BLOB, &credential->certificate_pem);
        set_pem(fetch, CURLOPT_SSLKEY_BLOB, &credential->key_pem);
    }
    if (credential->insecure) {
        curl_easy_setopt(fetch->easy, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(fetch->easy, CURLOPT_SSL_VERIFYHOST, 0L);
    } else if (credential->token) {
        list_add(&fetch->headers, "Authorization: Bearer %s", credential->token);
    }
}

static void set_message(Fetch *fetch, const Request *request) {
    FOREACH_STATIC (header, request->headers)
        if (*header)
            list_add(&fetch->headers, "%s", *header);
    curl_easy_setopt(fetch->easy, CURLOPT_HTTPHEADER, fetch->headers);
    curl_easy_setopt(fetch->easy, CURLOPT_USERAGENT, "whyconn/" WHYCONN_VERSION);
    curl_easy_setopt(fetch->easy, CURLOPT_ACCEPT_ENCODING, "gzip");
    if (request->http1)
        curl_easy_setopt(fetch->easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    if (!request->method && !request->body)
        return;
    curl_easy_setopt(fetch->easy, CURLOPT_COPYPOSTFIELDS, request->body ? request->body : "");
    curl_easy_setopt(fetch->easy, CURLOPT_CUSTOMREQUEST, request->method);
}

static void set_behaviour(Fetch *fetch, const Request *request) {
    CURL *easy = fetch->easy;
    curl_easy_setopt(easy, CURLOPT_PRIVATE, fetch);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, fetch);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, fetch);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, fetch->message);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* A watch may be silent for long, so only this notices that its server is gone. */
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, 5L);
    /* Under HTTP/2, requests that start together then share one handshake. */
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_EC_CURVES, "X25519:P-256:P-384");
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS,
                     (long)(request->connect_patience / MILLISECOND));
    usec_t left = (request->deadline - clock_monotonic()) / MILLISECOND;
    if (request->deadline)
        curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, left > 0 ? (long)left : 1L);
}

Fetch *fetch_start(Fetcher *fetcher, const Request *request, FetchDone *done, void *user) {
    if (!fetcher->multi)
        wake(fetcher);
    Fetch *fetch = NEW(Fetch);
    *fetch = (Fetch){.fetcher = fetcher,
                     .easy = must(curl_easy_init()),
                     .limit = request->limit,
                     .stream = request->stream,
                     .began = request->began,
                     .done = done,
                     .user = user};
    LIST_INSERT_HEAD(&fetcher->fetches, fetch, link);
    set_route(fetch, request);
    /* libcurl knows only the place of the bundle on the machine that built it. */
    curl_easy_setopt(fetch->easy, CURLOPT_CAINFO, trust_system_bundle());
    curl_easy_setopt(fetch->easy, CURLOPT_PROXY_CAINFO, trust_system_bundle());
    if (request->credential && scheme_is_tls(request->url->scheme))
        set_credential(fetch, request->credential);
    set_message(fetch, request);
    set_behaviour(fetch, request);
    if (curl_multi_add_handle(fetcher->multi, fetch->easy) != CURLM_OK)
        out_of_memory();
    return fetch;
}

json_t *reply_json(const Reply *reply) {
    json_t *json = json_loadb(reply->body.data, reply->body.size, 0, nullptr);
    if (json_is_object(json))
        return json;
    json_decref(json);
    return nullptr;
}
