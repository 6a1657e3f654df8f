/* Request ids as text: decimal, hexadecimal, a UUID or a trace id, up to 128 bits and always exact.
 * Any other text, such as "req-17a", stands for its 128-bit hash, so a log and a table still join.
 */
#pragma once

#include "analysis/spans.h"
#include "base/text.h"

/* Fails for what is empty, or is a number that has lost digits, such as 1.23457E+18. */
int request_id_parse(const char *text, size_t length, struct request_id *id, struct error *error);
/* Decimal up to 64 bits, and 32 hexadecimal digits beyond. */
void request_id_write(struct request_id id, struct text *text);
