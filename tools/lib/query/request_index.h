/* Finds requests by id while an input is being read. It holds only their numbers: an intern table
 * would take three times the memory, and there may be ten million. */
#pragma once

#include "query/requests.h"

/* Set the first two fields and leave the rest zero. */
struct request_index {
    struct requests *requests;
    size_t first;    /* the requests before this are other inputs' */
    uint32_t *slots; /* a request plus one, or 0 when free */
    unsigned bits;
};

/* The request with this id. If there is none, one without intervals is added. */
uint32_t request_index_ensure(struct request_index *index, struct request_id id);
void request_index_free(struct request_index *index);
