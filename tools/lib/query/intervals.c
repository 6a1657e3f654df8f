#include "query/intervals.h"

#include <sys/param.h>

#include "base/search.h"

static struct thread_intervals *thread_of(struct intervals *intervals, int32_t tid)
{
    return idmap_ensure(&intervals->threads, (uint32_t)tid, sizeof(struct thread_intervals));
}

void intervals_add(struct intervals *intervals, int32_t tid, struct interval interval)
{
    struct thread_intervals *thread = thread_of(intervals, tid);
    vector_push(&thread->given.all, interval);
}

static void add_piece(struct interval_list *list, uint64_t begin_ns, uint64_t end_ns,
                      uint32_t request)
{
    if (begin_ns < end_ns)
        vector_push(&list->all, (struct interval){begin_ns, end_ns, .request = request});
}

void intervals_doubt(struct intervals *intervals, int32_t tid, uint64_t begin_ns, uint64_t end_ns)
{
    add_piece(tid ? &thread_of(intervals, tid)->doubts : &intervals->doubts, begin_ns, end_ns,
              MARKS_LOST);
}

static int by_time(const void *a, const void *b)
{
    const struct interval *x = a, *y = b;
    return x->begin_ns != y->begin_ns ? COMPARE(x->begin_ns, y->begin_ns)
                                      : COMPARE(x->end_ns, y->end_ns);
}

static bool is_disjoint(const struct interval_list *list)
{
    for (size_t i = 1; i < list->all.count; i++)
        if (list->all.items[i].begin_ns < list->all.items[i - 1].end_ns)
            return false;
    return true;
}

/* Sorts `list`. Sweeping from one begin to the next, only two things matter of what has begun: the
 * interval that reaches furthest, and how far another request's reaches. */
static struct interval_list flatten(struct interval_list *list)
{
    struct interval_list flat = {0};
    struct interval furthest = {0};
    uint64_t contested_ns = 0;
    vector_sort(&list->all, by_time);
    for (size_t i = 0; i < list->all.count; i++) {
        struct interval next = list->all.items[i];
        if (next.request != furthest.request)
            contested_ns = MAX(contested_ns, MIN(furthest.end_ns, next.end_ns));
        if (next.end_ns > furthest.end_ns)
            furthest = next;
        uint64_t stop_ns = i + 1 < list->all.count ? list->all.items[i + 1].begin_ns : UINT64_MAX;
        add_piece(&flat, next.begin_ns, MIN(contested_ns, stop_ns), CONTESTED);
        add_piece(&flat, MAX(next.begin_ns, contested_ns), MIN(furthest.end_ns, stop_ns),
                  furthest.request);
    }
    return flat;
}

static void merge_doubts(struct interval_list *doubts)
{
    struct interval_list flat = flatten(doubts);
    vector_free(&doubts->all);
    *doubts = flat;
}

static void settle_thread(struct thread_intervals *thread)
{
    if (!is_disjoint(&thread->given))
        thread->disjoint = flatten(&thread->given);
    /* A request whose end was not seen may have gone on until the next began. */
    const struct interval *given = thread->given.all.items;
    for (size_t i = 0, count = thread->given.all.count; i < count; i++)
        if (given[i].cut)
            add_piece(&thread->doubts, given[i].end_ns,
                      i + 1 < count ? given[i + 1].begin_ns : UINT64_MAX, MARKS_LOST);
    merge_doubts(&thread->doubts);
}

void intervals_settle(struct intervals *intervals)
{
    idmap_each (slot, &intervals->threads)
        settle_thread(slot->value);
    merge_doubts(&intervals->doubts);
}

static void free_thread(void *value)
{
    struct thread_intervals *thread = value;
    vector_free(&thread->given.all);
    vector_free(&thread->disjoint.all);
    vector_free(&thread->doubts.all);
    free(thread);
}

void intervals_free(struct intervals *intervals)
{
    idmap_free(&intervals->threads, free_thread);
    vector_free(&intervals->doubts.all);
}

/* The first interval that ends after `time_ns`, or the count if none does. */
static size_t seek(struct interval_list *list, uint64_t time_ns)
{
    const size_t nearby = 16;
    const struct interval *all = list->all.items;
    size_t low = 0, high = list->all.count, at = list->cursor;
    if (at > 0 && all[at - 1].end_ns <= time_ns)
        low = at;
    if (at + nearby < high && all[at + nearby].end_ns > time_ns)
        high = at + nearby;
    return list->cursor = search_first(i, low, high, all[i].end_ns > time_ns);
}

/* Lowers `*until_ns` to the list's next edge. */
static uint32_t look_up(struct interval_list *list, uint64_t time_ns, uint64_t *until_ns)
{
    size_t at = seek(list, time_ns);
    if (at == list->all.count)
        return NO_REQUEST;
    const struct interval *interval = &list->all.items[at];
    bool inside = interval->begin_ns <= time_ns;
    *until_ns = MIN(*until_ns, inside ? interval->end_ns : interval->begin_ns);
    return inside ? interval->request : NO_REQUEST;
}

uint32_t intervals_at(struct intervals *intervals, int32_t tid, uint64_t time_ns,
                      uint64_t *until_ns)
{
    struct thread_intervals *thread = idmap_get(&intervals->threads, (uint32_t)tid);
    uint32_t request = NO_REQUEST;
    *until_ns = UINT64_MAX;
    if (thread) {
        request = look_up(thread->disjoint.all.count ? &thread->disjoint : &thread->given, time_ns,
                          until_ns);
        if (request == NO_REQUEST)
            request = look_up(&thread->doubts, time_ns, until_ns);
    }
    return request == NO_REQUEST ? look_up(&intervals->doubts, time_ns, until_ns) : request;
}
