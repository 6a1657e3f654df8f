#include "recorder/perf_attr.h"

#include <time.h>

#include "core/decode.h"
#include "core/perf.h"

static uint64_t sample_fields(const struct perf_stream_options *options)
{
    uint64_t fields = DECODE_BASE_FIELDS;
    if (!options->event_count)
        return fields;
    fields |= PERF_SAMPLE_IP;
    if (options->event_count > 1)
        fields |= PERF_SAMPLE_ID;
    /* Asked for its period, a software event with a fixed one fires on every occurrence instead. */
    if (options->period <= 1)
        fields |= PERF_SAMPLE_PERIOD;
    if (options->capture != CAPTURE_NO_STACK)
        fields |= PERF_SAMPLE_CALLCHAIN;
    for (size_t i = 0; i < options->event_count; i++)
        if (options->events[i].tracepoint && options->period == 1)
            fields |= PERF_SAMPLE_RAW;
    return fields;
}

struct perf_event_attr perf_attr_for(const struct event *event,
                                     const struct perf_stream_options *options,
                                     const struct scope_list *scopes)
{
    struct perf_event_attr attr = event->attr;
    attr.size = sizeof attr;
    attr.disabled = 1;
    attr.inherit = scopes->inherit;
    attr.enable_on_exec = scopes->enable_on_exec;
    attr.sample_type = sample_fields(options);
    attr.sample_id_all = 1;
    attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    attr.read_format = PERF_FORMAT_LOST;
    attr.freq = !options->period && options->frequency_hz;
    attr.sample_period = attr.freq ? options->frequency_hz : options->period;

    if (!event->scope_given && !event_is_kernel_only(event) && !perf_kernel_allowed())
        attr.exclude_kernel = attr.exclude_hv = 1;
    /* Even a user-mode event is refused if its call chain could show kernel addresses. */
    attr.exclude_callchain_kernel = attr.exclude_kernel;
    return attr;
}

bool perf_attr_step_down(struct perf_event_attr *attr)
{
    if (attr->read_format & PERF_FORMAT_LOST) /* Linux 6.0 */
        attr->read_format &= ~(uint64_t)PERF_FORMAT_LOST;
    else if (attr->build_id) /* Linux 5.12 */
        attr->build_id = 0;
    else
        return false;
    return true;
}
