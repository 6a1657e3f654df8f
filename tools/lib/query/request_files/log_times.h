/* The times in a request log, whose unit and clock are found by which of them fit the run. */
#pragma once

#include "query/request_files/log.h"

/* In a unit not yet known. */
struct log_time {
    uint64_t whole;
    uint32_t billionths;
};

struct log_span {
    struct log_time begin, end;
};

/* A number with either decimal mark, or an ISO 8601 time, which gives seconds since 1970. */
int log_time_parse(const char *text, size_t length, struct log_time *time, struct error *error);

struct log_clock {
    uint64_t unit_ns;
    __int128 offset_ns; /* to the recording's clock */
};

/* Finds the reading under which most spans meet the run, and notes a conversion. */
int log_clock_choose(struct log_clock *clock, const struct log_span *spans, size_t count,
                     const char *name, const struct stored_run *run, struct notes *notes,
                     struct error *error);
/* Times that the recording's clock cannot hold are moved to its nearest end. */
uint64_t log_clock_convert(const struct log_clock *clock, struct log_time time);
