#include <criterion/criterion.h>
#include <string.h>

#include "core/order.h"

Test(order, shuffled_records_come_out_by_time_and_ties_by_arrival)
{
    struct order order = {0};
    unsigned short seed[3] = {4, 5, 6};
    uint64_t last_ns = 0;
    int32_t pushed = 0, popped = 0, last_arrival = -1;
    for (uint64_t now_ns = 100; now_ns <= 20000; now_ns += 100) {
        for (int i = 0; i < 150; i++)
            order_push(&order, &(struct record){.kind = RECORD_SWITCH,
                                                .time_ns = now_ns + nrand48(seed) % 300,
                                                .tid = pushed++});
        uint64_t horizon_ns = now_ns == 20000 ? UINT64_MAX : now_ns;
        for (struct record *record; (record = order_pop(&order, horizon_ns)); popped++) {
            cr_assert(record->time_ns <= horizon_ns);
            cr_assert(record->time_ns > last_ns ||
                      (record->time_ns == last_ns && record->tid > last_arrival));
            last_ns = record->time_ns;
            last_arrival = record->tid;
            free(record);
        }
    }
    cr_assert(popped == pushed && order.late == 0 && order.bytes == 0);
    order_free(&order);
}

Test(order, a_straggler_is_delivered_and_counted)
{
    struct order order = {0};
    for (uint64_t time_ns = 20; time_ns; time_ns -= 10) {
        order_push(&order, &(struct record){.kind = RECORD_SWITCH, .time_ns = time_ns});
        struct record *record = order_pop(&order, 30);
        cr_assert_eq(record->time_ns, time_ns);
        free(record);
    }
    cr_assert_eq(order.late, 1);
    order_free(&order);
}

Test(order, a_held_record_does_not_depend_on_the_ring_it_came_from)
{
    struct order order = {0};
    char payload[] = "fields";
    uint64_t chain[] = {1, 2, 3};
    struct record record = {.kind = RECORD_SAMPLE};
    record.sample.payload = payload;
    record.sample.payload_size = sizeof payload;
    record.sample.stack = (struct raw_stack){.user_chain = chain, .user_depth = 3};
    order_push(&order, &record);
    memset(payload, 0, sizeof payload);
    memset(chain, 0, sizeof chain);
    struct record *held = order_pop(&order, 0);
    cr_assert_str_eq(held->sample.payload, "fields");
    cr_assert_eq(held->sample.stack.user_chain[2], 3);
    free(held);
    order_free(&order);
}
