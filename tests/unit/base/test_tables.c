/* The hash tables and vectors, against plain arrays that do the same job slowly. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

#include "base/idmap.h"
#include "base/intern.h"

static void check_map_against_array(unsigned seed, size_t key_count, int shift)
{
    static char values[64];
    struct idmap map = {0};
    void *model[256] = {0};
    size_t wrong = 0;
    for (int step = 0; step < 4000; step++) {
        uint64_t index = rand_r(&seed) % key_count;
        void *value = rand_r(&seed) % 2 ? &values[rand_r(&seed) % sizeof values] : NULL;
        void *old =
            value ? idmap_put(&map, index << shift, value) : idmap_remove(&map, index << shift);
        wrong += old != model[index];
        model[index] = value;

        size_t used = 0, visited = 0;
        for (uint64_t other = 0; other < key_count; other++) {
            wrong += idmap_get(&map, other << shift) != model[other];
            used += model[other] != NULL;
        }
        idmap_each (slot, &map)
            visited += slot->value == model[slot->key >> shift];
        wrong += map.count != used || visited != used;
    }
    cr_expect_eq(wrong, 0, "%zu keys shifted by %d", key_count, shift);
    idmap_free(&map, NULL);
}

Test(idmap, agrees_with_an_array)
{
    for (int shift = 0; shift <= 56; shift += 14) {
        check_map_against_array(shift, 12, shift);
        check_map_against_array(shift, 256, shift);
    }
}

Test(idmap, ensure_makes_one_zeroed_value)
{
    struct idmap map = {0};
    cr_expect_null(idmap_remove(&map, 0));
    uint64_t *value = idmap_ensure(&map, UINT64_MAX, sizeof *value);
    cr_expect_eq(*value, 0);
    cr_expect_eq(idmap_ensure(&map, UINT64_MAX, sizeof *value), value);
    idmap_free(&map, free);
    cr_expect_null(idmap_get(&map, UINT64_MAX));
}

Test(intern, numbers_keys_by_first_appearance_and_never_moves_them)
{
    static struct {
        char bytes[24];
        size_t size;
        const char *copy;
    } known[4000];
    struct intern table = {0};
    unsigned seed = 1;
    uint32_t count = 0;
    size_t wrong = 0;
    for (size_t step = 0; step < ARRAY_LENGTH(known); step++) {
        /* Bytes of 0 and 1 give many repeats, and keys that differ only in trailing zeroes. */
        char *bytes = known[count].bytes;
        size_t size = known[count].size = rand_r(&seed) % sizeof known[0].bytes;
        for (size_t i = 0; i < size; i++)
            bytes[i] = (char)(rand_r(&seed) % 2);
        uint32_t expected = 0, found = expected;
        while (known[expected].size != size || memcmp(known[expected].bytes, bytes, size) != 0)
            expected++;
        bool is_new = expected == count;
        wrong += intern_find(&table, bytes, size, &found) == is_new;
        wrong += !is_new && found != expected;
        wrong += intern_add(&table, bytes, size) != expected;
        if (is_new)
            known[count++].copy = intern_get(&table, expected);
    }
    for (uint32_t id = 0; id < count; id++) {
        const char *copy = intern_get(&table, id);
        wrong += copy != known[id].copy || (uintptr_t)copy % 8 || copy[known[id].size] ||
                 memcmp(copy, known[id].bytes, known[id].size) != 0;
    }
    cr_expect_eq(wrong, 0);
    cr_expect_eq(intern_count(&table), count);
    intern_free(&table);
}

Test(intern, holds_a_key_larger_than_a_block)
{
    struct intern table = {0};
    char *large = xasprintf("%100000s", "end");
    cr_expect_eq(intern_add_string(&table, "before"), 0);
    cr_expect_eq(intern_add_string(&table, large), 1);
    cr_expect_eq(intern_add_string(&table, "after"), 2);
    cr_expect_str_eq(intern_get(&table, 1), large);
    free(large);
    intern_free(&table);
}

static int compare_ints(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

Test(vector, grows_with_zeroes_and_sorts)
{
    VECTOR(int) numbers = {0};
    vector_sort(&numbers, compare_ints);
    vector_push(&numbers, 7);
    *vector_at(&numbers, 99) = -1;
    vector_sort(&numbers, compare_ints);
    int zeroes = 0;
    vector_each (number, &numbers)
        zeroes += *number == 0;
    cr_assert_eq(numbers.count, 100);
    cr_expect(numbers.items[0] == -1 && numbers.items[99] == 7 && zeroes == 98);
    vector_free(&numbers);
}
