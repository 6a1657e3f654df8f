#include "query/join.h"

#include "store/unsampled.h"

struct walk {
    struct tally *tally;
    struct input *input;
    bool is_metric, is_cpu_time; /* what the stream in hand is wanted for */
    struct unsampled unsampled;
};

static void join_sample(const struct stored_sample *sample, void *context)
{
    struct walk *walk = context;
    struct input *input = walk->input;
    double unsampled = unsampled_part(&walk->unsampled, sample);
    if (sample->time_ns < input->from_ns || sample->time_ns >= input->to_ns)
        return;
    struct subject subject = {input, input->recording->threads.items[sample->thread],
                              sample->labels, .state = STATE_RUNNING};
    uint64_t until_ns;
    subject.request =
        intervals_at(&input->intervals, subject.thread.tid, sample->time_ns, &until_ns);
    if (walk->is_cpu_time)
        tally_request_time(walk->tally, &subject, sample->weight);
    if (!walk->is_metric)
        return;

    struct amount amount = {
        .samples = sample->count, .weight = sample->weight, .unsampled = unsampled};
    if (walk->tally->keys->inputs->about.elapsed && amount.samples) {
        /* Beside waits that were measured, samples are an estimate, with Poisson's variance. */
        amount.estimated = amount.weight;
        amount.variance = (double)amount.weight * (double)amount.weight / (double)amount.samples;
    }
    struct place place;
    uint64_t shown_ns = sample->time_ns + input->shift_ns;
    if (tally_offer(walk->tally, &subject, sample->time_ns, amount, &place))
        tally_book(walk->tally, place, sample->stack, amount, shown_ns, shown_ns);
}

static int join_samples(struct tally *tally, struct input *input, struct error *error)
{
    const struct metric *metric = &tally->keys->inputs->metric;
    const struct stream *wanted[METRIC_STREAMS];
    const struct stream *cpu = recording_stream(input->recording, STREAM_CPU);
    size_t count = metric_streams(metric, input->recording, wanted) - metric->with_waits;
    vector_each (stream, &input->recording->streams) {
        struct walk walk = {tally, input,
                            .is_cpu_time = stream == cpu && stream_is_in(cpu, "nanoseconds") &&
                                           input->intervals.threads.count};
        for (size_t i = 0; i < count; i++)
            walk.is_metric |= stream == wanted[i];
        if (!walk.is_metric && !walk.is_cpu_time)
            continue;
        bool failed =
            unsampled_load(&walk.unsampled, input->recording, stream, error) < 0 ||
            recording_each_sample(input->recording, stream->id, join_sample, &walk, error) < 0;
        unsampled_free(&walk.unsampled);
        if (failed)
            return -1;
    }
    return 0;
}

/* A profile has no times. Its rows join by their request_id label, if they have one. */
static void join_rows(struct tally *tally, const struct input *input)
{
    vector_each (row, &input->profile->rows) {
        struct subject subject = {input,
                                  {-1, -1, stack_table_string(input->profile->table, row->thread)},
                                  row->labels,
                                  .request =
                                      requests_of_labels(tally->keys->requests, row->labels)};
        struct place place;
        if (!tally_offer(tally, &subject, 0, row->amount, &place))
            continue;
        tally_book(tally, place, row->stack, row->amount, 0, 0);
        if (is_request(subject.request))
            join_count_request(tally, &subject, 0);
    }
}

int join_input(struct tally *tally, struct input *input, struct error *error)
{
    if (!input->recording) {
        join_rows(tally, input);
        return 0;
    }
    join_requests(tally, input);
    return join_samples(tally, input, error) < 0 ? -1 : join_waits(tally, input, error);
}
