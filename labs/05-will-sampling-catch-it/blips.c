/* lab-blips KIND:MICROSECONDS:COUNT...: many brief spins and sleeps, in random order and at random
 * moments, amid ordinary work. It prints its own record of them as JSON.
 *
 * A profile keeps stacks and forgets times, so it could not say which event a sample had hit. Each
 * event is therefore reached through calls that spell its number: the stack of event 207 is
 * main > digit_0 > digit_2 > digit_0 > digit_7 > blip_spin.
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cst.h"
#include "moments.h"

#define MOST_BLIPS 10000 /* four digits */
#define LONGEST_US 1000000
#define LONGEST_GAP_NS 1000000

struct blip {
    int number;
    bool sleeps;
    uint64_t planned_ns;
    uint64_t actual_ns;
};

static struct blip blips[MOST_BLIPS];
static int blip_count;

KEEP_APART static void ordinary_work(uint64_t length_ns)
{
    uint64_t used_ns = 0;
    USE_CPU(length_ns, used_ns)
}

KEEP_APART static void blip_spin(struct blip *blip){USE_CPU(blip->planned_ns, blip->actual_ns)}

KEEP_APART static void blip_sleep(struct blip *blip)
{
    blip->actual_ns = stay_asleep(blip->planned_ns);
}

static inline void spell(struct blip *blip, int place);

/* The empty statement keeps the call from becoming a jump, which would leave no frame. */
#define DIGIT(n)                                                   \
    KEEP_APART static void digit_##n(struct blip *blip, int place) \
    {                                                              \
        spell(blip, place / 10);                                   \
        __asm__ volatile("");                                      \
    }
#define EACH_DIGIT(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9)
#define LISTED(n) digit_##n,

EACH_DIGIT(DIGIT)

static inline void spell(struct blip *blip, int place)
{
    static void (*const digits[])(struct blip *, int) = {EACH_DIGIT(LISTED)};
    if (place > 0)
        digits[blip->number / place % 10](blip, place);
    else if (blip->sleeps)
        blip_sleep(blip);
    else
        blip_spin(blip);
}

static bool add_blips(const char *text)
{
    bool sleeps = strncmp(text, "sleep:", strlen("sleep:")) == 0;
    if (!sleeps && strncmp(text, "spin:", strlen("spin:")) != 0)
        return false;
    char *end;
    long length_us = strtol(strchr(text, ':') + 1, &end, 10);
    if (*end != ':' || length_us < 1 || length_us > LONGEST_US)
        return false;
    long count = strtol(end + 1, &end, 10);
    if (*end || count < 1 || count > MOST_BLIPS - blip_count)
        return false;
    while (count-- > 0)
        blips[blip_count++] = (struct blip){.sleeps = sleeps, .planned_ns = length_us * 1000};
    return true;
}

static void shuffle_blips(void)
{
    for (int i = blip_count - 1; i > 0; i--) {
        long other = lrand48() % (i + 1);
        struct blip kept = blips[i];
        blips[i] = blips[other];
        blips[other] = kept;
    }
}

static void print_truth(uint64_t cpu_ns)
{
    printf("{\"cpu_ns\": %" PRIu64 ", \"blips\": [", cpu_ns);
    for (int i = 0; i < blip_count; i++)
        printf("%s\n{\"kind\": \"%s\", \"planned_ns\": %" PRIu64 ", \"actual_ns\": %" PRIu64 "}",
               i ? "," : "", blips[i].sleeps ? "sleep" : "spin", blips[i].planned_ns,
               blips[i].actual_ns);
    puts("]}");
}

static int usage(void)
{
    fprintf(stderr,
            "Usage: lab-blips KIND:MICROSECONDS:COUNT...    such as: lab-blips spin:250:400\n"
            "KIND is spin or sleep. At most %d events in all, of up to a second each.\n",
            MOST_BLIPS);
    return 2;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (!add_blips(argv[i])) {
            fprintf(stderr, "lab-blips: cannot make the events '%s'\n", argv[i]);
            return usage();
        }
    if (blip_count == 0)
        return usage();
    allow_tracing();
    srand48((long)now_ns());
    shuffle_blips();
    for (int i = 0; i < blip_count; i++) {
        /* A gap of 0 to 1 ms puts the event anywhere between two ticks of a 1,000 Hz clock. */
        ordinary_work(lrand48() % LONGEST_GAP_NS);
        blips[i].number = i;
        cst_span_begin(blips[i].sleeps ? "sleep" : "spin");
        spell(&blips[i], MOST_BLIPS / 10);
        cst_span_end();
    }
    print_truth(thread_cpu_ns());
    return 0;
}
