/* Drives the agent's shipper with uploads of known size.
 *
 *     ship SERVER SPOOL SPOOL_BYTES PATIENCE_MS
 *
 * Each line of the input, "SAMPLES FILE", ships that file as a body, and is answered with "put".
 * A SPOOL of "" is the default directory. SHIP_NAME, SHIP_TOKEN and SHIP_CA give the other options.
 * An upload lasts a second, and ends now or at SHIP_END_NS. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/shipping/shipper.h"
#include "base/clock.h"

static void say(const char *line, void *context)
{
    fprintf(context, "%s\n", line);
}

static void put(struct shipper *shipper, char *line)
{
    static char body[1 << 20];
    char *path;
    const char *end = getenv("SHIP_END_NS");
    uint64_t samples = strtoull(line, &path, 10);
    uint64_t end_ns = end ? strtoull(end, NULL, 10) : clock_wall_ns();
    path[strcspn(path, "\n")] = '\0';
    FILE *file = fopen(path + 1, "re");
    if (!file)
        abort();
    size_t size = fread(body, 1, sizeof body, file);
    fclose(file);
    shipper_put(shipper, &(struct shipment){end_ns - NS_PER_S, end_ns, samples, 1, body, size});
    puts("put");
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    struct shipper_options options = {.server = argv[1],
                                      .token = getenv("SHIP_TOKEN"),
                                      .ca_file = getenv("SHIP_CA"),
                                      .name = getenv("SHIP_NAME") ?: "shop.cpu{host=a}",
                                      .spool = *argv[2] ? argv[2] : NULL,
                                      .spool_bytes = strtoull(argv[3], NULL, 10),
                                      .say = say,
                                      .context = stdout};
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct error error;
    struct shipper *shipper = shipper_start(&options, &error);
    if (!shipper) {
        puts(error.message);
        return 1;
    }
    puts("started");
    char line[4096];
    while (fgets(line, sizeof line, stdin))
        put(shipper, line);
    struct shipper_totals totals = shipper_stop(shipper, strtoull(argv[4], NULL, 10) * NS_PER_MS);
    printf("sent %" PRIu64 " dropped %" PRIu64 " waiting %" PRIu64 " refused %d\n", totals.sent,
           totals.dropped, totals.waiting, totals.refused);
    return 0;
}
