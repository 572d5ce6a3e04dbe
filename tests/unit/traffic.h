/* Captures made in memory: real OpenSSL handshakes, cut into segments and framed as IPv4. */
#pragma once

#include "matrix/observe/groups.h"

#include <openssl/ssl.h>
#include <openssl/x509.h>
#include <sys/param.h>

constexpr usec_t TRAFFIC_START = 1800000000 * SECOND;

/* What one end says before it is the other's turn. */
typedef struct Turn {
    End from;
    Buffer bytes;
} Turn;

typedef ARRAY(Turn) Conversation;

typedef struct Segment {
    End from;
    uint8_t flags;
    uint32_t sequence, acknowledgement;
    const char *payload;
    size_t size;
    usec_t time;
} Segment;

typedef ARRAY(Segment) Segments;

static inline void say(Conversation *conversation, End from, const void *bytes, size_t size) {
    if (!conversation->count || conversation->items[conversation->count - 1].from != from)
        ARRAY_ADD(conversation)->from = from;
    buffer_add(&conversation->items[conversation->count - 1].bytes, bytes, size);
}

static inline void conversation_clear(Conversation *conversation) {
    FOREACH (turn, conversation)
        buffer_clear(&turn->bytes);
    ARRAY_CLEAR(conversation);
}

static inline void give_identity(SSL_CTX *context) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    X509_NAME *name = X509_get_subject_name(certificate);
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const uint8_t *)"unit", -1, -1, 0);
    X509_set_issuer_name(certificate, name);
    ASN1_TIME_set(X509_getm_notBefore(certificate), 0);
    ASN1_TIME_set(X509_getm_notAfter(certificate), INT32_MAX);
    X509_set_pubkey(certificate, key);
    X509_sign(certificate, key, EVP_sha256());
    SSL_CTX_use_certificate(context, certificate);
    SSL_CTX_use_PrivateKey(context, key);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

typedef struct Handshake {
    int version;
    bool client_verifies; /* and so fails, since it trusts nobody */
    bool server_demands, client_has_identity;
    bool server_lacks_identity;
} Handshake;

static inline int accept_anyone(int valid, X509_STORE_CTX *store) {
    return 1;
}

static inline SSL *speaker_new(const Handshake *handshake, End end) {
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    SSL_CTX_set_max_proto_version(context, handshake->version);
    if (end == END_CLIENT ? handshake->client_has_identity : !handshake->server_lacks_identity)
        give_identity(context);
    if (end == END_CLIENT && handshake->client_verifies)
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    if (end == END_SERVER && handshake->server_demands)
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                           accept_anyone);
    SSL *ssl = SSL_new(context);
    SSL_CTX_free(context);
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    (end == END_CLIENT ? SSL_set_connect_state : SSL_set_accept_state)(ssl);
    if (end == END_CLIENT)
        SSL_set_tlsext_host_name(ssl, "server.test");
    return ssl;
}

/* The handshake, and if it succeeds a request and its answer. */
static inline void shake_hands(Conversation *conversation, const Handshake *handshake) {
    SSL *ends[] = {speaker_new(handshake, END_CLIENT), speaker_new(handshake, END_SERVER)};
    bool spoke[2] = {};
    char bytes[16384];
    for (unsigned turn = 0; turn < 8; turn++) {
        End from = turn % 2;
        bool heard = SSL_read(ends[from], bytes, sizeof bytes) > 0;
        if (SSL_is_init_finished(ends[from]) && !spoke[from] && (heard || from == END_CLIENT))
            spoke[from] = SSL_write(ends[from], "a request, or its answer", 24) > 0;
        int size = BIO_read(SSL_get_wbio(ends[from]), bytes, sizeof bytes);
        if (size <= 0)
            continue;
        say(conversation, from, bytes, (size_t)size);
        BIO_write(SSL_get_rbio(ends[other_end(from)]), bytes, size);
    }
    SSL_free(ends[END_CLIENT]);
    SSL_free(ends[END_SERVER]);
}

static inline size_t random_below(unsigned *seed, size_t limit) {
    return (size_t)rand_r(seed) % limit;
}

static inline void emit(Segments *segments, uint32_t next[2], End from, uint8_t flags,
                        const char *payload, size_t size) {
    usec_t time = TRAFFIC_START + (usec_t)segments->count;
    ARRAY_PUSH(segments,
               ((Segment){from, flags, next[from], next[other_end(from)], payload, size, time}));
    next[from] += (uint32_t)size + !!(flags & (TH_SYN | TH_FIN));
}

/* A whole connection. With a seed, turns are cut at random, and sequence numbers may wrap. */
static inline Segments segments_of(const Conversation *conversation, End closer, unsigned *seed) {
    Segments segments = {};
    uint32_t next[2] = {1000, 2000};
    FOREACH_STATIC (number, next)
        *number -= seed ? (uint32_t)random_below(seed, 4000) : 0;
    size_t largest = seed ? (size_t)32 << random_below(seed, 7) : 0;
    emit(&segments, next, END_CLIENT, TH_SYN, nullptr, 0);
    emit(&segments, next, END_SERVER, TH_SYN | TH_ACK, nullptr, 0);
    emit(&segments, next, END_CLIENT, TH_ACK, nullptr, 0);
    FOREACH (turn, conversation) {
        for (size_t at = 0, size; at < turn->bytes.size; at += size) {
            size = !seed ? SIZE_MAX : 1 + random_below(seed, random_below(seed, 2) ? largest : 4);
            size = MIN(size, turn->bytes.size - at);
            emit(&segments, next, turn->from, TH_ACK, turn->bytes.data + at, size);
        }
        emit(&segments, next, other_end(turn->from), TH_ACK, nullptr, 0);
    }
    emit(&segments, next, closer, TH_FIN | TH_ACK, nullptr, 0);
    emit(&segments, next, other_end(closer), TH_FIN | TH_ACK, nullptr, 0);
    emit(&segments, next, closer, TH_ACK, nullptr, 0);
    return segments;
}

static inline void add_number(Buffer *buffer, uint32_t number, unsigned size) {
    while (size--)
        buffer_add(buffer, &(uint8_t){(uint8_t)(number >> 8 * size)}, 1);
}

/* Between 192.0.2.2:6443 and a client in 198.18.0.0/15, with the number `client`. */
static inline void add_ip_packet(Buffer *buffer, const Segment *segment, uint32_t client) {
    uint32_t hosts[] = {0xc6120000 + client % 0x20000, 0xc0000202};
    uint32_t ports[] = {40000 + client / 0x20000, 6443};
    End from = segment->from, to = other_end(from);
    uint32_t words[] = {0x45000000 + 40 + (uint32_t)segment->size,
                        0,
                        0x40060000,
                        hosts[from],
                        hosts[to],
                        ports[from] << 16 | ports[to],
                        segment->sequence,
                        segment->acknowledgement,
                        0x5000ffff | (uint32_t)segment->flags << 16,
                        0};
    FOREACH_STATIC (word, words)
        add_number(buffer, *word, 4);
    if (segment->size)
        buffer_add(buffer, segment->payload, segment->size);
}

/* Returns how many bytes of its payload may be written to a file. */
static inline size_t feed(Tracker *tracker, const Segment *segment, uint32_t client, size_t snap) {
    AUTO_CLEAR(buffer_clear) Buffer bytes = {};
    add_ip_packet(&bytes, segment, client);
    Packet packet;
    packet_decode(&(Frame){.time = segment->time,
                           .bytes = (const uint8_t *)bytes.data,
                           .size = (uint32_t)MIN(bytes.size, snap),
                           .length = (uint32_t)bytes.size,
                           .link = LINK_RAW},
                  &packet);
    return tracker_feed(tracker, &packet) - packet.header_size;
}

static inline Report report_of(Grouping *grouping) {
    Report report = {};
    tracker_finish(grouping->tracker);
    groups_report(&grouping->groups, "unit", &report);
    return report;
}

/* The capture goes on for `seconds` after the last segment. */
static inline Report analyze_segments(const Segments *segments, size_t snap, int seconds) {
    AUTO_CLEAR(grouping_clear) Grouping grouping = {};
    grouping_open(&grouping);
    FOREACH (segment, segments)
        feed(grouping.tracker, segment, 1, snap);
    for (int second = 1; second <= seconds; second++)
        tracker_advance(grouping.tracker, TRAFFIC_START + second * SECOND);
    return report_of(&grouping);
}
