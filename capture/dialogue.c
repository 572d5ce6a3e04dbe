/* How a stream opens, and the preambles that may stand before TLS. records.c reads the rest. */
#include "capture/dialogue.h"

#include <ctype.h>
#include <sys/param.h>

typedef enum Opening {
    OPENING_TLS,
    OPENING_PROXY_LINE,
    OPENING_PROXY_BINARY,
    OPENING_CONNECT,
    OPENING_REQUEST,
    OPENING_RESPONSE,
    OPENING_OTHER,
    OPENING_UNDECIDED,
} Opening;

typedef struct Pattern {
    const char *bytes;
    uint8_t size;
    uint8_t needed; /* with the fields that follow */
    Opening opening;
} Pattern;

#define PATTERN(text, more, opening) {text, sizeof(text) - 1, sizeof(text) - 1 + (more), opening}

static const Pattern patterns[] = {
    PATTERN("\x16\x03", 0, OPENING_TLS),
    PATTERN("\x15\x03", 0, OPENING_TLS),
    PATTERN("PROXY ", 0, OPENING_PROXY_LINE),
    PATTERN("\r\n\r\n\0\r\nQUIT\n", 4, OPENING_PROXY_BINARY),
    PATTERN("CONNECT ", 0, OPENING_CONNECT),
    PATTERN("HTTP/1.", 5, OPENING_RESPONSE),
    PATTERN("GET ", 0, OPENING_REQUEST),
    PATTERN("HEAD ", 0, OPENING_REQUEST),
    PATTERN("POST ", 0, OPENING_REQUEST),
    PATTERN("PUT ", 0, OPENING_REQUEST),
    PATTERN("PATCH ", 0, OPENING_REQUEST),
    PATTERN("DELETE ", 0, OPENING_REQUEST),
    PATTERN("OPTIONS ", 0, OPENING_REQUEST),
};

static Opening classify(const Speech *speech) {
    FOREACH_STATIC (pattern, patterns)
        if ((uint8_t)pattern->bytes[0] == speech->opening[0] &&
            memcmp(pattern->bytes, speech->opening, MIN(pattern->size, speech->opening_size)) == 0)
            return speech->opening_size == pattern->needed ? pattern->opening : OPENING_UNDECIDED;
    return OPENING_OTHER;
}

static void expect_opening(Speech *speech) {
    speech->expect = EXPECT_OPENING;
    speech->opening_size = 0;
}

static void settle_on(Speech *speech, Language language) {
    speech->language = language;
    speech->expect = EXPECT_NOTHING;
}

static void hear_status(Dialogue *dialogue, Speech *speech) {
    const uint8_t *digits = speech->opening + strlen("HTTP/1.1 ");
    if (!isdigit(digits[0]) || !isdigit(digits[1]) || !isdigit(digits[2])) {
        settle_on(speech, LANGUAGE_OTHER);
        return;
    }
    speech_mark(speech, SAID_HTTP);
    if (dialogue->ends[END_CLIENT].tunnel && !speech->tunnel && digits[0] == '2') {
        speech->tunnel = true;
        speech->expect = EXPECT_HEAD_END;
        return;
    }
    speech->http_status =
        (uint16_t)((digits[0] - '0') * 100 + (digits[1] - '0') * 10 + digits[2] - '0');
    settle_on(speech, LANGUAGE_HTTP);
}

static void open_with(Dialogue *dialogue, Speech *speech, Opening opening) {
    switch (opening) {
    case OPENING_TLS:
        speech->language = LANGUAGE_TLS;
        speech->expect = EXPECT_RECORD_HEADER;
        memcpy(speech->header, speech->opening, speech->header_size = speech->opening_size);
        /* A CONNECT may carry a password, so nothing before its end is public. */
        speech->public_from = speech->tunnel ? speech->offset - speech->opening_size : 0;
        break;
    case OPENING_PROXY_LINE:
    case OPENING_PROXY_BINARY:
        speech->proxy_header = true;
        speech_mark(speech, SAID_PROXY_HEADER);
        speech->expect = opening == OPENING_PROXY_LINE ? EXPECT_PROXY_LINE : EXPECT_PROXY_BINARY;
        if (opening == OPENING_PROXY_BINARY)
            speech->left = (uint32_t)speech->opening[14] << 8 | speech->opening[15];
        break;
    case OPENING_CONNECT:
        speech->tunnel = true;
        speech_mark(speech, SAID_CONNECT);
        speech->expect = EXPECT_HEAD_END;
        break;
    case OPENING_REQUEST:
        speech_mark(speech, SAID_HTTP);
        settle_on(speech, LANGUAGE_HTTP);
        break;
    case OPENING_RESPONSE:
        hear_status(dialogue, speech);
        break;
    case OPENING_OTHER:
        settle_on(speech, LANGUAGE_OTHER);
        break;
    case OPENING_UNDECIDED:
        break;
    }
}

static void hear_opening(Dialogue *dialogue, Speech *speech, Cursor *bytes) {
    if (speech_collect(speech, bytes, speech->opening, &speech->opening_size,
                       (uint8_t)(speech->opening_size + 1))) {
        speech->offset++;
        open_with(dialogue, speech, classify(speech));
    }
}

/* A PROXY line ends at one line end, and an HTTP head at two in a row. */
static void hear_lines(Speech *speech, Cursor *bytes, unsigned line_ends) {
    uint8_t byte = cursor_u8(bytes);
    speech->offset++;
    if (bytes->fault)
        speech_lose(speech);
    else if (byte != '\r')
        speech->left = byte == '\n' ? speech->left + 1 : 0;
    if (speech->left == line_ends) {
        speech->left = 0;
        expect_opening(speech);
    }
}

static void hear_proxy_header(Speech *speech, Cursor *bytes) {
    if (speech->expect == EXPECT_PROXY_LINE) {
        hear_lines(speech, bytes, 1);
    } else {
        uint32_t size = (uint32_t)MIN(speech->left, cursor_length(bytes));
        cursor_skip(bytes, size);
        speech->offset += size;
        if (!(speech->left -= size))
            expect_opening(speech);
    }
    if (!speech->tunnel)
        speech->public_until = speech->offset;
}

/* A reply that is not TLS is described by its first bytes. */
static void hear_other(Speech *speech, Cursor *bytes) {
    while (speech->language > LANGUAGE_TLS && speech->opening_size < OPENING_SIZE && bytes->size)
        speech->opening[speech->opening_size++] = cursor_u8(bytes);
    cursor_skip(bytes, cursor_length(bytes));
}

void dialogue_hear(Dialogue *dialogue, End end, Cursor *bytes, Glossary *glossary) {
    Speech *speech = &dialogue->ends[end];
    while (cursor_length(bytes)) {
        switch (speech->expect) {
        case EXPECT_OPENING:
            hear_opening(dialogue, speech, bytes);
            break;
        case EXPECT_PROXY_LINE:
        case EXPECT_PROXY_BINARY:
            hear_proxy_header(speech, bytes);
            break;
        case EXPECT_HEAD_END:
            hear_lines(speech, bytes, 2);
            break;
        case EXPECT_RECORD_HEADER:
        case EXPECT_RECORD_BODY:
            records_hear(dialogue, end, bytes, glossary);
            break;
        case EXPECT_NOTHING:
            hear_other(speech, bytes);
            break;
        }
    }
}

void dialogue_lose(Dialogue *dialogue, End end) {
    speech_lose(&dialogue->ends[end]);
}

bool dialogue_secured(const Dialogue *dialogue) {
    const Speech *client = &dialogue->ends[END_CLIENT], *server = &dialogue->ends[END_SERVER];
    if (client->finished || server->finished)
        return client->finished && server->finished;
    return client->first_sealed != SEALED_ALERT_SIZE && dialogue->sealed_answer &&
           dialogue->sealed_answer != SEALED_ALERT_SIZE;
}

void dialogue_clear(Dialogue *dialogue, Glossary *glossary) {
    FOREACH_STATIC (speech, dialogue->ends)
        glossary_return(glossary, TAKE(speech->gather), speech->gather_size);
}
