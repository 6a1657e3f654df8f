#include "profile/formats/folded_guess.h"

#include <string.h>

/* A day of CPU time gives fewer samples than this, and a second gives more nanoseconds. */
#define IMPLAUSIBLE_SAMPLES 100e6
/* Waits are seldom sampled, and a sampler that does so needs minutes for this many. */
#define IMPLAUSIBLE_WAITING_SAMPLES 100e3
#define NEARLY_ALL 0.9

enum {
    IMPLAUSIBLE_COMMON_FACTOR = 1000,
    LINES_FOR_A_FACTOR = 10 /* fewer may well be round numbers that someone typed */
};

/* Only cst's profiles of elapsed time end a stack in one of these. */
static const char *const ELAPSED_LABELS[] = {"[waiting ",
                                             "[short sleeps, ",
                                             "[running, ",
                                             "[running in the kernel",
                                             "[throttled by the CPU",
                                             "[stopped]",
                                             NULL};

/* Where the stack of a sleeping thread ends, in the kernel or in the C library. */
static const char *const SLEEPERS[] = {"__schedule",
                                       "finish_task_switch",
                                       "perf_trace_sched_switch",
                                       "clock_nanosleep",
                                       "__clock_nanosleep",
                                       "nanosleep",
                                       "epoll_wait",
                                       "epoll_pwait",
                                       "__futex_abstimed_wait",
                                       "futex_wait",
                                       "pthread_cond_wait",
                                       "pthread_cond_timedwait",
                                       "wait4",
                                       NULL};

static bool leaf_begins_with(const struct folded_line *line, const char *const *names)
{
    const char *separator = memrchr(line->stack, ';', line->length);
    const char *leaf = separator ? separator + 1 : line->stack;
    size_t length = (size_t)(line->stack + line->length - leaf);
    for (; *names; names++)
        if (strlen(*names) <= length && memcmp(leaf, *names, strlen(*names)) == 0)
            return true;
    return false;
}

static uint64_t common_factor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Why they cannot be samples, or NULL. */
static const char *objection_to_samples(const struct folded_lines *text)
{
    uint64_t factor = 0;
    double sum = 0, asleep = 0;
    vector_each (line, &text->lines) {
        if (line->fraction > 0)
            return "have decimals";
        factor = common_factor(factor, line->whole);
        sum += (double)line->whole;
        asleep += leaf_begins_with(line, SLEEPERS) ? (double)line->whole : 0;
    }
    if (sum >= IMPLAUSIBLE_SAMPLES)
        return "add up to over 100 million, as times or periods do";
    if (factor >= IMPLAUSIBLE_COMMON_FACTOR && text->lines.count >= LINES_FOR_A_FACTOR)
        return "have a large common factor, as times or periods do";
    if (sum >= IMPLAUSIBLE_WAITING_SAMPLES && asleep >= NEARLY_ALL * sum)
        return "are large and of sleeping threads, as times are";
    return NULL;
}

enum weight_unit folded_guess_unit(const struct folded_lines *text, struct notes *notes)
{
    vector_each (line, &text->lines) {
        if (leaf_begins_with(line, ELAPSED_LABELS)) {
            notes_add(notes, "The folded stacks have the labels of --off-cpu or --wall, so their "
                             "weights are taken for microseconds.");
            return UNIT_MICROSECONDS;
        }
    }
    const char *objection = objection_to_samples(text);
    if (!objection)
        return UNIT_SAMPLES;
    notes_add(notes,
              "The folded weights %s, so they do not count as samples. --unit says what they "
              "are, as in --unit us or --unit samples.",
              objection);
    return UNIT_UNKNOWN;
}
