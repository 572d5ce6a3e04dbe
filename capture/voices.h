/* What each host answered to each client, on any port or to a ping. That tells a filtered port
 * from a silent host, and the host's own RST from a firewall's. A zeroed Voices is empty. */
#pragma once

#include "capture/packet.h"
#include "prober/base/map.h"
#include "prober/wire.h"

typedef struct Voices {
    Map by_port, by_host;
    ARRAY(struct Answers *) all;
} Voices;

/* Notes a SYN-ACK, the RST that refused a SYN, or an echo reply. */
void voices_hear(Voices *voices, const Packet *packet);
/* What the server's host said to the client's, with `first` and `last` as the time in question. */
HostVoice voices_recall(const Voices *voices, const Address *client, const Address *server,
                        usec_t first, usec_t last);
void voices_clear(Voices *voices);
