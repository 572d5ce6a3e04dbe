/* What the two ends of a connection said: a PROXY header, a CONNECT, a TLS handshake, or the
 * start of plain HTTP. It is fed each end's bytes in order, in pieces of any size, and gathers
 * the same facts however they were cut. A zeroed Dialogue has heard nothing. */
#pragma once

#include "capture/glossary.h"
#include "prober/wire.h"

#include <sys/param.h>

typedef enum Language : uint8_t {
    LANGUAGE_NONE, /* too little was said yet */
    LANGUAGE_TLS,
    LANGUAGE_HTTP,
    LANGUAGE_OTHER,
} Language;

/* What the next bytes are. */
typedef enum Expect : uint8_t {
    EXPECT_OPENING,
    EXPECT_PROXY_LINE,
    EXPECT_PROXY_BINARY,
    EXPECT_HEAD_END,
    EXPECT_RECORD_HEADER,
    EXPECT_RECORD_BODY,
    EXPECT_NOTHING, /* the rest is of no interest */
} Expect;

/* The landmarks of a dialogue, for drawing it. */
typedef enum Said : uint8_t {
    SAID_NOTHING,
    SAID_ENCRYPTED,
    SAID_PROXY_HEADER,
    SAID_CONNECT,
    SAID_HTTP,
    SAID_CERTIFICATE,
    SAID_SERVER_HELLO,
    SAID_CLIENT_HELLO,
    SAID_SEALED_ALERT,
    SAID_ALERT,
} Said;

enum {
    OPENING_SIZE = 16,
    /* Under TLS 1.3 every record looks like data, but its size gives an alert away. */
    SEALED_ALERT_SIZE = 2 + 1 + 16,
};

/* One end's part. */
typedef struct Speech {
    Language language; /* after any PROXY header and CONNECT */
    bool lost;         /* bytes that mattered were not captured */
    bool proxy_header, tunnel;
    uint16_t http_status;
    bool hello, certificate_request, certificate;
    bool cipher_changed;
    bool finished; /* before TLS 1.3: it sent an encrypted handshake message */
    bool fatal;    /* it sent a fatal alert in the clear */
    bool sealed_alert;
    uint8_t alert;
    uint16_t first_sealed; /* the size of its first record that looks like data, or 0 */
    uint8_t opening[OPENING_SIZE], opening_size;
    Said said; /* the chief landmark since this was last cleared */

    /* The offsets of the part that holds no secret: the PROXY header and the TLS handshake. */
    uint32_t public_from, public_until;
    bool private; /* that part has ended */

    Expect expect;
    uint8_t header[5], header_size;
    uint8_t message_header[4], message_header_size;
    uint32_t offset;
    uint32_t left;         /* of the record or PROXY header; or line ends seen in a row */
    uint32_t message_left; /* of the handshake message */
    uint16_t gathered, gather_size;
    uint8_t *gather; /* the message's start, on loan from the glossary */
} Speech;

typedef struct Dialogue {
    Speech ends[2];
    uint16_t version;
    /* The size of the server's first such record after the client's first, or 0. */
    uint16_t sealed_answer;
    bool answered_farewell; /* the client had sent an alert or closed by then */
    bool client_closed;     /* the caller sets this */
    const char *server_name;
    GlossaryCertificate *leaf;
} Dialogue;

/* It uses up the bytes. */
void dialogue_hear(Dialogue *dialogue, End end, Cursor *bytes, Glossary *glossary);
/* Gives up on an end whose bytes cannot be placed. */
void dialogue_lose(Dialogue *dialogue, End end);
/* Whether the TLS handshake has succeeded. */
bool dialogue_secured(const Dialogue *dialogue);
void dialogue_clear(Dialogue *dialogue, Glossary *glossary);

/* For dialogue.c: goes on for as long as a record's header or body is expected. */
void records_hear(Dialogue *dialogue, End end, Cursor *bytes, Glossary *glossary);

static inline void speech_lose(Speech *speech) {
    speech->lost |= speech->expect != EXPECT_NOTHING;
    speech->expect = EXPECT_NOTHING;
}

/* Moves bytes into `to` until it holds `wanted`, and returns whether it does. */
static inline bool speech_collect(Speech *speech, Cursor *bytes, uint8_t *to, uint8_t *size,
                                  uint8_t wanted) {
    if (!*size && cursor_peek(bytes, wanted)) {
        memcpy(to, cursor_take(bytes, wanted), wanted);
        *size = wanted;
        return true;
    }
    while (*size < wanted && bytes->size)
        to[(*size)++] = cursor_u8(bytes);
    if (*size < wanted && bytes->missing) {
        cursor_skip(bytes, MIN((size_t)(wanted - *size), bytes->missing));
        speech_lose(speech);
    }
    return *size == wanted;
}

static inline void speech_mark(Speech *speech, Said said) {
    if (said > speech->said)
        speech->said = said;
}
