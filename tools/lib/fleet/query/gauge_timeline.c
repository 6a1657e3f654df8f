#include "fleet/query/gauge_timeline.h"

#include <math.h>

enum {
    /* As for the gaps that a result notes: at least so long, and so many usual pauses. */
    SILENCE_MIN_S = 30,
    SILENCE_PAUSES = 3,
    BURST_S = 10, /* the width of the finest bucket */
};

struct pause {
    double seconds;
    uint64_t times;
};

struct pauses {
    VECTOR(struct pause) all;
};

static void add_pause(struct pauses *pauses, double seconds, uint64_t times)
{
    if (seconds > 0 && times)
        vector_push(&pauses->all, (struct pause){seconds, times});
}

static int shortest_first(const void *a, const void *b)
{
    return COMPARE(((const struct pause *)a)->seconds, ((const struct pause *)b)->seconds);
}

/* 0 if there are none. It frees them. */
static double take_median_s(struct pauses *pauses)
{
    uint64_t all = 0, passed = 0;
    double median_s = 0;
    vector_sort(&pauses->all, shortest_first);
    vector_each (pause, &pauses->all)
        all += pause->times;
    for (size_t i = 0; 2 * passed < all; i++) {
        passed += pauses->all.items[i].times;
        median_s = pauses->all.items[i].seconds;
    }
    vector_free(&pauses->all);
    return median_s;
}

static int compare_processes(const struct snapshot_run *a, const struct snapshot_run *b)
{
    return COMPARE(a->sender, b->sender) ?: COMPARE(a->timed, b->timed) ?: COMPARE(a->process, b->process);
}

static int by_process_and_time(const void *first, const void *second)
{
    const struct snapshot_run *a = first, *b = second;
    return compare_processes(a, b) ?: COMPARE(a->first_s, b->first_s);
}

/* The number of runs from `start` on that are of one process. */
static size_t count_of_process(const struct snapshot_runs *runs, size_t start)
{
    size_t end = start + 1;
    while (end < runs->all.count &&
           compare_processes(&runs->all.items[start], &runs->all.items[end]) == 0)
        end++;
    return end - start;
}

/* Whether the runs from `start` on are a burst: snapshots within BURST_S, and no other as near.
 * Sets `end` after the last run that follows the one before it so closely. */
static bool is_burst(const struct snapshot_run *runs, size_t count, size_t start, size_t *end)
{
    *end = start + 1;
    while (*end < count && runs[*end].first_s - runs[*end - 1].last_s < BURST_S)
        ++*end;
    return runs[*end - 1].last_s - runs[start].first_s < BURST_S;
}

/* A burst, as from a retry, says nothing of when the next snapshot is due. It counts as one
 * snapshot, just as it would if all of it fell into the same second. */
static double usual_pause_s(const struct snapshot_run *runs, size_t count)
{
    struct pauses pauses = {0};
    for (size_t start = 0, end; start < count; start = end) {
        if (start)
            add_pause(&pauses, runs[start].first_s - runs[start - 1].last_s, 1);
        if (is_burst(runs, count, start, &end))
            continue;
        for (size_t i = start; i < end; i++) {
            uint64_t within = runs[i].count - 1;
            add_pause(&pauses, (runs[i].last_s - runs[i].first_s) / (double)(within ?: 1), within);
            if (i > start)
                add_pause(&pauses, runs[i].first_s - runs[i - 1].last_s, 1);
        }
    }
    return fmax(take_median_s(&pauses), runs[count - 1].length_s);
}

/* A process that shows no pause of its own gets that of the others. */
static void find_pauses(struct snapshot_runs *runs)
{
    struct pauses known = {0};
    for (size_t start = 0, count; start < runs->all.count; start += count) {
        count = count_of_process(runs, start);
        double pause_s = usual_pause_s(&runs->all.items[start], count);
        for (size_t i = start; i < start + count; i++)
            runs->all.items[i].pause_s = pause_s;
        add_pause(&known, pause_s, 1);
    }
    double common_s = take_median_s(&known);
    vector_each (run, &runs->all)
        if (run->pause_s == 0)
            run->pause_s = common_s > 0 ? common_s : GAUGE_PAUSE_S;
}

/* Without times, the first and the last bucket of a process are filled only as far as their
 * snapshots reach at the usual pause, on the side of the other buckets. */
static void narrow_ends(struct snapshot_run *runs, size_t count)
{
    if (count < 2 || runs->timed)
        return;
    struct snapshot_run *last = &runs[count - 1];
    runs->first_s = fmax(runs->first_s,
                         fmin(runs[1].first_s - (double)runs->count * runs->pause_s, runs->last_s));
    last->last_s = fmin(last->last_s, last->first_s + (double)(last->count - 1) * last->pause_s);
}

static void hold(struct snapshot_run *runs, size_t count)
{
    double silence_s = fmax(SILENCE_MIN_S, SILENCE_PAUSES * runs->pause_s);
    for (size_t i = 0; i < count; i++) {
        struct snapshot_run *run = &runs[i];
        bool goes_on = i + 1 < count && run[1].first_s - run->last_s <= silence_s;
        run->from_s = run->first_s;
        run->to_s = goes_on ? run[1].first_s : run->last_s + run->pause_s;
    }
}

/* Senders are out of step, so the data would begin and end with only some of them. One whose first
 * snapshot comes within a pause of the very first was there already. The data ends when the first
 * sender that was there to the last misses a snapshot, or else with the last upload's own time. */
static void even_out_ends(struct snapshot_runs *runs)
{
    double start_s = INFINITY, latest_s = 0, stated_end_s = 0, due_s = INFINITY;
    vector_each (run, &runs->all) {
        start_s = fmin(start_s, run->first_s);
        latest_s = fmax(latest_s, run->last_s);
        stated_end_s = fmax(stated_end_s, run->last_s + run->length_s);
    }
    vector_each (run, &runs->all)
        if (run->to_s > latest_s)
            due_s = fmin(due_s, run->to_s);
    vector_each (run, &runs->all) {
        bool is_first = run == runs->all.items || compare_processes(run - 1, run) != 0;
        if (is_first && run->first_s - run->pause_s < start_s)
            run->from_s = start_s;
        run->to_s = fmin(run->to_s, fmax(due_s, stated_end_s));
    }
}

void gauge_timeline_settle(struct snapshot_runs *runs)
{
    vector_sort(&runs->all, by_process_and_time);
    find_pauses(runs);
    for (size_t start = 0, count; start < runs->all.count; start += count) {
        count = count_of_process(runs, start);
        narrow_ends(&runs->all.items[start], count);
        hold(&runs->all.items[start], count);
    }
    even_out_ends(runs);
}
