/* ClickHouse's RowBinary format: values one after another, with nothing between rows.
 *
 * Numbers are little-endian. A string or an array follows its length, in 7-bit groups. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <string.h>

#include "base/text.h"

void rows_add_number(struct text *rows, uint64_t number); /* UInt64 */
void rows_add_length(struct text *rows, size_t length);
void rows_add_string(struct text *rows, const char *string);

/* Reading past the end gives zeroes, and sets `broken`. */
struct rows {
    const char *at, *end;
    bool broken;
};

struct number_array {
    const char *bytes;
    size_t count;
};

struct rows rows_of(const struct text *text);
bool rows_remain(const struct rows *rows);
uint8_t rows_byte(struct rows *rows);
uint64_t rows_number(struct rows *rows);
size_t rows_length(struct rows *rows);
struct number_array rows_array(struct rows *rows);
/* Replaces the content of `string`, and returns it. */
const char *rows_string(struct rows *rows, struct text *string);

/* 0 past its end. */
static inline uint64_t number_array_at(struct number_array array, size_t index)
{
    uint64_t number = 0;
    if (index < array.count)
        memcpy(&number, array.bytes + index * sizeof number, sizeof number);
    return le64toh(number);
}
