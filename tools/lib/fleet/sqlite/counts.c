#include "fleet/sqlite/counts.h"

enum {
    MANY = 3,
    UNEVEN = 4,
    GAP_SHIFT = 3,
};

void sqlite_varint_add(struct text *bytes, uint64_t value)
{
    uint8_t encoded[10];
    size_t length = 0;
    for (; value >= 0x80; value >>= 7)
        encoded[length++] = (uint8_t)(value | 0x80);
    encoded[length++] = (uint8_t)value;
    text_add_bytes(bytes, encoded, length);
}

static int by_stack(const void *first, const void *second)
{
    const struct stack_count *a = first, *b = second;
    return COMPARE(a->stack, b->stack);
}

/* Boyer and Moore's vote finds the period that most stacks have, if there is one. */
static uint64_t usual_period(const struct stack_counts *list)
{
    uint64_t period = 0, lead = 0;
    vector_each (count, &list->counts) {
        if (!count->samples)
            continue;
        if (!lead)
            period = count->weight / count->samples;
        lead = count->weight / count->samples == period ? lead + 1 : lead - 1;
    }
    return period;
}

void sqlite_counts_pack(struct stack_counts *list, struct text *bytes)
{
    vector_sort(&list->counts, by_stack);
    uint64_t period = usual_period(list), previous = 0;
    text_truncate(bytes, 0);
    sqlite_varint_add(bytes, list->counts.count);
    sqlite_varint_add(bytes, period);
    vector_each (count, &list->counts) {
        /* This may wrap around, and then unpacking wraps it back. */
        uint64_t residual = count->weight - count->samples * period;
        uint64_t few = count->samples - 1 < MANY ? count->samples - 1 : MANY;
        sqlite_varint_add(bytes,
                          (count->stack - previous) << GAP_SHIFT | (residual ? UNEVEN : 0) | few);
        if (few == MANY)
            sqlite_varint_add(bytes, count->samples);
        if (residual)
            sqlite_varint_add(bytes, residual << 1 ^ -(residual >> 63));
        previous = count->stack;
    }
}

bool sqlite_counts_unpack(const uint8_t *bytes, size_t size, struct stack_counts *list)
{
    list->counts.count = 0;
    if (!size)
        return false;
    const uint8_t *at = bytes, *end = bytes + size;
    uint64_t count, period, stack = 0;
    if (!sqlite_varint_take(&at, end, &count) || !sqlite_varint_take(&at, end, &period) ||
        count > size)
        return false;
    vector_reserve(&list->counts, count + 1);
    for (size_t i = 0; i < count; i++) {
        uint64_t head, residual = 0;
        if (!sqlite_varint_take(&at, end, &head))
            return false;
        uint64_t samples = (head & MANY) + 1;
        if ((head & MANY) == MANY && !sqlite_varint_take(&at, end, &samples))
            return false;
        if (head & UNEVEN && !sqlite_varint_take(&at, end, &residual))
            return false;
        stack += head >> GAP_SHIFT;
        list->counts.items[i] = (struct stack_count){
            stack, samples, samples * period + (residual >> 1 ^ -(residual & 1))};
    }
    list->counts.count = count;
    return at == end;
}
