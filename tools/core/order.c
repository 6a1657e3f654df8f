/* A binary heap: each entry is no later than its two children. */
#include "core/order.h"

static bool earlier(const struct order_entry *a, const struct order_entry *b)
{
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns
                                    : (int32_t)(a->arrival - b->arrival) < 0;
}

static size_t stack_size(const struct record *record)
{
    return record->kind == RECORD_SAMPLE ? record->sample.stack.memory_size : 0;
}

/* Places `entry` at the free position `at`, or above it. */
static void sift_up(struct order_entry *heap, size_t at, struct order_entry entry)
{
    for (; at && earlier(&entry, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = entry;
}

void order_push(struct order *order, const struct record *record)
{
    size_t size;
    struct record *copy = record_copy(record, &size);
    struct order_entry entry = {record->time_ns, order->arrivals++, (uint32_t)size, copy};
    order->bytes += size;
    order->stack_bytes += stack_size(record);
    if (order->heap.count == order->heap.capacity)
        vector_reserve(&order->heap, order->heap.count + 1);
    sift_up(order->heap.items, order->heap.count++, entry);
}

struct record *order_pop(struct order *order, uint64_t horizon_ns)
{
    struct order_entry *heap = order->heap.items;
    if (!order->heap.count || heap[0].time_ns > horizon_ns)
        return NULL;
    struct order_entry first = heap[0];
    size_t count = --order->heap.count, at = 0;
    /* The last entry is usually the latest too, so sink the hole to the bottom and put it there. */
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && earlier(&heap[child + 1], &heap[child]);
        heap[at] = heap[child];
    }
    sift_up(heap, at, heap[count]);

    order->bytes -= first.size;
    order->stack_bytes -= stack_size(first.record);
    if (first.time_ns >= order->latest_ns)
        order->latest_ns = first.time_ns;
    else if (first.record->kind != RECORD_GAP)
        order->late++;
    return first.record;
}

void order_free(struct order *order)
{
    vector_each (entry, &order->heap)
        free(entry->record);
    vector_free(&order->heap);
    *order = (struct order){0};
}
