/* Numbers as people write them: 1,234.5, 1.234,5, 1 234,5, 1'234.5 and 12,34,567. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Digits, and perhaps a minus, a point and an exponent. */
struct plain_number {
    char text[64];
};

/* Whether all of `text` is a number in which `decimal_mark`, a point or a comma, begins the
 * fraction. The other of the two may then part thousands. */
bool number_read(const char *text, size_t length, char decimal_mark, struct plain_number *number);
