/* The requests of all inputs: when each ran, and its row in the user's tables.
 *
 * Within one input an id is one request, on whatever threads and processes. In two inputs it is two
 * requests with the same row, since repeated runs number theirs alike. */
#pragma once

#include "query/inputs.h"
#include "query/request_files/table.h"

struct request {
    uint64_t first_ns, last_ns; /* its first begin and its last end */
    uint32_t row;               /* or NO_ROW, or AMBIGUOUS_ROW */
    bool timed;                 /* its latency is known: it has intervals, and none was cut */
    bool resumed;               /* it has more than one */
    bool recorded;              /* a log may also list requests from before and after the run */
    bool logged;
};

struct requests {
    VECTOR(struct request) all;
    VECTOR(struct request_id) ids; /* in the same order */
    VECTOR(uint64_t) parked_ns;    /* likewise, as far as the last that was resumed */
    VECTOR(uint32_t) of_labels;    /* by label set: the request that its request_id names, plus 1 */
    struct request_table *table;   /* or NULL */
    uint64_t recorded;
    bool attempted; /* there were marks, a log or a table */
};

/* Reads the marks, the logs and the tables, and fills each input's intervals. Call requests_free
 * whether or not it fails. */
int requests_load(struct requests *requests, struct inputs *inputs, const struct query *query,
                  struct notes *notes, struct error *error);
void requests_free(struct requests *requests);

/* The request of a profile's row, if its labels have a request_id; otherwise NO_REQUEST. */
uint32_t requests_of_labels(const struct requests *requests, label_set_id labels);
/* The part of its latency in which no thread was working on it. */
uint64_t requests_parked_ns(const struct requests *requests, uint32_t request);
