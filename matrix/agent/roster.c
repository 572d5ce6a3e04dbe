#include "matrix/agent/roster.h"

#include "matrix/agent/splitter.h"
#include "matrix/fetch.h"
#include "matrix/report/render.h"

enum {
    FORMAT_VERSION = 1
};

MemberState member_state(const Member *member) {
    if (member->terminating || member->cordoned)
        return MEMBER_DRAINING;
    return member->served ? MEMBER_READY : MEMBER_JOINING;
}

const char *member_state_name(MemberState state) {
    static const char *const names[MEMBER_STATE_COUNT] = {"joining", "ready", "draining"};
    return names[state];
}

Member member_copy(const Member *member) {
    Member copy = *member;
    copy.name = xstrdup(member->name);
    copy.zone = xstrdup(member->zone);
    copy.pod = xstrdup(member->pod);
    return copy;
}

static void member_clear(Member *member) {
    free(member->name);
    free(member->zone);
    free(member->pod);
}

void members_clear(Members *members) {
    FOREACH (member, members)
        member_clear(member);
    ARRAY_CLEAR(members);
}

static int compare_names(const void *left, const void *right) {
    return strcmp(((const Member *)left)->name, ((const Member *)right)->name);
}

/* A Node is listed twice while its pod is replaced, and under a dual-stack Service. */
static int compare_members(const void *left, const void *right) {
    const Member *a = left, *b = right;
    const int orders[] = {compare_names(a, b), a->terminating - b->terminating,
                          b->served - a->served, a->address.family - b->address.family};
    FOREACH_STATIC (order, orders)
        if (*order)
            return *order;
    return memcmp(&a->address, &b->address, sizeof a->address);
}

void roster_settle(Roster *roster) {
    Members *members = &roster->members;
    ARRAY_SORT(members, compare_members);
    size_t kept = 0;
    FOREACH (member, members)
        if (kept && !compare_names(member, &members->items[kept - 1]))
            member_clear(member);
        else
            members->items[kept++] = *member;
    members->count = kept;
}

Member *roster_find(const Roster *roster, const char *name) {
    const Members *members = &roster->members;
    if (!members->count)
        return nullptr;
    return bsearch(&(Member){.name = (char *)name}, members->items, members->count, sizeof(Member),
                   compare_names);
}

static bool member_equal(const Member *a, const Member *b) {
    return !compare_members(a, b) && a->cordoned == b->cordoned && text_equal(a->zone, b->zone) &&
           text_equal(a->pod, b->pod);
}

bool roster_equal(const Roster *a, const Roster *b) {
    bool equal = a->members.count == b->members.count && a->apiservers.count == b->apiservers.count;
    for (size_t i = 0; equal && i < a->members.count; i++)
        equal = member_equal(&a->members.items[i], &b->members.items[i]);
    FOREACH (address, &a->apiservers)
        equal = equal && addresses_contain(&b->apiservers, address);
    return equal;
}

void roster_clear(Roster *roster) {
    members_clear(&roster->members);
    ARRAY_CLEAR(&roster->apiservers);
}

static json_t *member_json(const Member *member) {
    return json_pack("{so ss so ss so sb sb}", "name", text_json(member->name), "address",
                     address_text(&member->address).text, "zone", text_json(member->zone), "state",
                     member_state_name(member_state(member)), "pod", text_json(member->pod),
                     "served", member->served, "cordoned", member->cordoned);
}

void roster_print(FILE *out, const Roster *roster) {
    fprintf(out, "{\"version\": %d, \"apiservers\": [", FORMAT_VERSION);
    FOREACH (address, &roster->apiservers) {
        fputs(address == roster->apiservers.items ? "" : ", ", out);
        json_print(out, text_json(address_text(address).text));
    }
    fputs("], \"nodes\": [", out);
    FOREACH (member, &roster->members) {
        fputs(member == roster->members.items ? "\n" : ",\n", out);
        json_print(out, member_json(member));
    }
    fputs("\n]}\n", out);
}

static const char *take_member(const json_t *item, void *user) {
    Members *members = user;
    const char *name = json_text(item, "name"), *state = json_text(item, "state");
    Member member = {.cordoned = json_is_true(json_object_get(item, "cordoned"))};
    if (!name || !state || endpoint_parse(json_text(item, "address"), &member.address) < 0)
        return "a node lacks its name, its state or a valid address";
    if (members->count == MOST_MEMBERS)
        return "it has more than the limit of 20000 nodes";
    member.name = xstrdup(name);
    member.zone = xstrdup(json_text(item, "zone"));
    member.pod = xstrdup(json_text(item, "pod"));
    member.served = text_equal(state, member_state_name(MEMBER_READY)) ||
                    json_is_true(json_object_get(item, "served"));
    member.terminating = text_equal(state, member_state_name(MEMBER_DRAINING)) && !member.cordoned;
    ARRAY_PUSH(members, member);
    return nullptr;
}

static void take_apiservers(const json_t *list, Addresses *apiservers) {
    for (size_t i = 0; i < json_array_size(list) && i < MOST_APISERVERS; i++) {
        Address address;
        if (endpoint_parse(json_string_value(json_array_get(list, i)), &address) == 0)
            ARRAY_PUSH(apiservers, address);
    }
}

int roster_parse(const char *text, size_t size, Roster *roster, Error *error) {
    AUTO_CLEAR(splitter_clear) Splitter splitter = {
        .list = true, .take = take_member, .user = &roster->members};
    splitter_feed(&splitter, text, size);
    json_auto_t *envelope = splitter_envelope(&splitter);
    if (json_integer_value(json_object_get(envelope, "version")) != FORMAT_VERSION) {
        roster_clear(roster);
        return envelope ? fail(error, EINVAL, "its format is not version %d", FORMAT_VERSION)
                        : fail(error, EINVAL, "%s", splitter.problem);
    }
    take_apiservers(json_object_get(envelope, "apiservers"), &roster->apiservers);
    roster_settle(roster);
    return 0;
}
