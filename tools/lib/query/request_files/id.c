#include "query/request_files/id.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/io/text_file.h"
#include "base/memory.h"
#include "query/request_files/number_forms.h"

typedef unsigned __int128 wide;

enum {
    TRACE_ID_LENGTH = 32,
    UUID_LENGTH = 36,
    TRACEPARENT_LENGTH = 55, /* 00-TRACEID-PARENTID-FLAGS */
};

const char *const REQUEST_ID_NAMES[] = {"request_id",     "req_id", "x_request_id", "trace_id",
                                        "correlation_id", "id",     "request",      NULL};

static struct request_id id_of(wide value)
{
    return (struct request_id){(uint64_t)(value >> 64), (uint64_t)value};
}

/* Appends digits to `value`. False if there are none, one is no digit, or they do not fit. */
static bool read_digits(const char *at, size_t length, unsigned base, wide *value)
{
    wide sum = *value;
    for (size_t i = 0; i < length; i++) {
        unsigned digit = (unsigned)at[i] - '0', letter = ((unsigned)at[i] | 0x20) - 'a';
        if (digit > 9)
            digit = letter < 6 ? letter + 10 : base;
        if (digit >= base || __builtin_mul_overflow(sum, base, &sum) ||
            __builtin_add_overflow(sum, digit, &sum))
            return false;
    }
    *value = sum;
    return length > 0;
}

static bool read_number(const char *at, size_t length, unsigned base, wide *value)
{
    *value = 0;
    return read_digits(at, length, base, value);
}

static bool read_uuid(const char *at, size_t length, wide *value)
{
    static const size_t GROUPS[] = {8, 4, 4, 4, 12};
    if (length == UUID_LENGTH + 2 && at[0] == '{' && at[length - 1] == '}')
        at++;
    else if (length != UUID_LENGTH)
        return false;
    *value = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(GROUPS); at += GROUPS[i++] + 1)
        if (!read_digits(at, GROUPS[i], 16, value) || (i && at[-1] != '-'))
            return false;
    return true;
}

static bool read_marked(const char *at, size_t length, wide *value)
{
    if (length > 2 && at[0] == '0' && (at[1] | 0x20) == 'x')
        return read_number(at + 2, length - 2, 16, value);
    if (length == TRACEPARENT_LENGTH && at[2] == '-' && at[35] == '-' && at[52] == '-')
        return read_number(at + 3, TRACE_ID_LENGTH, 16, value);
    /* Java and SQL have no unsigned 64 bits, and print the upper half as negative. */
    if (at[0] == '-' && read_number(at + 1, length - 1, 10, value) && *value <= (wide)1 << 63) {
        *value = -(uint64_t)*value;
        return true;
    }
    return read_uuid(at, length, value);
}

/* 1,234,567, 1.234.567 and 1234567.0 give 1. A number that has lost digits gives -1. */
static int read_formatted(const char *at, size_t length, wide *value)
{
    struct plain_number numbers[2];
    bool valid[2] = {number_read(at, length, '.', &numbers[0]),
                     number_read(at, length, ',', &numbers[1])};
    for (int i = 0; i < 2; i++)
        if (valid[i] && read_number(numbers[i].text, strlen(numbers[i].text), 10, value))
            return 1;
    for (int i = 0; i < 2; i++) {
        const char *text = numbers[i].text;
        if (!valid[i])
            continue;
        if (strpbrk(text, "eE") && strpbrk(text, ".+"))
            return -1;
        size_t whole = strcspn(text, ".");
        if (text[whole] && !text[whole + 1 + strspn(text + whole + 1, "0")] &&
            read_number(text, whole, 10, value))
            return *value < (wide)1 << 53 ? 1 : -1;
    }
    return 0;
}

/* FNV-1a of 128 bits. */
static wide hash_text(const char *text, size_t length)
{
    wide hash = (wide)UINT64_C(0x6c62272e07bb0142) << 64 | UINT64_C(0x62b821756295c58d);
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)text[i]) * ((wide)1 << 88 | 0x13b);
    return hash;
}

int request_id_read(const char *text, size_t length, struct request_id *id, enum id_form *form,
                    struct error *error)
{
    const char *end = text + length;
    trim_spaces(&text, &end);
    /* '17 and ="17" are how people keep a spreadsheet from taking an id for a number. */
    if (end - text > 3 && text[0] == '=' && text[1] == '"' && end[-1] == '"') {
        text += 2;
        end--;
    } else if (end - text > 1 && text[0] == '\'') {
        text++;
        end -= end[-1] == '\'';
    }
    length = (size_t)(end - text);
    if (!length)
        return error_set(error, 0, "the request id is empty");

    wide value;
    int formatted = 0;
    *form = ID_OTHER;
    if (length != TRACE_ID_LENGTH && read_number(text, length, 10, &value))
        *form = length < TRACE_ID_LENGTH ? ID_DIGITS : ID_OTHER;
    else if (read_number(text, length, 16, &value))
        *form = ID_HEX_LETTERS;
    else if (!read_marked(text, length, &value) &&
             !(formatted = read_formatted(text, length, &value)))
        value = hash_text(text, length);
    if (formatted < 0)
        return error_set(error, 0,
                         "the request id '%s' has lost digits: a spreadsheet or a floating-point "
                         "column has rounded it. Export the ids again from their source, as text",
                         excerpt_of(text, length).text);
    *id = id_of(value);
    return 0;
}

int request_id_parse(const char *text, size_t length, struct request_id *id, struct error *error)
{
    enum id_form form;
    return request_id_read(text, length, id, &form, error);
}

void request_id_write(struct request_id id, struct text *text)
{
    if (id.high)
        text_printf(text, "%016" PRIx64 "%016" PRIx64, id.high, id.low);
    else
        text_add_unsigned(text, id.low);
}

bool request_ids_look_hex(const uint64_t counts[ID_FORMS])
{
    /* Counting in hexadecimal gives one id with a letter after nine without. Fewer are strays. */
    return counts[ID_HEX_LETTERS] && counts[ID_HEX_LETTERS] * 10 >= counts[ID_DIGITS];
}

enum id_form request_id_change_base(struct request_id *id, enum id_form form)
{
    if (form != ID_DIGITS && form != ID_DIGITS_AS_HEX)
        return form;
    unsigned from = form == ID_DIGITS ? 10 : 16, to = form == ID_DIGITS ? 16 : 10;
    wide changed = 0, place = 1;
    for (wide value = (wide)id->high << 64 | id->low; value; value /= from, place *= to)
        changed += value % from * place;
    *id = id_of(changed);
    return form == ID_DIGITS ? ID_DIGITS_AS_HEX : ID_DIGITS;
}
