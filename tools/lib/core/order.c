/* What one ring yields is in order already. So records are kept in ascending runs, and only the
 * runs are sorted, in a binary heap by their next record: a merge, which costs little per record.
 */
#include "core/order.h"

enum {
    RUN_LENGTH_MAX = 4096
};

struct held {
    struct record *record;
    size_t size;
};

struct order_run {
    uint64_t next_ns, last_ns, number;
    size_t next;
    VECTOR(struct held) records;
};

static bool earlier(const struct order_run *a, const struct order_run *b)
{
    return a->next_ns != b->next_ns ? a->next_ns < b->next_ns : a->number < b->number;
}

static size_t stack_size(const struct record *record)
{
    if (record->kind == RECORD_SNAPSHOT)
        return record->snapshot.stack.memory_size;
    return record->kind == RECORD_SAMPLE ? record->sample.stack.memory_size : 0;
}

static void begin_run(struct order *order, uint64_t time_ns)
{
    struct order_run *run = order->newest = xcalloc(1, sizeof *run);
    run->next_ns = time_ns;
    run->number = order->runs_begun++;
    vector_push(&order->heap, run);
    struct order_run **heap = order->heap.items;
    size_t at = order->heap.count - 1;
    for (; at && earlier(run, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = run;
}

void order_push(struct order *order, const struct record *record)
{
    if (!order->newest || record->time_ns < order->newest->last_ns ||
        order->newest->records.count == RUN_LENGTH_MAX)
        begin_run(order, record->time_ns);
    struct held held;
    held.record = record_copy(record, &held.size);
    vector_push(&order->newest->records, held);
    order->newest->last_ns = record->time_ns;
    order->bytes += held.size;
    order->stack_bytes += stack_size(record);
}

/* Puts `run` at the top of the heap, and lets it sink to its place. */
static void sink(struct order *order, struct order_run *run)
{
    struct order_run **heap = order->heap.items;
    size_t at = 0;
    for (size_t child = 1; child < order->heap.count; at = child, child = 2 * at + 1) {
        child += child + 1 < order->heap.count && earlier(heap[child + 1], heap[child]);
        if (!earlier(heap[child], run))
            break;
        heap[at] = heap[child];
    }
    heap[at] = run;
}

static struct held take_first(struct order *order)
{
    struct order_run *run = order->heap.items[0];
    struct held held = run->records.items[run->next++];
    if (run->next < run->records.count) {
        run->next_ns = run->records.items[run->next].record->time_ns;
        sink(order, run);
        return held;
    }
    sink(order, order->heap.items[--order->heap.count]);
    if (order->newest == run)
        order->newest = NULL;
    vector_free(&run->records);
    free(run);
    return held;
}

struct record *order_pop(struct order *order, uint64_t horizon_ns)
{
    if (!order->heap.count || order->heap.items[0]->next_ns > horizon_ns)
        return NULL;
    struct held held = take_first(order);
    order->bytes -= held.size;
    order->stack_bytes -= stack_size(held.record);
    if (held.record->time_ns >= order->latest_ns)
        order->latest_ns = held.record->time_ns;
    else if (held.record->kind != RECORD_GAP)
        order->late++;
    return held.record;
}

void order_free(struct order *order)
{
    for (struct record *record; (record = order_pop(order, UINT64_MAX));)
        free(record);
    vector_free(&order->heap);
    *order = (struct order){0};
}
