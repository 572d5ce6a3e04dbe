/* The ring's promises, over clusters of many sizes and shapes. */
#include "matrix/agent/ring.h"
#include "tests/unit/unit.h"

enum {
    PEERS = 10,
    IN_A_ROW = 7,
};

/* With no zones, one Node has a zone to itself and the others share one. */
static Roster cluster(size_t nodes, size_t zones) {
    Roster roster = {};
    for (size_t i = 0; i < nodes; i++)
        ARRAY_PUSH(&roster.members,
                   ((Member){.name = text_format("worker-%zu", i),
                             .zone = text_format("zone-%zu", zones ? i % zones : i == 0),
                             .served = true}));
    roster_settle(&roster);
    return roster;
}

static void check_degrees(size_t nodes, size_t zones) {
    AUTO_CLEAR(roster_clear) Roster roster = cluster(nodes, zones);
    AUTO_FREE size_t *probed = xcalloc(nodes, sizeof *probed);
    FOREACH (self, &roster.members) {
        Peers peers = ring_peers(&roster, self->name, PEERS);
        assert_int_equal(peers.count, nodes > PEERS ? PEERS : nodes - 1);
        FOREACH (peer, &peers) {
            assert_ptr_not_equal(*peer, self);
            for (const Member **other = peers.items; other < peer; other++)
                assert_ptr_not_equal(*other, *peer);
            probed[*peer - roster.members.items]++;
        }
        ARRAY_CLEAR(&peers);
    }
    for (size_t i = 0; i < nodes; i++)
        assert_in_range(probed[i], nodes > IN_A_ROW ? IN_A_ROW : nodes - 1, 3 * PEERS);
}

static void test_each_probes_ten_and_is_probed_by_several(void **state) {
    static const size_t sizes[] = {1, 2, 3, 8, 11, 12, 31, 400};
    FOREACH_STATIC (nodes, sizes)
        for (size_t zones = 0; zones <= 6; zones += 3)
            check_degrees(*nodes, zones);
}

static void test_each_sees_every_zone(void **state) {
    AUTO_CLEAR(roster_clear) Roster roster = cluster(400, 3);
    FOREACH (self, &roster.members) {
        Peers peers = ring_peers(&roster, self->name, PEERS);
        AUTO_CLEAR(lines_clear) Lines zones = {};
        FOREACH (peer, &peers)
            lines_add_once(&zones, "%s", (*peer)->zone);
        assert_int_equal(zones.count, 3);
        ARRAY_CLEAR(&peers);
    }
}

static char *peer_names(const Roster *roster, const char *self) {
    Peers peers = ring_peers(roster, self, PEERS);
    Buffer names = {};
    FOREACH (peer, &peers)
        buffer_format(&names, "<%s>", (*peer)->name);
    ARRAY_CLEAR(&peers);
    return names.data;
}

static void test_a_drain_disturbs_only_neighbours(void **state) {
    AUTO_CLEAR(roster_clear) Roster before = cluster(400, 3), after = cluster(400, 3);
    roster_find(&after, "worker-7")->cordoned = true;
    size_t disturbed = 0;
    FOREACH (self, &before.members) {
        AUTO_FREE char *old = peer_names(&before, self->name),
                       *new = peer_names(&after, self->name);
        assert_null(strstr(new, "<worker-7>"));
        disturbed += !text_equal(old, new);
    }
    assert_in_range(disturbed, IN_A_ROW, 3 * PEERS);
}

/* Agents of two releases share a ring during every upgrade. */
static void test_the_order_is_fixed(void **state) {
    AUTO_CLEAR(roster_clear) Roster roster = cluster(4, 1);
    AUTO_FREE char *names = peer_names(&roster, "a stranger");
    assert_string_equal(names, "<worker-0><worker-2><worker-3><worker-1>");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_probes_ten_and_is_probed_by_several),
        cmocka_unit_test(test_each_sees_every_zone),
        cmocka_unit_test(test_a_drain_disturbs_only_neighbours),
        cmocka_unit_test(test_the_order_is_fixed),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
