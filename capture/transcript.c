#include "capture/transcript.h"

enum {
    MOST_BYTES = 32 << 20,
};

/* What a packet can decide. */
typedef enum Role {
    ROLE_NONE,
    ROLE_QUESTION, /* a SYN, or the client's data */
    ROLE_ANSWER,   /* the SYN-ACK, or the server's data */
    ROLE_HELLO,    /* the server's, or its certificate */
    ROLE_CLOSE,    /* by the server */
    ROLE_ERROR,
} Role;

typedef struct Line {
    const Connection *connection;
    struct Line *previous; /* of the same connection */
    Role role;
    char *comment;
    Frame frame;
    uint8_t bytes[];
} Line;

static Role role_of(const Packet *packet, const Flow *flow, End from) {
    bool speaks = packet->flags & TH_SYN || cursor_length(&packet->payload);
    Said said = flow->dialogue.ends[from].said;
    if (packet->kind == PACKET_ICMP_ERROR)
        return ROLE_ERROR;
    if (from == END_CLIENT)
        return speaks ? ROLE_QUESTION : ROLE_NONE;
    if (said == SAID_SERVER_HELLO || said == SAID_CERTIFICATE)
        return ROLE_HELLO;
    return speaks ? ROLE_ANSWER : packet->flags & (TH_FIN | TH_RST) ? ROLE_CLOSE : ROLE_NONE;
}

static void **last_line(Transcript *transcript, const Connection *connection) {
    return map_slot(&transcript->last_by_connection, &(uintptr_t){(uintptr_t)connection},
                    sizeof(uintptr_t));
}

void transcript_add(Transcript *transcript, const Frame *frame, const Packet *packet,
                    const Connection *connection, End from) {
    uint32_t size = flow_public_size(connection->flow, packet, from);
    if ((transcript->size += sizeof(Line) + size) > MOST_BYTES) {
        transcript->left_out++;
        return;
    }
    void **last = last_line(transcript, connection);
    Line *line = xmalloc(sizeof *line + size);
    *line = (Line){.connection = connection,
                   .previous = *last,
                   .role = role_of(packet, connection->flow, from),
                   .frame = *frame};
    line->frame.bytes = memcpy(line->bytes, frame->bytes, line->frame.size = size);
    *last = ARRAY_PUSH(&transcript->lines, line);
}

void transcript_claim(Transcript *transcript, const Address *host) {
    *map_slot(&transcript->claimed_hosts, host->bytes, address_size(host)) = transcript;
}

static Role deciding_role(const Attempt *attempt) {
    switch (attempt->ending) {
    case ENDING_ICMP:
        return ROLE_ERROR;
    case ENDING_RESET:
    case ENDING_EOF:
        return ROLE_CLOSE;
    case ENDING_TIMEOUT:
    case ENDING_UNFINISHED:
        return ROLE_QUESTION;
    default:
        return attempt_distrusts(attempt) ? ROLE_HELLO : ROLE_ANSWER;
    }
}

static char *comment_on(const Verdict *verdict) {
    if (!verdict->cause)
        return text_format("whyconn: %s", status_name(verdict->status));
    AUTO_FREE char *text =
        text_format("whyconn: %s (%s, %s)", verdict->summary, cause_info(verdict->cause)->code,
                    confidence_name(verdict->confidence));
    return text_escape(text, strlen(text));
}

void transcript_comment(Transcript *transcript, const Connection *connection,
                        const Attempt *attempt, const Verdict *verdict) {
    Line *last = *last_line(transcript, connection), *line = last;
    while (line && line->role != deciding_role(attempt))
        line = line->previous;
    line = line ? line : last;
    if (line && !line->comment)
        line->comment = comment_on(verdict);
}

void transcript_write(const Transcript *transcript, const Ledger *ledger, Recorder *recorder) {
    FOREACH (each, &transcript->lines) {
        const Line *line = *each;
        const Address *host = &line->connection->peer;
        if (map_get(&transcript->claimed_hosts, host->bytes, address_size(host)) &&
            ledger_is_sure_of(ledger, line->connection))
            recorder_write(recorder, &line->frame, line->comment);
    }
}

void transcript_clear(Transcript *transcript) {
    FOREACH (line, &transcript->lines) {
        free((*line)->comment);
        free(*line);
    }
    ARRAY_CLEAR(&transcript->lines);
    map_clear(&transcript->last_by_connection);
    map_clear(&transcript->claimed_hosts);
}
