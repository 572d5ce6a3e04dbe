/* What was seen on one path to one address. Probes and packet captures fill it; rules read it.
 * It states facts and draws no conclusion. A zeroed struct is valid, and owns what it points to. */
#pragma once

#include "prober/base/address.h"
#include "prober/base/clock.h"
#include "prober/base/text.h"

typedef enum Stage {
    STAGE_DNS,
    STAGE_TCP,
    STAGE_PROXY,
    STAGE_TLS,
    STAGE_HEALTH,
    STAGE_COUNT,
} Stage;

/* How an attempt's last stage ended. */
typedef enum Ending {
    ENDING_UNFINISHED, /* the observation stopped first: Ctrl-C, or the end of a capture */
    ENDING_DONE,       /* every stage completed; any HTTP status counts */
    ENDING_TIMEOUT,
    ENDING_RESET,   /* in STAGE_TCP, a RST answered the SYN */
    ENDING_EOF,     /* the peer closed */
    ENDING_ICMP,    /* see `icmp` */
    ENDING_ERRNO,   /* the local kernel refused: see `error` */
    ENDING_ALERT,   /* the peer sent a fatal TLS alert: see `tls.alert` */
    ENDING_GARBLED, /* the peer does not speak this stage's protocol: see `reply` and `detail` */
    ENDING_DENIED,  /* the proxy refused the tunnel: see `detail` */
    ENDING_TROUBLE, /* whyconn's own, such as no descriptor left: see `detail` */
} Ending;

typedef enum DnsOutcome {
    DNS_UNUSED, /* a literal address */
    DNS_UNFINISHED,
    DNS_FOUND,
    DNS_NOT_FOUND,
    DNS_FAILING,
    DNS_TROUBLE, /* whyconn's own */
} DnsOutcome;

typedef struct NameFiles {
    const char *resolv_conf, *hosts;
} NameFiles;

typedef struct DnsFacts {
    DnsOutcome outcome;
    NameFiles files;
    char *name;
    char *source;     /* the hosts file or nameserver that answered */
    Lines names;      /* those asked for, by the search list */
    Lines complaints; /* one for each nameserver that was silent or failed */
    usec_t time;
} DnsFacts;

typedef struct IcmpFacts {
    Address sender; /* no address if no ICMP error came */
    uint8_t type, code;
} IcmpFacts;

typedef enum IcmpMeaning {
    ICMP_MEANS_NOTHING, /* none came, or one that says nothing of the connection */
    ICMP_MEANS_PROHIBITED,
    ICMP_MEANS_PORT_UNREACHABLE,
    ICMP_MEANS_UNREACHABLE, /* the host or its network */
    ICMP_MEANS_TIME_EXCEEDED,
} IcmpMeaning;

IcmpMeaning icmp_meaning(const IcmpFacts *icmp);
/* "administratively prohibited" */
const char *icmp_name(const IcmpFacts *icmp);

typedef struct TcpFacts {
    unsigned syn_retransmits;
    unsigned retransmits; /* of data, less those that turned out to be needless */
    unsigned mss;         /* the largest segment that this end sends */
    usec_t round_trip;    /* 0 if unknown */
    size_t sent, received;
    size_t unacknowledged; /* of the bytes sent, when the attempt ended */
} TcpFacts;

typedef struct Certificate {
    char *subject, *issuer; /* "CN=kubernetes" */
    Lines names;            /* subject alternative names */
    usec_t not_before, not_after;
    uint8_t digest[32]; /* SHA-256 */
} Certificate;

typedef enum Trust {
    TRUST_UNCHECKED,
    TRUST_VERIFIED,  /* the chain leads to a trusted CA; dates and name are judged apart */
    TRUST_OTHER_KEY, /* the issuer has a trusted CA's name but not its key */
    TRUST_UNRELATED, /* no trusted CA has the issuer's name */
    TRUST_INVALID,   /* the chain breaks another rule: see `trust_detail` */
} Trust;

typedef struct TlsFacts {
    const char *version; /* static; null until it is agreed */
    size_t hello_size;
    size_t received; /* bytes that came after the ClientHello */
    int alert;
    bool certificate_requested, certificate_sent;
    Certificate *server;  /* the leaf */
    Certificate *expires; /* in the verified chain, a CA that is outside its dates */
    Trust trust;
    bool name_mismatch;
    const char *trust_detail; /* static */
} TlsFacts;

typedef struct HttpFacts {
    int status; /* 0 if no status line came */
    bool token_sent;
    usec_t date; /* the server's Date header, or 0 */
    Buffer body; /* its start */
} HttpFacts;

/* One connection. */
typedef struct Attempt {
    Address local, peer; /* the peer is the proxy, if there is one */
    usec_t wall;         /* when it began */
    Stage stage;         /* the last that it entered */
    Ending ending;
    int error;                 /* errno, if one ended it */
    bool immediate;            /* connect() itself returned that error */
    unsigned entered;          /* a bit for each stage */
    usec_t times[STAGE_COUNT]; /* spent in each stage entered */
    char *detail;
    Buffer reply; /* the first bytes of a garbled reply */
    IcmpFacts icmp;
    TcpFacts tcp;
    TlsFacts tls;
    HttpFacts http;
} Attempt;

typedef ARRAY(Attempt) Attempts;

static inline bool attempt_connected(const Attempt *attempt) {
    return attempt->stage > STAGE_TCP || attempt->ending == ENDING_DONE;
}

static inline bool certificate_valid_at(const Certificate *certificate, usec_t wall) {
    return certificate->not_before <= wall && wall <= certificate->not_after;
}

/* Whether the server's certificate was checked and found wanting. */
bool attempt_distrusts(const Attempt *attempt);
/* Whether it completed, with an acceptable server and an answer that a client can live with. */
bool attempt_works(const Attempt *attempt);
/* Whether it came to an end that says something bad about the path. */
bool attempt_failed(const Attempt *attempt);

typedef struct Evidence {
    DnsFacts dns;
    Address peer;        /* where the connections went; no address if the name did not resolve */
    Attempts attempts;   /* the path's own */
    Certificate *client; /* the one that we would present */

    /* The rest is there only where someone looked. */
    Attempts retries; /* follow-up connects from other source ports, made while inspectors watch */
    struct Experiments *experiments;
    struct HostFacts *host;
    struct FirewallFacts *firewall;
    struct WireFacts *wire;
    struct ServiceFacts *service;
} Evidence;

const char *stage_name(Stage stage);
void certificate_free(Certificate *certificate);
DnsFacts dns_facts_copy(const DnsFacts *dns);
void dns_facts_clear(DnsFacts *dns);
void attempt_clear(Attempt *attempt);
void attempts_clear(Attempts *attempts);
void evidence_clear(Evidence *evidence);
