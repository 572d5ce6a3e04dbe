#include "prober/host/firewall/journey.h"

#include <fnmatch.h>
#include <linux/if_ether.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/rtnetlink.h>
#include <netinet/tcp.h>
#include <unistd.h>

/* One packet's way through the hooks. */
typedef struct Trip {
    Journey *journey;
    Leg leg;
    uint32_t state; /* what conntrack will say of it; 0 if it has said so already */
    /* Only the SYN meets NAT's rules. Later packets are given the addresses that this one has. */
    const Packet *translated;
} Trip;

static void set_bits(Packet *packet, Operand field, const void *mask, const void *value) {
    uint8_t rest[OPERAND_SIZE];
    for (size_t i = 0; i < field.size; i++)
        rest[i] = (uint8_t)~((const uint8_t *)mask)[i];
    packet_copy(packet, field, packet, operand_masked(field, rest, value));
}

static void set_endpoint(Packet *packet, Side side, const Address *address) {
    if (address->family)
        packet_set(packet, operand_address(address->family, side), address->bytes);
    if (address->port)
        packet_set(packet, operand_port(side), &(uint16_t){htons(address->port)});
}

static void copy_endpoint(Packet *to, Side to_side, const Packet *from, Side from_side) {
    int family = from->value.family;
    packet_copy(to, operand_address(family, to_side), from, operand_address(family, from_side));
    packet_copy(to, operand_port(to_side), from, operand_port(from_side));
}

/* Null is no device, and one without an index is an unknown one. */
static void set_device(Packet *packet, Operand index, Operand name, const Device *device) {
    char padded[IF_NAMESIZE] = "";
    snprintf(padded, sizeof padded, "%s", device ? device->name : "");
    packet_set(packet, index, &(int){device ? device->index : 0});
    packet_set(packet, name, padded);
    if (device && !device->index) {
        packet_forget(packet, index);
        packet_forget(packet, name);
    }
}

static void set_devices(Packet *packet, const Device *input, const Device *output) {
    set_device(packet, FIELD(input), FIELD(input_name), input);
    set_device(packet, FIELD(output), FIELD(output_name), output);
}

/* Also notes in the packet whether its destination is local. */
static Route route_packet(Journey *journey, Packet *packet, uint32_t scope) {
    Address destination = packet_address(packet, DESTINATION);
    destination.scope = scope;
    Route route = destination.family ? route_lookup(journey->routing, &destination) : (Route){};
    packet_forget(packet, FIELD(destination_type));
    if (route.type == ROUTE_LOCAL || route.type == ROUTE_UNICAST)
        PACKET_SET(packet, destination_type, route.type == ROUTE_LOCAL ? RTN_LOCAL : RTN_UNICAST);
    return route;
}

static Packet make_syn(const Address *local, const Address *peer) {
    Packet syn = {};
    bool v4 = peer->family == AF_INET;
    size_t header = offsetof(Fields, network);
    PACKET_SET(&syn, family, v4 ? NFPROTO_IPV4 : NFPROTO_IPV6);
    PACKET_SET(&syn, ethertype, htons(v4 ? ETH_P_IP : ETH_P_IPV6));
    PACKET_SET(&syn, protocol, IPPROTO_TCP);
    packet_copy(&syn, operand_at(header + (v4 ? 9 : 6), 1), &syn, FIELD(protocol));
    set_bits(&syn, operand_at(header, 1), v4 ? "\xff" : "\xf0", v4 ? "\x45" : "\x60");
    if (v4) /* It is no fragment. */
        set_bits(&syn, operand_at(header + 6, 2), "\x3f\xff", "\0");
    set_bits(&syn, operand_tcp_flags(), "\x3f", &(uint8_t){TH_SYN});
    set_endpoint(&syn, SOURCE, local);
    set_endpoint(&syn, DESTINATION, peer);
    packet_copy(&syn, FIELD(original_source_port), &syn, operand_port(SOURCE));
    packet_copy(&syn, FIELD(original_destination_port), &syn, operand_port(DESTINATION));
    if (local->family)
        packet_set(&syn, FIELD(original_source), local->bytes);
    packet_set(&syn, FIELD(original_destination), peer->bytes);
    set_bits(&syn, FIELD(status), &(uint32_t){IPS_NAT_MASK}, &(uint32_t){0});
    PACKET_SET(&syn, source_type, RTN_LOCAL);
    PACKET_SET(&syn, uid, geteuid());
    PACKET_SET(&syn, gid, getegid());
    PACKET_SET(&syn, mark, 0);
    PACKET_SET(&syn, connection_mark, 0);
    PACKET_SET(&syn, direction, 0);
    PACKET_SET(&syn, packet_type, 0);
    PACKET_SET(&syn, untracked, 0);
    return syn;
}

static void forget_owner(Packet *packet) {
    packet_forget(packet, FIELD(uid));
    packet_forget(packet, FIELD(gid));
}

/* A later packet of the connection that `syn` opened, before conntrack has seen it. */
static Packet make_follower(const Packet *syn, bool reply, Leg leg) {
    Packet packet = *syn;
    packet_forget(&packet, FIELD(state));
    PACKET_SET(&packet, mark, 0);
    PACKET_SET(&packet, untracked, 0);
    PACKET_SET(&packet, direction, reply);
    packet_forget(&packet, operand_tcp_flags());
    if (leg == LEG_REPLY)
        set_bits(&packet, operand_tcp_flags(), "\x3f", &(uint8_t){TH_SYN | TH_ACK});
    else
        set_bits(&packet, operand_tcp_flags(), &(uint8_t){0x3f & ~TH_PUSH}, &(uint8_t){TH_ACK});
    if (reply) {
        forget_owner(&packet);
        copy_endpoint(&packet, SOURCE, syn, DESTINATION);
        copy_endpoint(&packet, DESTINATION, syn, SOURCE);
        packet_copy(&packet, FIELD(source_type), syn, FIELD(destination_type));
        packet_copy(&packet, FIELD(destination_type), syn, FIELD(source_type));
    }
    return packet;
}

static Truth on_device(const Chain *chain, const Packet *packet) {
    bool in = chain->hook == HOOK_INGRESS;
    if (!in && chain->hook != HOOK_EGRESS)
        return YES;
    if ((in ? packet->known.input : packet->known.output) != UINT32_MAX)
        return MAYBE;
    FOREACH (device, &chain->devices)
        if (fnmatch(*device, in ? packet->value.input_name : packet->value.output_name, 0) == 0)
            return YES;
    return NO;
}

/* A NAT chain is not asked once another has translated the same address. */
static Truth enters(const Trip *trip, const Chain *chain, const Packet *packet) {
    if (!chain->nat)
        return on_device(chain, packet);
    uint32_t done =
        STATE_UNTRACKED | (chain_priority(chain) == PRIORITY_DNAT ? STATE_DNAT : STATE_SNAT);
    if (trip->leg != LEG_SYN_OUT || packet->value.state & done)
        return NO;
    return (packet->known.state & done) == done ? YES : MAYBE;
}

static void run_chain(const Trip *trip, Chain *chain, Packets *packets) {
    AUTO_CLEAR(packets_clear) Packets entering = {};
    Packets passing = {};
    FOREACH (packet, packets) {
        Truth truth = enters(trip, chain, packet);
        if (truth != NO)
            packets_add(&entering, packet);
        if (truth != YES)
            packets_add(&passing, packet);
    }
    trip->journey->walk.leg = trip->leg;
    if (entering.count)
        walk_base_chain(&trip->journey->walk, chain, &entering);
    FOREACH (packet, &entering) {
        if (chain->nat && packet->value.state & STATE_DNAT)
            route_packet(trip->journey, packet, 0);
        packets_add(&passing, packet);
    }
    packets_move(packets, &passing);
}

/* Runs the hook's chains whose priority is above `from`, up to `to`. */
static void run_chains(const Trip *trip, Hook hook, int64_t from, int64_t to, Packets *packets) {
    AUTO_CLEAR(packets_clear) Packets before = {};
    int64_t last = from;
    FOREACH (base, &trip->journey->walk.ruleset->bases) {
        int priority = chain_priority(*base);
        if ((*base)->hook != hook || priority <= from || priority > to)
            continue;
        /* Of two chains with one priority either may come first, so either may be the one to drop.
         */
        if (!packets->count && priority == last) {
            AUTO_CLEAR(packets_clear) Packets again = {};
            packets_merge(&again, &before);
            run_chain(trip, *base, &again);
        } else if (packets->count) {
            before.count = 0;
            packets_merge(&before, packets);
            last = priority;
            run_chain(trip, *base, packets);
        }
    }
}

static void track(const Trip *trip, Packet *packet) {
    if (packet->known.untracked != UINT8_MAX)
        packet_forget(packet, FIELD(state));
    else
        PACKET_SET(packet, state, packet->value.untracked ? STATE_UNTRACKED : trip->state);
}

static void run_hook(const Trip *trip, Hook hook, Packets *packets) {
    bool first = hook == HOOK_OUTPUT || hook == HOOK_PREROUTING;
    bool last = hook == HOOK_POSTROUTING || hook == HOOK_INPUT;
    run_chains(trip, hook, INT64_MIN, PRIORITY_CONNTRACK, packets);
    FOREACH (packet, packets)
        if (first && trip->state)
            track(trip, packet);
    run_chains(trip, hook, PRIORITY_CONNTRACK, PRIORITY_DNAT, packets);
    FOREACH (packet, packets)
        if (first && trip->translated)
            copy_endpoint(packet, DESTINATION, trip->translated, DESTINATION);
    run_chains(trip, hook, PRIORITY_DNAT, PRIORITY_SNAT, packets);
    FOREACH (packet, packets)
        if (last && trip->translated)
            copy_endpoint(packet, SOURCE, trip->translated, SOURCE);
    run_chains(trip, hook, PRIORITY_SNAT, INT64_MAX, packets);
}

static void run_departure(const Trip *trip, const Route *route, Packets *packets) {
    FOREACH (packet, packets) {
        /* A mark may select another routing table. */
        bool marked = packet->value.mark || packet->known.mark != UINT32_MAX;
        set_devices(packet, nullptr,
                    marked && route->type != ROUTE_LOCAL ? &(Device){} : &route->device);
    }
    run_hook(trip, HOOK_POSTROUTING, packets);
    run_hook(trip, HOOK_EGRESS, packets);
}

/* Replies are taken to come by the link that leads to their sender. */
static void run_arrival(Trip trip, const Route *route, Packets *packets) {
    if (route->type == ROUTE_LOCAL)
        trip.state = 0;
    FOREACH (packet, packets) {
        set_devices(packet, &route->device, nullptr);
        forget_owner(packet);
    }
    run_hook(&trip, HOOK_INGRESS, packets);
    run_hook(&trip, HOOK_PREROUTING, packets);
    run_hook(&trip, HOOK_INPUT, packets);
}

/* Returns whether the packet may get through all of this host's hooks on its way. */
static bool run_follower(const Trip *trip, const Route *route, Packet packet, bool reply) {
    AUTO_CLEAR(packets_clear) Packets packets = {};
    set_devices(&packet, nullptr, &route->device);
    packets_add(&packets, &packet);
    if (!reply || route->type == ROUTE_LOCAL) {
        run_hook(trip, HOOK_OUTPUT, &packets);
        run_departure(trip, route, &packets);
    }
    if (reply || route->type == ROUTE_LOCAL)
        run_arrival(*trip, route, &packets);
    return packets.count;
}

/* `sent` is the SYN as its target got it. */
static void follow_rest(Journey *journey, const Packet *syn, const Packet *sent,
                        const Route *route) {
    /* To conntrack, the reply to a SYN that it never saw is invalid. */
    uint32_t state = sent->value.untracked
                         ? STATE_INVALID
                         : STATE_ESTABLISHED | (sent->value.state & (STATE_SNAT | STATE_DNAT));
    Packet restored = make_follower(syn, true, LEG_REPLY);
    journey->reply_passes |= run_follower(&(Trip){journey, LEG_REPLY, state, &restored}, route,
                                          make_follower(sent, true, LEG_REPLY), true);
    if (!journey->with_data)
        return;
    bool comes = run_follower(&(Trip){journey, LEG_DATA, state, &restored}, route,
                              make_follower(sent, true, LEG_DATA), true);
    Packet data = make_follower(syn, false, LEG_DATA);
    packet_copy(&data, FIELD(connection_mark), sent, FIELD(connection_mark));
    packet_copy(&data, FIELD(status), sent, FIELD(status));
    bool goes = run_follower(&(Trip){journey, LEG_DATA, state, sent}, route, data, false);
    journey->data_passes |= comes && goes;
}

static void note_gap(Journey *journey, const char *gap) {
    if (!journey->walk.gap)
        journey->walk.gap = xstrdup(gap);
}

/* `form` is the SYN as it may come out of the output hook. */
static void follow_form(Journey *journey, const Packet *syn, Packet form, const Address *peer) {
    Route route = route_packet(journey, &form, peer->scope);
    journey->local |= route.type == ROUTE_LOCAL;
    Address destination = packet_address(&form, DESTINATION);
    if (!destination.family)
        note_gap(journey, "NAT picks the destination in a way that cannot be followed");
    else if (!address_equal(&destination, peer) &&
             !addresses_contain(&journey->destinations, &destination))
        ARRAY_PUSH(&journey->destinations, destination);

    AUTO_CLEAR(packets_clear) Packets packets = {};
    packets_add(&packets, &form);
    run_departure(&(Trip){journey, LEG_SYN_OUT}, &route, &packets);
    if (route.type == ROUTE_LOCAL)
        run_arrival((Trip){journey, LEG_SYN_IN}, &route, &packets);
    journey->syn_passes |= packets.count > 0;
    FOREACH (sent, &packets)
        follow_rest(journey, syn, sent, &route);
}

static bool belongs_to_ipvs(Routing *routing, const Address *peer) {
    const InterfaceAddresses *addresses = routing_addresses(routing);
    if (addresses)
        FOREACH (own, addresses)
            if (address_same_host(&own->address, peer))
                return text_equal(routing_device(routing, own->device).name, "kube-ipvs0");
    return false;
}

void journey_follow(Journey *journey, const Address *local, const Address *peer) {
    Route route = route_lookup(journey->routing, peer);
    if (route.type == ROUTE_LOCAL && belongs_to_ipvs(journey->routing, peer)) {
        note_gap(journey, "IPVS takes the packet out of the rules' sight");
        journey->syn_passes = journey->reply_passes = true;
        return;
    }
    Packet syn = make_syn(local->family ? local : &route.source, peer);
    route_packet(journey, &syn, peer->scope);
    /* The output hook sees this device throughout, also after NAT has changed the route. */
    set_devices(&syn, nullptr, &route.device);
    journey->local |= route.type == ROUTE_LOCAL;

    AUTO_CLEAR(packets_clear) Packets forms = {};
    packets_add(&forms, &syn);
    run_hook(&(Trip){journey, LEG_SYN_OUT, STATE_NEW}, HOOK_OUTPUT, &forms);
    FOREACH (form, &forms)
        follow_form(journey, &syn, *form, peer);
}

void journey_forward(Journey *journey, const Address *source, const Address *peer) {
    const Trip trip = {journey, LEG_SYN_OUT, STATE_NEW};
    Device input = route_lookup(journey->routing, source).device;
    Packet syn = make_syn(source, peer);
    forget_owner(&syn);
    PACKET_SET(&syn, source_type, RTN_UNICAST);
    route_packet(journey, &syn, peer->scope);
    set_devices(&syn, &input, nullptr);

    AUTO_CLEAR(packets_clear) Packets forms = {};
    packets_add(&forms, &syn);
    run_hook(&trip, HOOK_PREROUTING, &forms);
    FOREACH (form, &forms) {
        Route route = route_packet(journey, form, peer->scope);
        bool local = route.type == ROUTE_LOCAL;
        set_devices(form, &input, local ? nullptr : &route.device);
        AUTO_CLEAR(packets_clear) Packets packets = {};
        packets_add(&packets, form);
        run_hook(&trip, local ? HOOK_INPUT : HOOK_FORWARD, &packets);
        journey->syn_passes |= packets.count > 0;
    }
}

void journey_clear(Journey *journey) {
    walk_clear(&journey->walk);
    free(journey->destinations.items);
}
