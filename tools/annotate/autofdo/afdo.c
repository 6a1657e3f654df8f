#include "annotate/autofdo/afdo.h"

#include <string.h>

#include "annotate/autofdo/blocks.h"
#include "annotate/autofdo/tree.h"
#include "base/io/file.h"
#include "base/text.h"
#include "fleet/symbolize/directories.h"
#include "stacks/symbols/names.h"

#define FLAGS "clang -O2 -gline-tables-only -fdebug-info-for-profiling"

struct gathering {
    struct symbol_directories *directories; /* may hold debug files */
    struct afdo_node root;
    struct source_origins origins;
    struct afdo_blocks blocks;
    uint64_t samples; /* of the functions that were added */
    bool has_other_compiler, has_discriminators;
};

static bool add_instruction(struct gathering *gathering, struct source_index *sources,
                            uint64_t address, uint64_t count, bool is_entry)
{
    struct source_origins *origins = &gathering->origins;
    source_index_origins(sources, address, origins);
    if (!afdo_tree_add(&gathering->root, origins, count, is_entry))
        return false;
    gathering->has_other_compiler |= !origins->by_clang;
    vector_each (origin, &origins->all)
        gathering->has_discriminators |= origin->discriminator != 0;
    return true;
}

/* Blocks without samples are added too: a count of 0 means cold, and no count means unknown. */
static bool add_function(struct gathering *gathering, const struct listing *listing,
                         struct source_index *sources)
{
    const struct instruction *first = listing->instructions.items;
    const struct instruction *limit = first + listing->instructions.count;
    bool added = false;
    for (const struct instruction *end; first < limit; first = end) {
        end = afdo_block_end(listing, first);
        uint64_t count = afdo_block_count(&gathering->blocks, listing, first);
        for (const struct instruction *each = first; each < end; each++)
            added |= add_instruction(gathering, sources, each->address, count,
                                     first->address == listing->entry);
    }
    return added;
}

static void add_module(struct gathering *gathering, const struct listings *listings,
                       const struct listing *first, struct notes *notes)
{
    struct binary binary = {.kind = MODULE_FILE,
                            .path = first->path,
                            .file = elf_file_open(first->path),
                            .root = {.path = ""}};
    const char *debug = symbol_directories_find(gathering->directories, first->build_id).symbols;
    struct names *names = names_load_with(&binary, debug ? elf_file_open(debug) : NULL, NULL);
    uint64_t left_out = 0;
    vector_each (listing, &listings->all) {
        if (strcmp(listing->path, first->path) != 0)
            continue;
        if (names->sources && add_function(gathering, listing, names->sources))
            gathering->samples += listing->amount.samples;
        else
            left_out += listing->amount.samples;
    }
    if (left_out)
        notes_add(notes,
                  "The sample profile leaves out %s sample%s of %s, for lack of debug "
                  "information.",
                  with_commas(left_out).text, plural(left_out), first->module);
    names_free(names);
    elf_file_close(binary.file);
}

static bool is_system_library(const char *path)
{
    return path[0] == '[' ||
           ((has_prefix(path, "/lib") || has_prefix(path, "/usr/lib")) && strstr(path, ".so"));
}

static void add_modules(struct gathering *gathering, const struct listings *listings,
                        struct notes *notes)
{
    struct intern paths = {0};
    vector_each (listing, &listings->all) {
        uint32_t known = intern_count(&paths);
        if (!is_system_library(listing->module) &&
            intern_add_string(&paths, listing->path) == known)
            add_module(gathering, listings, listing, notes);
    }
    intern_free(&paths);
}

static void add_caveats(const struct gathering *gathering, struct notes *notes)
{
    if (gathering->has_other_compiler || !gathering->has_discriminators)
        notes_add(notes,
                  "The sample profile cannot tell apart the blocks within a line, as %s. For the "
                  "best one, sample a build by `" FLAGS "`.",
                  gathering->has_other_compiler ? "clang did not compile the code"
                                                : "the code has no discriminators");
    notes_add(notes,
              "The sample profile's counts are estimated from %s sample%s, not counted: a "
              "slow block seems more frequent than it is.",
              with_commas(gathering->samples).text, plural(gathering->samples));
}

int afdo_write(const struct profile *profile, struct listing_options options, FILE *stream,
               struct notes *notes, struct error *error)
{
    struct listings listings;
    options.function = NULL;
    options.limit = SIZE_MAX;
    if (listings_make(&listings, profile, &options, notes, error) < 0)
        return -1;
    struct gathering gathering = {
        .directories = symbol_directories_new(options.binaries, options.binary_count, error)};
    if (gathering.directories) {
        symbol_directories_search(gathering.directories);
        afdo_blocks_init(&gathering.blocks, &listings, profile);
        add_modules(&gathering, &listings, notes);
        afdo_blocks_free(&gathering.blocks);
    }
    listings_free(&listings);
    if (!gathering.directories)
        return -1;
    symbol_directories_free(gathering.directories);
    bool is_empty = !gathering.root.children.count;
    afdo_tree_write(&gathering.root, stream);
    afdo_tree_free(&gathering.root);
    vector_free(&gathering.origins.all);
    if (is_empty)
        return error_set(
            error, 0,
            "a sample profile is made of source lines, and no sampled function outside "
            "the system's libraries has debug information for that. Build with `" FLAGS
            "` (-g will do for -gline-tables-only), and sample again");
    add_caveats(&gathering, notes);
    return 0;
}
