#include "tests/unit/unit.h"

#include "prober/base/map.h"
#include "prober/base/memory.h"

/* Keys of under eight bytes have one hash, and longer ones spread over the trees. */
static void each_key_keeps_its_place(void **state) {
    enum {
        KEYS = 3000
    };
    static const size_t sizes[] = {4, 7, 8, 12, 24};
    static void **places[COUNT_OF(sizes)][KEYS];
    AUTO_CLEAR(map_clear) Map map = {};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (uint32_t number = 0; number < KEYS; number++) {
            uint32_t key[6] = {number};
            assert_null(map_get(&map, key, sizes[i]));
            places[i][number] = map_slot(&map, key, sizes[i]);
            assert_null(*places[i][number]);
            *places[i][number] = &places[i][number];
        }
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (uint32_t number = 0; number < KEYS; number++) {
            uint32_t key[6] = {number};
            assert_ptr_equal(map_slot(&map, key, sizes[i]), places[i][number]);
            assert_ptr_equal(map_get(&map, key, sizes[i]), &places[i][number]);
        }
}

static void a_cleared_map_is_empty_and_usable(void **state) {
    Map map = {};
    map_clear(&map);
    for (int round = 0; round < 2; round++) {
        assert_null(map_text_get(&map, "kube-apiserver"));
        *map_text_slot(&map, "kube-apiserver") = &map;
        assert_ptr_equal(map_text_get(&map, "kube-apiserver"), &map);
        map_clear(&map);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_key_keeps_its_place),
        cmocka_unit_test(a_cleared_map_is_empty_and_usable),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
