#include "prober/host/solicit.h"

#include <errno.h>
#include <linux/filter.h>
#include <netinet/icmp6.h>
#include <netinet/if_ether.h>
#include <netpacket/packet.h>
#include <sys/ioctl.h>

enum {
    COPIES = 2, /* so that one lost frame is not taken for silence */
    MOST_ANSWERS_AT_ONCE = 1024,
};

typedef struct Question {
    Address address;
    int device;
    usec_t asked;
    Claims claims;
} Question;

struct Solicitor {
    int arp, icmp6; /* -1 until needed. One of each, since closing a packet socket is slow. */
    ARRAY(Question) questions;
};

typedef struct LinkAddressOption {
    struct nd_opt_hdr header;
    Mac mac;
} LinkAddressOption;

Solicitor *solicitor_new(void) {
    Solicitor *solicitor = NEW(Solicitor);
    solicitor->arp = solicitor->icmp6 = -1;
    return solicitor;
}

void solicitor_free(Solicitor *solicitor) {
    close_indirect(&solicitor->arp);
    close_indirect(&solicitor->icmp6);
    ARRAY_CLEAR(&solicitor->questions);
    free(solicitor);
}

static bool parse_arp(const uint8_t *packet, size_t size, Address *address, Mac *mac) {
    struct ether_arp arp;
    if (size < sizeof arp)
        return false;
    memcpy(&arp, packet, sizeof arp);
    /* An announcement names itself as its target: that is a failover, not an answer. */
    if (arp.arp_op != htons(ARPOP_REPLY) || arp.arp_pro != htons(ETHERTYPE_IP) ||
        arp.arp_hln != sizeof *mac || memcmp(arp.arp_spa, arp.arp_tpa, sizeof arp.arp_spa) == 0)
        return false;
    *address = address_from_bytes(AF_INET, arp.arp_spa, 0);
    memcpy(mac, arp.arp_sha, sizeof *mac);
    return true;
}

static bool parse_advert(const uint8_t *packet, size_t size, Address *address, Mac *mac) {
    struct nd_neighbor_advert advert;
    LinkAddressOption option;
    if (size < sizeof advert)
        return false;
    memcpy(&advert, packet, sizeof advert);
    if (advert.nd_na_type != ND_NEIGHBOR_ADVERT ||
        !(advert.nd_na_flags_reserved & ND_NA_FLAG_SOLICITED))
        return false;
    for (size_t at = sizeof advert; at + sizeof option <= size;
         at += option.header.nd_opt_len * 8u) {
        memcpy(&option, packet + at, sizeof option);
        if (!option.header.nd_opt_len)
            break;
        if (option.header.nd_opt_type == ND_OPT_TARGET_LINKADDR) {
            *address = address_from_bytes(AF_INET6, &advert.nd_na_target, 0);
            *mac = option.mac;
            return true;
        }
    }
    return false;
}

bool solicit_parse_answer(int family, const uint8_t *packet, size_t size, Address *address,
                          Mac *mac) {
    return (family == AF_INET ? parse_arp : parse_advert)(packet, size, address, mac);
}

static void add_claim(Claims *claims, const Mac *mac) {
    for (unsigned i = 0; i < claims->count; i++)
        if (memcmp(&claims->macs[i], mac, sizeof *mac) == 0)
            return;
    if (claims->count < COUNT_OF(claims->macs))
        claims->macs[claims->count++] = *mac;
}

static Question *find_question(Solicitor *solicitor, int device, const Address *address) {
    FOREACH (question, &solicitor->questions)
        if ((!device || question->device == device) &&
            address_same_host(&question->address, address))
            return question;
    return nullptr;
}

static void take_answers(Solicitor *solicitor, int fd, int family) {
    for (unsigned taken = 0; fd >= 0 && taken < MOST_ANSWERS_AT_ONCE; taken++) {
        uint8_t packet[256];
        struct sockaddr_ll from = {};
        ssize_t size = recvfrom(fd, packet, sizeof packet, 0, (struct sockaddr *)&from,
                                &(socklen_t){sizeof from});
        if (size < 0)
            return;
        Address address;
        Mac mac;
        if (!solicit_parse_answer(family, packet, (size_t)size, &address, &mac))
            continue;
        Question *question =
            find_question(solicitor, family == AF_INET ? from.sll_ifindex : 0, &address);
        if (question)
            add_claim(&question->claims, &mac);
    }
}

static void take_all_answers(Solicitor *solicitor) {
    take_answers(solicitor, solicitor->arp, AF_INET);
    take_answers(solicitor, solicitor->icmp6, AF_INET6);
}

/* Other hosts' requests would crowd the answers out of the socket's buffer. */
static int open_arp(void) {
    static struct sock_filter replies_only[] = {
        BPF_STMT(BPF_LD | BPF_H | BPF_ABS, offsetof(struct arphdr, ar_op)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARPOP_REPLY, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, sizeof(struct ether_arp)),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    struct sock_fprog program = {COUNT_OF(replies_only), replies_only};
    int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, htons(ETH_P_ARP));
    if (fd >= 0)
        setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
    return fd;
}

static int open_icmp6(void) {
    int fd = socket(AF_INET6, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_ICMPV6);
    if (fd < 0)
        return fd;
    struct icmp6_filter adverts_only;
    ICMP6_FILTER_SETBLOCKALL(&adverts_only);
    ICMP6_FILTER_SETPASS(ND_NEIGHBOR_ADVERT, &adverts_only);
    setsockopt(fd, IPPROTO_ICMPV6, ICMP6_FILTER, &adverts_only, sizeof adverts_only);
    /* Receivers ignore a solicitation with any other hop limit. */
    setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, &(int){255}, sizeof(int));
    return fd;
}

static int own_mac(int fd, const Device *device, Mac *mac) {
    struct ifreq request = {};
    memcpy(request.ifr_name, device->name, sizeof request.ifr_name);
    if (ioctl(fd, SIOCGIFHWADDR, &request) < 0)
        return -errno;
    memcpy(mac, request.ifr_hwaddr.sa_data, sizeof *mac);
    return request.ifr_hwaddr.sa_family == ARPHRD_ETHER ? 0 : -EOPNOTSUPP;
}

static ssize_t send_arp(int fd, const Route *route, const Address *address, const Mac *own) {
    struct ether_arp arp = {.ea_hdr = {htons(ARPHRD_ETHER), htons(ETHERTYPE_IP), sizeof *own,
                                       sizeof arp.arp_spa, htons(ARPOP_REQUEST)}};
    memcpy(arp.arp_sha, own, sizeof *own);
    memcpy(arp.arp_spa, route->source.bytes, sizeof arp.arp_spa);
    memcpy(arp.arp_tpa, address->bytes, sizeof arp.arp_tpa);
    struct sockaddr_ll everyone = {.sll_family = AF_PACKET,
                                   .sll_protocol = htons(ETH_P_ARP),
                                   .sll_ifindex = route->device.index,
                                   .sll_halen = sizeof *own};
    memset(everyone.sll_addr, 0xff, sizeof *own);
    return sendto(fd, &arp, sizeof arp, 0, (struct sockaddr *)&everyone, sizeof everyone);
}

static ssize_t send_solicitation(int fd, const Route *route, const Address *address,
                                 const Mac *own) {
    struct {
        struct nd_neighbor_solicit solicit;
        LinkAddressOption option;
    } packet = {.solicit.nd_ns_type = ND_NEIGHBOR_SOLICIT,
                .option = {{ND_OPT_SOURCE_LINKADDR, 1}, *own}};
    memcpy(&packet.solicit.nd_ns_target, address->bytes, sizeof address->bytes);
    /* The solicited-node group: ff02::1:ff00:0/104 and the address's last three bytes. */
    Address group = {.family = AF_INET6,
                     .bytes = {0xff, 0x02, [11] = 0x01, 0xff},
                     .scope = (uint32_t)route->device.index};
    memcpy(group.bytes + 13, address->bytes + 13, 3);
    SocketAddress to;
    socklen_t size = address_to_socket(&group, &to);
    return sendto(fd, &packet, sizeof packet, 0, &to.any, size);
}

int solicitor_ask(Solicitor *solicitor, const Route *route, const Address *address) {
    bool ipv4 = address->family == AF_INET;
    if (route->device.flags & IFF_NOARP || (ipv4 && route->source.family != AF_INET))
        return -EOPNOTSUPP;
    take_all_answers(solicitor);
    if (find_question(solicitor, route->device.index, address))
        return 0;
    int *fd = ipv4 ? &solicitor->arp : &solicitor->icmp6;
    if (*fd < 0 && (*fd = ipv4 ? open_arp() : open_icmp6()) < 0)
        return -errno;
    Mac own;
    int result = own_mac(*fd, &route->device, &own);
    if (result < 0)
        return result;
    for (unsigned copy = 0; copy < COPIES; copy++)
        if ((ipv4 ? send_arp : send_solicitation)(*fd, route, address, &own) < 0)
            return -ECOMM;
    *ARRAY_ADD(&solicitor->questions) =
        (Question){*address, route->device.index, clock_monotonic()};
    return 0;
}

Claims solicitor_claims(Solicitor *solicitor, const Route *route, const Address *address) {
    Question *question = find_question(solicitor, route->device.index, address);
    if (!question)
        return (Claims){};
    take_all_answers(solicitor);
    question->claims.listened = clock_monotonic() - question->asked;
    return question->claims;
}
