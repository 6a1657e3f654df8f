/* Counts the requests of each selection, whether or not a sample fell in them. A request is in a
 * selection if one of its intervals is, and then with all of its latency. */
#include <math.h>
#include <sys/param.h>

#include "base/stats/quantile.h"
#include "query/join.h"

static void add_request(struct sum *sum, const struct requests *requests, uint32_t index)
{
    const struct request *request = &requests->all.items[index];
    sum->requests++;
    if (request->timed) {
        vector_push(&sum->latencies_ns, (double)(request->last_ns - request->first_ns));
        sum->parked_ns += requests_parked_ns(requests, index);
    }
}

/* By thread, a request that moved is in several groups. It counts once in each. */
static bool is_new_in(struct tally *tally, uint32_t request, uint32_t group)
{
    uint32_t pair[] = {request, group}, known = intern_count(&tally->also_counted_in);
    return tally->counted_in.items[request] != group + 1 &&
           intern_add(&tally->also_counted_in, pair, sizeof pair) == known;
}

void join_count_request(struct tally *tally, const struct subject *subject, uint64_t held_ns)
{
    const struct requests *requests = tally->keys->requests;
    bool grouped = tally->groups->by.count && !tally->groups->varies_in_time;
    uint32_t group = grouped ? grouping_place(tally->groups, subject, 0) : 0;
    uint16_t *counted_in = vector_at(&tally->counted_in, subject->request);
    bool is_first = !*counted_in;
    if (is_first) {
        *counted_in = (uint16_t)(group + 1);
        add_request(&tally->whole, requests, subject->request);
    }
    tally->whole.held_ns += held_ns;
    if (!grouped)
        return;
    struct sum *part = tally_part(tally, group);
    part->held_ns += held_ns;
    if (is_first || is_new_in(tally, subject->request, group))
        add_request(part, requests, subject->request);
}

static void join_interval(struct tally *tally, const struct input *input, int32_t tid,
                          const struct interval *interval)
{
    const struct stored_run *run = &input->recording->run;
    if (!input_recorded(input, interval->begin_ns, interval->end_ns))
        return;
    tally->first_ns = MIN(tally->first_ns, interval->begin_ns);
    tally->last_ns = MAX(tally->last_ns, interval->end_ns);
    if (interval->begin_ns >= input->to_ns ||
        (interval->end_ns <= input->from_ns && interval->begin_ns < input->from_ns))
        return;
    uint64_t begin_ns = MAX(interval->begin_ns, MAX(input->from_ns, run->start_ns));
    uint64_t end_ns = MIN(interval->end_ns, MIN(input->to_ns, run->end_ns));
    struct subject subject = {input, input->recording->threads.items[interval->thread],
                              .request = interval->request};
    subject.thread.tid = tid;
    if (filter_passes_interval(tally->filter, &subject))
        join_count_request(tally, &subject, end_ns - MIN(begin_ns, end_ns));
}

void join_requests(struct tally *tally, const struct input *input)
{
    tally->first_ns = UINT64_MAX;
    tally->last_ns = 0;
    idmap_each (slot, &input->intervals.threads)
        vector_each (interval, &((const struct thread_intervals *)slot->value)->given.all)
            join_interval(tally, input, (int32_t)slot->key, interval);
}

/* A sum over all inputs is only known if each of them measured its part. */
static double if_measured(const struct tally *tally, const char *stream, uint64_t sum_ns)
{
    vector_each (input, &tally->keys->inputs->all)
        if (!input->recording ||
            !stream_is_in(recording_stream(input->recording, stream), "nanoseconds"))
            return NAN;
    return (double)sum_ns;
}

struct request_totals join_request_totals(const struct tally *tally, struct sum *sum)
{
    struct request_totals totals = {
        sum->requests, sum->latencies_ns.count, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    if (totals.requests) {
        totals.cpu_ns = if_measured(tally, STREAM_CPU, sum->cpu_ns);
        totals.asleep_ns = if_measured(tally, STREAM_WAIT, sum->asleep_ns);
        totals.runnable_ns = if_measured(tally, STREAM_WAIT, sum->runnable_ns);
    }
    if (totals.timed) {
        double latency_ns = 0;
        vector_each (one, &sum->latencies_ns)
            latency_ns += *one;
        totals.latency_mean_ns = latency_ns / (double)totals.timed;
        totals.latency_median_ns = quantile(sum->latencies_ns.items, totals.timed, 0.5);
        totals.latency_p99_ns = quantile(sum->latencies_ns.items, totals.timed, 0.99);
        totals.parked_ns = (double)sum->parked_ns;
    }
    return totals;
}
