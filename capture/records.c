/* TLS records, and the handshake messages that are sent in the clear. */
#include "capture/dialogue.h"

#include <openssl/ssl.h>
#include <sys/param.h>

enum {
    /* Above any hello, and any leaf certificate but those with hundreds of names. */
    LONGEST_GATHER = 8192,
    LONGEST_RECORD = 16384 + 2048,
    /* Where the client's part is missing, a server's handshake is taken to end here. */
    LONGEST_FLIGHT = 16384,
};

/* Finds an extension in the list that ends a hello. */
static Cursor find_extension(Cursor *hello, uint16_t wanted) {
    cursor_skip(hello, 2);
    while (hello->size) {
        uint16_t type = cursor_u16(hello);
        Cursor value = cursor_prefixed(hello, 2);
        if (type == wanted)
            return value;
    }
    return *hello;
}

/* Returns the version that opens the hello. */
static uint16_t skip_hello_start(Cursor *hello) {
    uint16_t version = cursor_u16(hello);
    cursor_skip(hello, SSL3_RANDOM_SIZE);
    cursor_prefixed(hello, 1); /* session */
    return version;
}

static void read_client_hello(Dialogue *dialogue, Cursor hello, Glossary *glossary) {
    skip_hello_start(&hello);
    cursor_prefixed(&hello, 2); /* ciphers */
    cursor_prefixed(&hello, 1); /* compression */
    Cursor names = find_extension(&hello, TLSEXT_TYPE_server_name);
    cursor_skip(&names, 3);
    dialogue->server_name = glossary_name(glossary, cursor_prefixed(&names, 2));
}

static void read_server_hello(Dialogue *dialogue, Cursor hello) {
    dialogue->version = skip_hello_start(&hello);
    cursor_skip(&hello, 3); /* cipher and compression */
    Cursor version = find_extension(&hello, TLSEXT_TYPE_supported_versions);
    if (version.size == 2)
        dialogue->version = cursor_u16(&version);
}

static void read_certificates(Dialogue *dialogue, Cursor list, Glossary *glossary) {
    cursor_skip(&list, 3);
    dialogue->leaf = glossary_certificate(glossary, cursor_prefixed(&list, 3));
}

static void read_message(Dialogue *dialogue, uint8_t type, Cursor body, Glossary *glossary) {
    if (type == SSL3_MT_CLIENT_HELLO)
        read_client_hello(dialogue, body, glossary);
    else if (type == SSL3_MT_SERVER_HELLO)
        read_server_hello(dialogue, body);
    else
        read_certificates(dialogue, body, glossary);
}

/* Notes the message, and returns whether its body is wanted. */
static bool begin_message(Speech *speech, End end) {
    Cursor header = cursor_of(speech->message_header, sizeof speech->message_header);
    uint8_t type = cursor_u8(&header);
    speech->message_left = cursor_number(&header, 3);
    if (type == (end == END_CLIENT ? SSL3_MT_CLIENT_HELLO : SSL3_MT_SERVER_HELLO)) {
        speech_mark(speech, end == END_CLIENT ? SAID_CLIENT_HELLO : SAID_SERVER_HELLO);
        return speech->hello = true;
    }
    speech->certificate_request |= type == SSL3_MT_CERTIFICATE_REQUEST;
    if (type != SSL3_MT_CERTIFICATE)
        return false;
    speech_mark(speech, SAID_CERTIFICATE);
    speech->certificate = speech->message_left > 3;
    return end == END_SERVER;
}

/* A body that is all in `bytes` is read where it lies, and any other is gathered. */
static void begin_body(Dialogue *dialogue, Speech *speech, const Cursor *bytes,
                       Glossary *glossary) {
    speech->gathered = 0;
    speech->gather_size = (uint16_t)MIN(speech->message_left, LONGEST_GATHER);
    const uint8_t *whole = cursor_peek(bytes, speech->gather_size);
    if (whole)
        read_message(dialogue, speech->message_header[0], cursor_of(whole, speech->gather_size),
                     glossary);
    else
        speech->gather = glossary_borrow(glossary, speech->gather_size);
}

static void gather(Dialogue *dialogue, Speech *speech, Cursor part, Glossary *glossary) {
    size_t size = MIN(part.size, (size_t)(speech->gather_size - speech->gathered));
    if (size)
        memcpy(speech->gather + speech->gathered, part.at, size);
    speech->gathered = (uint16_t)(speech->gathered + size);
    if (speech->gathered < speech->gather_size && !part.missing)
        return;
    read_message(dialogue, speech->message_header[0], cursor_of(speech->gather, speech->gathered),
                 glossary);
    glossary_return(glossary, TAKE(speech->gather), speech->gather_size);
}

/* Messages and records begin and end without regard for each other. */
static void hear_messages(Dialogue *dialogue, End end, Cursor *bytes, Glossary *glossary) {
    Speech *speech = &dialogue->ends[end];
    while (cursor_length(bytes) && !speech->lost) {
        if (speech->message_header_size < sizeof speech->message_header) {
            if (!speech_collect(speech, bytes, speech->message_header, &speech->message_header_size,
                                sizeof speech->message_header))
                return;
            if (begin_message(speech, end))
                begin_body(dialogue, speech, bytes, glossary);
        }
        Cursor part = cursor_child(bytes, MIN(speech->message_left, cursor_length(bytes)));
        if (speech->gather)
            gather(dialogue, speech, part, glossary);
        if (!(speech->message_left -= (uint32_t)cursor_length(&part)))
            speech->message_header_size = 0;
    }
}

static void hear_alert(Speech *speech, Cursor *bytes) {
    /* An alert never stands within a message, so it can share the room for a message's header. */
    if (speech->message_header_size > 1)
        speech->message_header_size = 0;
    if (!speech_collect(speech, bytes, speech->message_header, &speech->message_header_size, 2))
        return;
    speech->message_header_size = 0;
    if (speech->message_header[0] != SSL3_AL_FATAL || speech->fatal)
        return;
    speech->fatal = true;
    speech->alert = speech->message_header[1];
    speech_mark(speech, SAID_ALERT);
}

static uint16_t record_size(const Speech *speech) {
    return (uint16_t)(speech->header[3] << 8 | speech->header[4]);
}

/* Under TLS 1.3 a ChangeCipherSpec means nothing, so the size must tell an alert in the clear. */
static bool record_is_clear(const Dialogue *dialogue, const Speech *speech) {
    if (speech->header[0] == SSL3_RT_ALERT)
        return record_size(speech) <= 2;
    return speech->header[0] == SSL3_RT_HANDSHAKE &&
           (!speech->cipher_changed || dialogue->version >= TLS1_3_VERSION);
}

static void begin_sealed_record(Dialogue *dialogue, End end) {
    Speech *speech = &dialogue->ends[end], *client = &dialogue->ends[END_CLIENT];
    uint16_t size = record_size(speech);
    if (end == END_SERVER && client->first_sealed && !dialogue->sealed_answer) {
        dialogue->sealed_answer = size;
        dialogue->answered_farewell = client->sealed_alert || dialogue->client_closed;
    }
    /* Early data, sent before the server has spoken, says nothing of the handshake. */
    if (!speech->first_sealed &&
        (dialogue->ends[END_SERVER].hello || dialogue->ends[END_SERVER].lost))
        speech->first_sealed = size;
    speech->sealed_alert |= size == SEALED_ALERT_SIZE;
    speech_mark(speech, size == SEALED_ALERT_SIZE ? SAID_SEALED_ALERT : SAID_ENCRYPTED);
}

static void begin_record(Dialogue *dialogue, End end) {
    Speech *speech = &dialogue->ends[end];
    uint8_t type = speech->header[0];
    speech->header_size = 0;
    speech->left = record_size(speech);
    speech->expect = speech->left ? EXPECT_RECORD_BODY : EXPECT_RECORD_HEADER;
    if (type < SSL3_RT_CHANGE_CIPHER_SPEC || type > SSL3_RT_APPLICATION_DATA + 1 ||
        speech->header[1] != SSL3_VERSION_MAJOR || speech->left > LONGEST_RECORD) {
        speech_lose(speech);
    } else if (type == SSL3_RT_CHANGE_CIPHER_SPEC) {
        speech->cipher_changed = true;
    } else if (type == SSL3_RT_APPLICATION_DATA) {
        begin_sealed_record(dialogue, end);
    } else if (!record_is_clear(dialogue, speech)) {
        speech->finished |= type == SSL3_RT_HANDSHAKE;
        speech->sealed_alert |= type == SSL3_RT_ALERT;
        speech_mark(speech, type == SSL3_RT_ALERT ? SAID_SEALED_ALERT : SAID_ENCRYPTED);
    }
}

/* Whether the record that just began is, or may be, the application's own. Under TLS 1.3 that is
 * any after the client's first encrypted one, and early data. */
static bool record_is_private(const Dialogue *dialogue, End end, bool client_had_sealed) {
    const Speech *speech = &dialogue->ends[end];
    return speech->header[0] == SSL3_RT_APPLICATION_DATA &&
           record_size(speech) != SEALED_ALERT_SIZE &&
           (client_had_sealed || speech->finished || !speech->first_sealed ||
            speech->offset > LONGEST_FLIGHT);
}

static void hear_record_part(Dialogue *dialogue, End end, Cursor *bytes, Glossary *glossary) {
    Speech *speech = &dialogue->ends[end];
    size_t before = cursor_length(bytes);
    bool public = !speech->private;
    if (speech->expect == EXPECT_RECORD_BODY) {
        Cursor part = cursor_child(bytes, MIN(speech->left, before));
        if (!(speech->left -= (uint32_t)cursor_length(&part)))
            speech->expect = EXPECT_RECORD_HEADER;
        if (record_is_clear(dialogue, speech) && speech->header[0] == SSL3_RT_ALERT)
            hear_alert(speech, &part);
        else if (record_is_clear(dialogue, speech))
            hear_messages(dialogue, end, &part, glossary);
    } else if (speech_collect(speech, bytes, speech->header, &speech->header_size,
                              sizeof speech->header)) {
        bool client_had_sealed = dialogue->ends[END_CLIENT].first_sealed;
        begin_record(dialogue, end);
        speech->private |= record_is_private(dialogue, end, client_had_sealed);
    }
    speech->offset += (uint32_t)(before - cursor_length(bytes));
    if (public && !speech->lost)
        speech->public_until = speech->offset;
}

/* With all of it inline, the copy stays in registers. */
__attribute__((flatten)) void records_hear(Dialogue *dialogue, End end, Cursor *bytes,
                                           Glossary *glossary) {
    const Speech *speech = &dialogue->ends[end];
    Cursor rest = cursor_copy(bytes);
    while (cursor_length(&rest) && speech->expect != EXPECT_NOTHING)
        hear_record_part(dialogue, end, &rest, glossary);
    *bytes = cursor_copy(&rest);
}
