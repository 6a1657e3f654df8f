/* Finds a field in a multipart/form-data body (RFC 7578) that is all in memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct byte_span {
    const char *bytes;
    size_t size;
};

/* `content_type` may be NULL. */
bool form_data_is(const char *content_type);
/* `field` points into the body; its bytes are NULL if the form has no such field. */
int form_data_find(const char *content_type, struct byte_span body, const char *name,
                   struct byte_span *field, struct error *error);
