/* Lists code from a made-up profile, so that any file and any instruction can be "sampled".
 *
 *     list_code FILE BUILD_ID FUNCTION LIMIT [BINARY...] < lines of "OFFSET SAMPLES"
 *
 * An empty FUNCTION is any. Each sample's caller is one byte further on. */
#include <inttypes.h>
#include <stdio.h>

#include "annotate/listing/make.h"

static void print_set(unsigned __int128 set)
{
    printf("\t%" PRIx64 "%016" PRIx64, (uint64_t)(set >> 64), (uint64_t)set);
}

static void print_listing(const struct listing *listing)
{
    printf("function\t%s\t%s\t%" PRIu64 "\n", listing->function, listing->symbol,
           listing->amount.samples);
    vector_each (loop, &listing->loops)
        printf("loop\t%zu\t%u\t%" PRIu64 "\n", loop->header, loop->depth, loop->amount.samples);
    vector_each (one, &listing->instructions) {
        printf("instruction\t%" PRIx64 "\t%s\t%" PRIu64 "\t%d\t%s%s", one->address, one->text,
               one->amount.samples, one->loop, one->loads ? "L" : "", one->stores ? "S" : "");
        print_set(one->reads);
        print_set(one->writes);
        print_set(one->addresses);
        for (uint32_t i = 0; i < one->lines.count; i++) {
            const struct source_line *line = &listing->table->lines.items[one->lines.first + i];
            printf("\t%s:%u", stack_table_string(listing->table, line->function), line->line);
        }
        putchar('\n');
        for (size_t i = 0; one->table && i < one->table->targets.count; i++)
            printf("case\t%" PRIx64 "\t%" PRIx64 "\n", one->address,
                   listing->instructions.items[one->table->targets.items[i]].address);
    }
}

int main(int argc, char **argv)
{
    if (argc < 5)
        return 2;
    struct stack_table *table = stack_table_new();
    struct profile *profile = profile_new(table);
    uint32_t module = stack_table_add_module(
        table, &(struct module){MODULE_FILE, stack_table_add_string(table, argv[1]),
                                .build_id = stack_table_add_string(table, argv[2])});
    for (char line[64], *rest; fgets(line, sizeof line, stdin);) {
        uint64_t offset = strtoull(line, &rest, 0), samples = strtoull(rest, NULL, 0);
        stack_id caller =
            stack_table_push(table, EMPTY_STACK, stack_table_add_frame(table, module, offset + 1));
        stack_id stack =
            stack_table_push(table, caller, stack_table_add_frame(table, module, offset));
        profile_add_amount(
            profile, (struct profile_row){.stack = stack, .amount = {samples, .weight = samples}},
            0, 0);
    }
    struct listing_options options = {*argv[3] ? argv[3] : NULL, strtoul(argv[4], NULL, 0),
                                      (const char *const *)argv + 5, argc - 5};
    struct listings listings;
    struct notes notes = {0};
    struct error error;
    int result = listings_make(&listings, profile, &options, &notes, &error);
    vector_each (listing, &listings.all)
        print_listing(listing);
    vector_each (note, &notes.lines)
        fprintf(stderr, "%s\n", *note);
    if (result < 0)
        fprintf(stderr, "%s\n", error.message);
    listings_free(&listings);
    notes_free(&notes);
    profile_free(profile);
    stack_table_free(table);
    return result < 0;
}
