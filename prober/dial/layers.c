/* The layers that carry a dial's bytes: the socket, and up to two TLS sessions stacked on it. */
#include "prober/dial/steps.h"

#include <openssl/err.h>

enum {
    /* No handshake and health reply comes near it; a peer that never stops talking does. */
    RECEIVE_LIMIT = 4 << 20,
    REPLY_SAMPLE = 128,
};

void layers_flush(Dial *dial) {
    Buffer *unsent = &dial->unsent;
    if (!unsent->size)
        return;
    ssize_t sent = send(dial->fd, unsent->data, unsent->size, MSG_NOSIGNAL);
    if (sent >= 0) {
        dial->attempt->tcp.sent += (size_t)sent;
        unsent->size -= (size_t)sent;
        memmove(unsent->data, unsent->data + sent, unsent->size);
    } else if (errno != EAGAIN) {
        /* The peer's alert may still be waiting to be read, and says more than this error. */
        if (!dial->socket_error)
            dial->socket_error = errno;
        unsent->size = 0;
    }
}

static ssize_t socket_read(Dial *dial, void *bytes, size_t size) {
    layers_flush(dial);
    if (dial->attempt->tcp.received > RECEIVE_LIMIT)
        return -(dial->socket_error = EMSGSIZE);
    ssize_t result = recv(dial->fd, bytes, size, 0);
    if (result > 0) {
        dial->attempt->tcp.received += (size_t)result;
        return result;
    }
    if (result < 0 && errno != EAGAIN)
        dial->socket_error = errno;
    return dial->socket_error ? -dial->socket_error : result < 0 ? -EAGAIN : 0;
}

ssize_t layer_tls_result(Layer *layer, int result) {
    switch (SSL_get_error(layer->ssl, result)) {
    case SSL_ERROR_NONE:
        return result;
    case SSL_ERROR_WANT_READ:
        return -EAGAIN;
    case SSL_ERROR_ZERO_RETURN:
        return 0;
    case SSL_ERROR_SYSCALL:
        return -layer->dial->socket_error;
    default:
        return -EPROTO;
    }
}

ssize_t layer_read(Layer *layer, void *bytes, size_t size) {
    if (!layer->ssl)
        return socket_read(layer->dial, bytes, size);
    ERR_clear_error();
    return layer_tls_result(layer, SSL_read(layer->ssl, bytes, (int)size));
}

void layer_write(Layer *layer, const void *bytes, size_t size) {
    if (layer->ssl)
        SSL_write(layer->ssl, bytes, (int)size);
    else
        buffer_add(&layer->dial->unsent, bytes, size);
}

/* OpenSSL reaches the layer below through a BIO whose data is that layer. */

static int below_read(BIO *bio, char *bytes, int size) {
    Layer *below = BIO_get_data(bio);
    Attempt *attempt = below->dial->attempt;
    ssize_t result = layer_read(below, bytes, (size_t)size);
    BIO_clear_retry_flags(bio);
    if (result == -EAGAIN)
        BIO_set_retry_read(bio);
    if (result > 0 && attempt->stage == STAGE_TLS && below + 1 == dial_top(below->dial)) {
        if (!attempt->tls.received)
            buffer_add(&attempt->reply, bytes,
                       result < REPLY_SAMPLE ? (size_t)result : REPLY_SAMPLE);
        attempt->tls.received += (size_t)result;
    }
    return result < 0 ? -1 : (int)result;
}

static int below_write(BIO *bio, const char *bytes, int size) {
    Layer *below = BIO_get_data(bio);
    Attempt *attempt = below->dial->attempt;
    if (attempt->stage == STAGE_TLS && !attempt->tls.hello_size)
        attempt->tls.hello_size = (size_t)size;
    layer_write(below, bytes, (size_t)size);
    return size;
}

static long below_control(BIO *bio, int command, long number, void *pointer) {
    return command == BIO_CTRL_FLUSH;
}

static void note_alert(const SSL *ssl, int where, int value) {
    Layer *layer = SSL_get_app_data(ssl);
    if ((where & SSL_CB_READ_ALERT) == SSL_CB_READ_ALERT && (value & 0xff) != SSL_AD_CLOSE_NOTIFY &&
        (value >> 8 == SSL3_AL_FATAL || SSL_version(ssl) == TLS1_3_VERSION))
        layer->alert = value & 0xff;
}

void layers_push(Dial *dial, SSL *ssl) {
    static BIO_METHOD *method;
    if (!method) {
        method = must(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "layer"));
        BIO_meth_set_read(method, below_read);
        BIO_meth_set_write(method, below_write);
        BIO_meth_set_ctrl(method, below_control);
    }
    BIO *bio = must(BIO_new(method));
    BIO_set_data(bio, dial_top(dial));
    SSL_set_bio(ssl, bio, bio);
    dial->layers[++dial->top] = (Layer){.dial = dial, .ssl = ssl, .alert = -1};
    SSL_set_app_data(ssl, dial_top(dial));
    SSL_set_info_callback(ssl, note_alert);
}

void layers_shut_down(Dial *dial) {
    for (size_t i = dial->top; i > 0; i--)
        if (!(SSL_get_shutdown(dial->layers[i].ssl) & SSL_SENT_SHUTDOWN))
            SSL_shutdown(dial->layers[i].ssl);
    layers_flush(dial);
}

void layers_clear(Dial *dial) {
    for (; dial->top > 0; dial->top--)
        SSL_free(dial_top(dial)->ssl);
    buffer_clear(&dial->unsent);
}

Progress dial_no_data(Dial *dial, ssize_t result) {
    if (result == -EAGAIN)
        return PROGRESS_WAIT;
    if (dial_top(dial)->alert >= 0) {
        dial->attempt->tls.alert = dial_top(dial)->alert;
        return dial_end(dial, ENDING_ALERT);
    }
    if (result == 0)
        return dial_end(dial, ENDING_EOF);
    if (result == -EMSGSIZE)
        return dial_end_with(dial, ENDING_GARBLED, "the peer sent more than %d MiB",
                             RECEIVE_LIMIT >> 20);
    if (result == -EPROTO) {
        const char *reason = ERR_reason_error_string(ERR_peek_error());
        /* Our own alert tells the server what went wrong. */
        layers_flush(dial);
        return dial_end_with(dial, ENDING_GARBLED, "TLS fails: %s", reason ? reason : "no reason");
    }
    return tcp_end_by_errno(dial, (int)-result);
}
