/* Adds up the readings of rain gauges. The one argument, if any, picks the made-up weather. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    GAUGES = 4096,
    HOURS = 4096,
    BROKEN = 255, /* what a gauge reads when it is out of order */
    REPORTS = 2,
};

static uint8_t readings[GAUGES * HOURS]; /* in tenths of a millimetre */

static inline uint8_t *reading_of(size_t gauge, size_t hour)
{
    return &readings[hour * GAUGES + gauge];
}

/* The whole millimetres that fell in hours with more than `drizzle` tenths. */
__attribute__((noinline)) static uint64_t total_rain(unsigned drizzle)
{
    uint64_t total = 0;
    for (size_t gauge = 0; gauge < GAUGES; gauge++) {
        for (size_t hour = 0; hour < HOURS; hour++) {
            unsigned tenths = *reading_of(gauge, hour);
            unsigned millimetres = tenths / 10;
            if (tenths != BROKEN && tenths > drizzle)
                total += millimetres;
        }
    }
    return total;
}

static void make_weather(uint64_t state)
{
    for (size_t i = 0; i < sizeof readings; i += 16) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        for (size_t k = 0; k < 16; k++)
            readings[i + k] = (uint8_t)((state >> 57) + 20 + k);
    }
    for (size_t i = 0; i < sizeof readings; i += 9973)
        readings[i] = BROKEN;
}

int main(int argc, char **argv)
{
    make_weather(argc > 1 ? strtoull(argv[1], NULL, 10) : 1);
    for (unsigned report = 0; report < REPORTS; report++)
        printf("over %u tenths: %" PRIu64 " mm\n", 20 + report, total_rain(20 + report));
    return 0;
}
