/* Turns the bytes of one ring-buffer record into a struct record.
 *
 * A sample has no tags: its fields follow each other in a fixed order, and which ones are there
 * depends on the event's sample_type. perf_event_open(2) gives the order.
 */
#pragma once

#include <linux/perf_event.h>

#include "core/record.h"

/* Every stream asks for these, and for sample_id_all, so that all its records carry them. */
#define DECODE_BASE_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

/* The parts of a sample that are not simply pointed to. */
struct decoded_extras {
    uint64_t event_id;
    struct registers registers;
};

/* Understands the base fields and IP, ID, PERIOD, CALLCHAIN, RAW, REGS_USER, STACK_USER and
 * DATA_PAGE_SIZE. The record points into `header` and `extras`. Returns false for a record that is
 * of no use to cst, or is shorter than its fields. */
bool record_decode(const struct perf_event_header *header, const struct perf_event_attr *attr,
                   struct record *record, struct decoded_extras *extras);
