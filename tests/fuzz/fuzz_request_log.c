#include "fuzz.h"
#include "query/request_files/log.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct stored_run run = {
        .start_ns = 5000000000, .end_ns = 9000000000, .start_wall_ns = 1772366400000000000};
    struct request_log log = {0};
    struct notes notes = {0};
    struct error error;
    if (request_log_read(&log, as_file(data, size), &run, &notes, &error) == 0)
        vector_each (interval, &log.intervals)
            MUST_HOLD(interval->begin_ns <= interval->end_ns);
    vector_free(&log.intervals);
    notes_free(&notes);
    return 0;
}
