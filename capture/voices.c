#include "capture/voices.h"

#include <sys/param.h>

constexpr usec_t ABOUT_THE_SAME_TIME = 2 * SECOND;

enum {
    MOST_ENTRIES = 16384,
    MOST_PORTS_RECALLED = 32,
};

/* From one port of one host to one client. Port 0 stands for pings. */
typedef struct Answers {
    struct Answers *next; /* of the same host and client */
    uint16_t port;
    uint8_t accepting_ttl, refusing_ttl;
    usec_t first, last;
    uint64_t count;
} Answers;

typedef struct Key {
    Address client, server;
} Key;

static Key key_of(const Address *client, const Address *server, uint16_t port) {
    Key key = {address_with_port(client, 0), address_with_port(server, port)};
    key.client.scope = key.server.scope = 0;
    return key;
}

static Answers *answers_for(Voices *voices, const Packet *packet) {
    Key key = key_of(&packet->destination, &packet->source, packet->source.port);
    Answers *answers = map_get(&voices->by_port, &key, sizeof key);
    if (answers || voices->all.count == MOST_ENTRIES)
        return answers;
    answers = *map_slot(&voices->by_port, &key, sizeof key) = NEW(Answers);
    ARRAY_PUSH(&voices->all, answers);
    key.server.port = 0;
    void **host = map_slot(&voices->by_host, &key, sizeof key);
    *answers = (Answers){.next = *host, .port = packet->source.port, .first = packet->time};
    return *host = answers;
}

void voices_hear(Voices *voices, const Packet *packet) {
    Answers *answers = answers_for(voices, packet);
    if (!answers)
        return;
    /* A packet that is forwarded here is seen again with a lower TTL. */
    uint8_t *ttl = packet->flags & TH_RST ? &answers->refusing_ttl : &answers->accepting_ttl;
    *ttl = MAX(*ttl, packet->ttl);
    answers->last = packet->time;
    answers->count++;
}

static bool answered_around(const Answers *answers, usec_t first, usec_t last) {
    first -= ABOUT_THE_SAME_TIME;
    last += ABOUT_THE_SAME_TIME;
    if (answers->last < first || answers->first > last)
        return false;
    /* Before and after says little of the time between, unless answers were frequent. */
    usec_t usual_gap = (answers->last - answers->first) / (usec_t)answers->count;
    return answers->first >= first || answers->last <= last || usual_gap * 4 < last - first;
}

HostVoice voices_recall(const Voices *voices, const Address *client, const Address *server,
                        usec_t first, usec_t last) {
    Key key = key_of(client, server, server->port);
    HostVoice voice = {.same_port = map_get(&voices->by_port, &key, sizeof key)};
    /* Once it is full, it cannot say that a port never answered. */
    if (voices->all.count == MOST_ENTRIES)
        return voice;

    key.server.port = 0;
    const Answers *answers = map_get(&voices->by_host, &key, sizeof key);
    uint8_t nearest = 0, furthest_refusal = 0;
    for (int i = 0; answers && i < MOST_PORTS_RECALLED; i++, answers = answers->next) {
        uint8_t accepting = answers->accepting_ttl, refusing = answers->refusing_ttl;
        if (accepting && (!nearest || ttl_hops(accepting) < ttl_hops(nearest)))
            nearest = accepting;
        if (answers->port == server->port)
            continue;
        if (refusing && (!furthest_refusal || ttl_hops(refusing) > ttl_hops(furthest_refusal)))
            furthest_refusal = refusing;
        if (!answered_around(answers, first, last))
            continue;
        voice.pinged |= !answers->port;
        voice.other_port = answers->port ? answers->port : voice.other_port;
    }
    /* Other ports' RSTs may be the firewall's too, so they count only for want of better. */
    voice.ttl = nearest ? nearest : furthest_refusal;
    return voice;
}

void voices_clear(Voices *voices) {
    FOREACH (answers, &voices->all)
        free(*answers);
    ARRAY_CLEAR(&voices->all);
    map_clear(&voices->by_port);
    map_clear(&voices->by_host);
}
