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

/* The Native format, which is far cheaper for long arrays, has blocks: the number of columns, the
 * number of rows, and then each column whole. These read columns of UInt64 and Array(UInt64). */
size_t rows_block(struct rows *rows, size_t columns); /* gives the number of rows */
struct number_array rows_column(struct rows *rows, size_t count);
/* Gives all the arrays' items; `ends` says where each row's end. */
struct number_array rows_array_column(struct rows *rows, size_t count, struct number_array *ends);

/* 0 past its end. */
static inline uint64_t number_array_at(struct number_array array, size_t index)
{
    uint64_t number = 0;
    if (index < array.count)
        memcpy(&number, array.bytes + index * sizeof number, sizeof number);
    return le64toh(number);
}
