#include "recorder/preload/reader.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

#define BYTES_MAX (UINT64_C(1) << 48) /* more than an address space */
#define ID_MAX PRELOAD_UNKNOWN_PID

struct ready_slot {
    uint64_t time_ns;
    unsigned number;
};

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct ready_slot *)a)->time_ns,
                   ((const struct ready_slot *)b)->time_ns);
}

static const void *slot_at(const struct preload_header *header, unsigned ring, unsigned number)
{
    return (const char *)header + preload_ring_offset(ring) + number * preload_slot_bytes(ring);
}

size_t preload_read_ring(struct preload_header *header, enum preload_ring_index ring,
                         const struct preload_consumer *consumer)
{
    struct ready_slot slots[PRELOAD_SLOTS];
    size_t count = 0;
    for (unsigned word = 0; word < PRELOAD_WORDS; word++) {
        uint64_t bits = __atomic_exchange_n(&header->rings[ring].ready[word], 0, __ATOMIC_ACQUIRE);
        for (; bits; bits &= bits - 1) {
            unsigned number = word * 64 + (unsigned)__builtin_ctzll(bits);
            const struct preload_author *author = slot_at(header, ring, number);
            slots[count++] = (struct ready_slot){author->time_ns, number};
        }
    }
    qsort(slots, count, sizeof *slots, compare_times);
    for (size_t i = 0; i < count; i++) {
        unsigned number = slots[i].number;
        consumer->take(slot_at(header, ring, number), consumer->context);
        __atomic_fetch_and(&header->rings[ring].claimed[number / 64], ~(UINT64_C(1) << number % 64),
                           __ATOMIC_RELEASE);
    }
    return count;
}

/* The barrier keeps the compiler from reading the original again after the copy was checked. */
static void copy_once(void *copy, const void *slot, size_t size)
{
    memcpy(copy, slot, size);
    __asm__ volatile("" : : "r"(copy) : "memory");
}

static bool is_between(uint64_t value, uint64_t least, uint64_t most)
{
    return least <= value && value <= most;
}

static bool is_thread(const struct preload_author *author)
{
    return is_between(author->pid, 1, ID_MAX) && is_between(author->tid, 1, ID_MAX);
}

bool preload_read_sample(const void *slot, uint64_t from_ns, uint64_t until_ns,
                         struct preload_sample *sample)
{
    copy_once(sample, slot, sizeof *sample);
    return is_thread(&sample->author) && is_between(sample->author.time_ns, from_ns, until_ns) &&
           is_between(sample->bytes, 1, BYTES_MAX) &&
           is_between(sample->interval_bytes, 1, BYTES_MAX) &&
           sample->stack_bytes <= PRELOAD_STACK_MAX;
}

bool preload_read_news(const void *slot, struct preload_news *news)
{
    copy_once(news, slot, sizeof *news);
    news->name[sizeof news->name - 1] = '\0';
    for (char *letter = news->name; *letter; letter++)
        if (!is_between((unsigned char)*letter, ' ', '~'))
            *letter = '?';
    return is_thread(&news->author) && is_between(news->kind, NEWS_EXEC, NEWS_LOADED_GO);
}

double preload_weight_bytes(const struct preload_sample *sample)
{
    return (double)sample->bytes / -expm1(-(double)sample->bytes / (double)sample->interval_bytes);
}
