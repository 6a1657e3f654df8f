#include "models/count/counts.h"

#include <string.h>

#include "base/clock.h"

static void add_to_row(struct count_row *row, const struct count *count, size_t earlier_runs)
{
    if (!count_has_value(count)) {
        if (row->value.values.count)
            row->count.status = COUNT_SCALED;
        else
            row->count = *count;
        return;
    }
    bool exact_so_far = earlier_runs == 0 || row->count.status == COUNT_EXACT;
    vector_push(&row->value.values, count->value);
    vector_push(&row->raw.values, count->reading.raw);
    vector_push(&row->enabled_ns.values, count->reading.enabled_ns);
    vector_push(&row->running_ns.values, count->reading.running_ns);

    row->count = *count;
    row->count.status = exact_so_far ? count->status : COUNT_SCALED;
    row->count.value = count_series_mean(&row->value);
    row->count.reading = (struct reading){
        .raw = count_series_mean(&row->raw),
        .enabled_ns = count_series_mean(&row->enabled_ns),
        .running_ns = count_series_mean(&row->running_ns),
    };
}

void counts_add_run(struct counts *counts, const struct count_list *list, const struct run *run)
{
    for (size_t i = 0; i < list->counts.count; i++)
        add_to_row(vector_at(&counts->rows, i), &list->counts.items[i], counts->runs);
    if (!run)
        return;
    counts->runs++;
    vector_push(&counts->elapsed_ns.values, run->end_ns - run->start_ns);
    if (run->cpu_time_known) {
        vector_push(&counts->user_ns.values, run->user_ns);
        vector_push(&counts->system_ns.values, run->system_ns);
    }
}

void counts_free(struct counts *counts)
{
    vector_each (row, &counts->rows) {
        vector_free(&row->value.values);
        vector_free(&row->raw.values);
        vector_free(&row->enabled_ns.values);
        vector_free(&row->running_ns.values);
    }
    vector_free(&counts->rows);
    vector_free(&counts->elapsed_ns.values);
    vector_free(&counts->user_ns.values);
    vector_free(&counts->system_ns.values);
    counts->runs = 0;
}

const struct count_row *counts_find(const struct counts *counts, const char *name)
{
    vector_each (row, &counts->rows)
        if (strcmp(row->count.event->name, name) == 0)
            return row;
    return NULL;
}

/* Counters follow every child. The kernel's accounting gets a child's time only when its parent
 * waits for it, and /proc rounds to ticks of 10 ms. */
void counts_check_cpu_time(const struct counts *counts, struct notes *notes)
{
    const struct count_row *clock = counts_find(counts, "task-clock");
    if (!clock || !count_has_value(&clock->count) || !counts->user_ns.values.count ||
        !clock->count.timed)
        return;
    uint64_t known_ns = count_series_mean(&counts->user_ns) + count_series_mean(&counts->system_ns);
    if (clock->count.value > known_ns + known_ns / 10 + 30 * NS_PER_MS)
        notes_add(notes,
                  "task-clock is %s more than user and system. Those, and counts from rusage, "
                  "leave out children that were not waited for, and time that a hypervisor took.",
                  duration_text(clock->count.value - known_ns).text);
    else if (known_ns > clock->count.value + clock->count.value / 4 + 30 * NS_PER_MS)
        notes_add(notes,
                  "Not seen: %s of the CPU time. Counters miss set-id programs, children from "
                  "before the attach, and the last steps of an exit.",
                  duration_text(known_ns - clock->count.value).text);
}
