/* Request ids as text: decimal, hexadecimal, a UUID or a trace id, up to 128 bits and always exact.
 * Any other text, such as "req-17a", stands for its 128-bit hash, so a log and a table still join.
 */
#pragma once

#include "base/text.h"
#include "models/trace/spans.h"

/* Fails for what is empty, or is a number that has lost digits, such as 1.23457E+18. */
int request_id_parse(const char *text, size_t length, struct request_id *id, struct error *error);
/* Decimal up to 64 bits, and 32 hexadecimal digits beyond. */
void request_id_write(struct request_id id, struct text *text);

/* How an id was written. Only its neighbours can tell whether 10 is ten or sixteen. */
enum id_form {
    ID_DIGITS,        /* read as decimal */
    ID_DIGITS_AS_HEX, /* read as hexadecimal */
    ID_HEX_LETTERS,   /* such as 1f */
    ID_OTHER,
    ID_FORMS
};

int request_id_read(const char *text, size_t length, struct request_id *id, enum id_form *form,
                    struct error *error);
/* Whether a file with so many ids of each form has them in hexadecimal. */
bool request_ids_look_hex(const uint64_t counts[ID_FORMS]);
/* Reads the same digits in the other base, and returns the new form. Other forms stay. */
enum id_form request_id_change_base(struct request_id *id, enum id_form form);
/* The names that an id's column may have, the likeliest first, and then NULL. */
extern const char *const REQUEST_ID_NAMES[];
