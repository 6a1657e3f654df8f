#include "fleet/clickhouse/rows.h"

void rows_add_number(struct text *rows, uint64_t number)
{
    number = htole64(number);
    text_add_bytes(rows, &number, sizeof number);
}

void rows_add_length(struct text *rows, size_t length)
{
    for (; length > 0x7f; length >>= 7)
        text_add_char(rows, (char)(length | 0x80));
    text_add_char(rows, (char)length);
}

void rows_add_string(struct text *rows, const char *string)
{
    rows_add_length(rows, strlen(string));
    text_add(rows, string);
}

struct rows rows_of(const struct text *text)
{
    return (struct rows){text_string(text), text_string(text) + text->length, false};
}

bool rows_remain(const struct rows *rows)
{
    return !rows->broken && rows->at < rows->end;
}

static const char *take(struct rows *rows, size_t size)
{
    rows->broken |= size > (size_t)(rows->end - rows->at);
    if (rows->broken)
        return NULL;
    rows->at += size;
    return rows->at - size;
}

uint8_t rows_byte(struct rows *rows)
{
    const char *byte = take(rows, 1);
    return byte ? (uint8_t)*byte : 0;
}

uint64_t rows_number(struct rows *rows)
{
    const char *bytes = take(rows, sizeof(uint64_t));
    return bytes ? number_array_at((struct number_array){bytes, 1}, 0) : 0;
}

size_t rows_length(struct rows *rows)
{
    uint64_t length = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = rows_byte(rows);
        length |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    /* Whatever it counts takes at least a byte each. */
    rows->broken |= length > (size_t)(rows->end - rows->at);
    return rows->broken ? 0 : length;
}

static struct number_array take_numbers(struct rows *rows, uint64_t count)
{
    rows->broken |= count > SIZE_MAX / sizeof(uint64_t);
    const char *bytes = take(rows, count * sizeof(uint64_t));
    return (struct number_array){bytes, bytes ? count : 0};
}

struct number_array rows_array(struct rows *rows)
{
    return take_numbers(rows, rows_length(rows));
}

size_t rows_block(struct rows *rows, size_t columns)
{
    bool expected = rows_length(rows) == columns;
    rows->broken |= !expected;
    return rows_length(rows);
}

struct number_array rows_column(struct rows *rows, size_t count)
{
    take(rows, rows_length(rows)); /* its name */
    take(rows, rows_length(rows)); /* and type */
    return take_numbers(rows, count);
}

struct number_array rows_array_column(struct rows *rows, size_t count, struct number_array *ends)
{
    *ends = rows_column(rows, count);
    return take_numbers(rows, number_array_at(*ends, count - 1));
}

const char *rows_string(struct rows *rows, struct text *string)
{
    size_t length = rows_length(rows);
    const char *bytes = take(rows, length);
    text_truncate(string, 0);
    if (bytes)
        text_add_bytes(string, bytes, length);
    return text_string(string);
}
