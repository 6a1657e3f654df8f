/* A wait was measured, so it is cut exactly where an interval or the time range begins or ends.
 *
 * Only some short sleeps have a stack. Each selection pools its own, and divides their time among
 * the stacks that were sampled in it, so no request gets a stack that only others had. */
#include <string.h>
#include <sys/param.h>

#include "models/offcpu/wall_pool.h"
#include "query/join.h"

struct pool_key {
    struct place place;
    uint32_t length_class, in_request;
};

struct walk {
    struct tally *tally;
    struct input *input;
    uint64_t tick_ns; /* or 0, if there are no off-CPU samples */
    struct intern pool_keys;
    VECTOR(struct pool) pools; /* in the same order */
    struct place settling;
};

static void book_part(stack_id stack, struct amount amount, uint64_t from_ns, uint64_t to_ns,
                      void *context)
{
    struct walk *walk = context;
    if (amount.weight)
        tally_book(walk->tally, walk->settling, stack, amount, from_ns, to_ns);
}

static void settle(struct walk *walk, uint32_t pool)
{
    walk->settling = ((const struct pool_key *)intern_get(&walk->pool_keys, pool))->place;
    pool_divide(&walk->pools.items[pool], SLEEP_RULES, walk->tally->keys->inputs->table, book_part,
                walk);
}

static void add_to_pool(struct walk *walk, const struct stored_wait *wait, struct pool_key key,
                        uint64_t shown_ns, uint64_t duration_ns)
{
    uint32_t id = intern_add(&walk->pool_keys, &key, sizeof key);
    struct pool *pool = vector_at(&walk->pools, id);
    if (wait->stack && pool_is_full(pool))
        settle(walk, id);
    pool_add_time(pool, shown_ns, duration_ns);
    /* The threads of a pool come in no common order. */
    pool->last_ns = MAX(pool->first_ns, pool->last_ns);
    double part = (double)duration_ns / (double)wait->duration_ns;
    if (wait->stack)
        pool_add_sample(pool, wait->stack, shown_ns, duration_ns,
                        part * offcpu_sample_weight_ns(wait->duration_ns, walk->tick_ns));
}

static enum wait_kind kind_named(const char *name)
{
    for (enum wait_kind kind = WAIT_CPU; name && kind < WAIT_KIND_COUNT; kind++)
        if (strcmp(wait_kind_name(kind), name) == 0)
            return kind;
    return WAIT_UNKNOWN;
}

/* A wait that the run cut short is of unknown length, and so typical of no others. */
static bool is_pooled(const struct walk *walk, const struct stored_wait *wait)
{
    return walk->tick_ns && wait->blocked && wait->duration_ns < SURE_SLEEP_NS &&
           !(wait->at_least && wait->stack);
}

static void book_piece(struct walk *walk, const struct stored_wait *wait,
                       const struct subject *subject, uint64_t from_ns, uint64_t to_ns, bool first)
{
    struct amount amount = {.samples = first && wait->stack, .weight = to_ns - from_ns};
    struct place place;
    if (!tally_offer(walk->tally, subject, from_ns, amount, &place))
        return;
    uint64_t shown_ns = from_ns + walk->input->shift_ns;
    if (is_pooled(walk, wait)) {
        struct pool_key key = {place, sleep_length_class(wait->duration_ns),
                               is_request(subject->request)};
        add_to_pool(walk, wait, key, shown_ns, amount.weight);
    } else {
        stack_id stack = wait_place(walk->tally->keys->inputs->table, kind_named(wait->kind),
                                    wait->blocked, wait->stack);
        tally_book(walk->tally, place, stack, amount, shown_ns, shown_ns + amount.weight);
    }
}

/* A wait inside a request is never idle, though a log's requests were not known at the time. Nor is
 * a pooled one: only those that were sampled were judged, and they must stay with the rest. */
static const char *state_of(const struct walk *walk, const struct stored_wait *wait,
                            uint32_t request)
{
    if (!wait->blocked)
        return STATE_RUNNABLE;
    return wait->idle && !is_request(request) && !is_pooled(walk, wait) ? STATE_IDLE : STATE_ASLEEP;
}

static void join_wait(const struct stored_wait *wait, void *context)
{
    struct walk *walk = context;
    struct input *input = walk->input;
    struct subject subject = {input, .thread = input->recording->threads.items[wait->thread]};
    uint64_t begin_ns = MAX(wait->time_ns, input->from_ns), until_ns;
    uint64_t end_ns = MIN(wait->time_ns + wait->duration_ns, input->to_ns);
    for (uint64_t at_ns = begin_ns; at_ns < end_ns; at_ns = until_ns) {
        subject.request = intervals_at(&input->intervals, subject.thread.tid, at_ns, &until_ns);
        subject.state = state_of(walk, wait, subject.request);
        until_ns = MIN(until_ns, end_ns);
        tally_request_time(walk->tally, &subject, until_ns - at_ns);
        if (walk->tally->keys->inputs->metric.with_waits)
            book_piece(walk, wait, &subject, at_ns, until_ns, at_ns == begin_ns);
    }
}

int join_waits(struct tally *tally, struct input *input, struct error *error)
{
    const struct stream *waits = recording_stream(input->recording, STREAM_WAIT);
    if (!waits || (!tally->keys->inputs->metric.with_waits && !input->intervals.threads.count))
        return 0;
    struct walk walk = {tally, input, .tick_ns = waits->period};
    int result = recording_each_wait(input->recording, join_wait, &walk, error);
    for (uint32_t pool = 0; pool < walk.pools.count; pool++)
        settle(&walk, pool);
    intern_free(&walk.pool_keys);
    vector_free(&walk.pools);
    return result;
}
