/* Whatever profile a reader accepts, every writer must cope with. */
#pragma once

#include "fuzz.h"
#include "profile/flamegraph/page.h"
#include "profile/flamegraph/svg.h"
#include "profile/formats/folded.h"
#include "profile/formats/pprof.h"
#include "profile/formats/pprof_read.h"

static inline void write_every_format(const struct profile *profile)
{
    uint64_t weight = 0;
    vector_each (row, &profile->rows)
        MUST_HOLD(!__builtin_add_overflow(weight, row->amount.weight, &weight));
    MUST_HOLD(weight == profile->total.weight);

    char *bytes;
    size_t size;
    struct error error;
    FILE *stream = open_memstream(&bytes, &size);
    folded_write(profile, stream);
    svg_write(profile, stream);
    page_write_json(profile, stream);
    MUST_HOLD(pprof_write(profile, stream, &error) == 0);
    fclose(stream);
    free(bytes);
}
