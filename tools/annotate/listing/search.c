#include "annotate/listing/search.h"

#include <inttypes.h>
#include <string.h>

#include "base/io/file.h"
#include "base/suggest.h"

/* The samples that the profile has under one name in one module. */
struct named_amount {
    struct listing_file *file;
    string_id name;
    uint64_t weight;
};

static int compare_found(const void *first, const void *second)
{
    const struct found_function *a = first, *b = second;
    return COMPARE(b->amount.weight, a->amount.weight)
               ?: COMPARE(a->file, b->file) ?: COMPARE(a->entry, b->entry);
}

static int compare_named(const void *first, const void *second)
{
    const struct named_amount *a = first, *b = second;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->name, b->name);
}

/* One file may be several modules, if several processes mapped it. */
struct listing_file *listing_search_file(struct listing_search *search, const struct module *module)
{
    vector_each (file, &search->files)
        if (file->module.kind == module->kind && file->module.path == module->path &&
            file->module.build_id == module->build_id && file->module.limit == module->limit)
            return file;
    vector_push(&search->files, (struct listing_file){search->table, .module = *module});
    return &search->files.items[search->files.count - 1];
}

/* Where it is no file, the error says so of the function `name`. */
static int listing_search_open(struct listing_search *search, struct listing_file *file,
                               const char *name, struct error *error)
{
    if (file->module.kind == MODULE_FILE)
        return listing_file_open(file, search->options, search->directories, error);
    return error_set(error, 0, "%s %s", name,
                     file->module.kind == MODULE_KERNEL
                         ? "is in the kernel, whose instructions cst does not read"
                     : file->module.kind == MODULE_JIT
                         ? "is code that the program generated, so no file has its instructions"
                         : "is only a name in this profile, with no addresses");
}

/* The entry in `found` of the function at an address; with `add`, a new one if need be. Or NULL. */
static struct found_function *listing_search_at(struct listing_search *search,
                                                struct listing_file *file, uint64_t address,
                                                bool add)
{
    struct code_range piece;
    if (!listing_function_piece(file, address, &piece))
        return NULL;
    uint64_t entry = listing_function_entry(file, piece);
    for (size_t i = search->found.count; i-- > 0;)
        if (search->found.items[i].file == file && search->found.items[i].entry == entry)
            return &search->found.items[i];
    if (!add)
        return NULL;
    vector_push(&search->found, (struct found_function){file, entry, .inlined = true});
    return &search->found.items[search->found.count - 1];
}

/* Gives the file's samples to the functions that were found, or with `add` to all. */
static void listing_search_add_samples(struct listing_search *search, struct listing_file *file,
                                       bool add)
{
    struct code_range piece = {0};
    struct found_function *found = NULL;
    vector_each (leaf, &file->leaves) {
        uint64_t address;
        if (!elf_file_address(file->binary.file, leaf->offset, &address))
            continue;
        if (address < piece.start || address >= piece.end)
            found = listing_function_piece(file, address, &piece)
                        ? listing_search_at(search, file, address, add)
                        : NULL;
        if (found)
            amount_add(&found->amount, leaf->amount);
    }
    vector_sort(&search->found, compare_found);
}

static struct named_amount *tally_names(struct listing_search *search, size_t *count)
{
    VECTOR(struct named_amount) names = {0};
    struct intern keys = {0};
    vector_each (file, &search->files) {
        vector_each (leaf, &file->leaves) {
            size_t lines;
            const struct source_line *line = stack_table_lines(search->table, leaf->frame, &lines);
            uint32_t key[] = {file - search->files.items,
                              lines ? line->function : file->module.path};
            uint32_t id = intern_add(&keys, key, sizeof key);
            struct named_amount *named = vector_at(&names, id);
            *named = (struct named_amount){file, key[1], named->weight + leaf->amount.weight};
        }
    }
    intern_free(&keys);
    vector_sort(&names, compare_named);
    *count = names.count;
    return names.items;
}

int listing_search_hottest(struct listing_search *search, size_t limit, struct error *error)
{
    size_t count;
    struct named_amount *names = tally_names(search, &count);
    error_set(error, 0, "there are no samples of instructions to annotate");
    for (size_t i = 0; i < count; i++) {
        struct listing_file *file = names[i].file;
        if (search->found.count >= limit &&
            search->found.items[limit - 1].amount.weight >= names[i].weight)
            break;
        if (file->tried)
            continue;
        struct error why;
        if (listing_search_open(search, file, stack_table_string(search->table, names[i].name),
                                &why) == 0) {
            listing_search_add_samples(search, file, true);
            continue;
        }
        file->tried = true;
        bool is_refused = file->module.kind == MODULE_FILE && !search->found.count;
        if (i == 0 || is_refused)
            *error = why;
        if (is_refused)
            break;
        notes_add(search->notes, "Not listed: %s%s", why.message,
                  has_extension(why.message, ".") ? "" : ".");
    }
    free(names);
    return search->found.count ? 0 : -1;
}

void listing_search_free(struct listing_search *search)
{
    vector_each (file, &search->files)
        listing_file_close(file);
    vector_free(&search->files);
    vector_free(&search->found);
    if (search->directories)
        symbol_directories_free(search->directories);
}

/* The search for a name: exactly before loosely, and where it was sampled before elsewhere. */

static bool lines_match(const struct listing_search *search, const struct source_line *lines,
                        size_t count, bool exactly)
{
    for (size_t i = 0; i < count; i++)
        if (listing_name_matches(search->options->function,
                                 stack_table_string(search->table, lines[i].function), exactly))
            return true;
    return false;
}

static bool profile_names_it(const struct listing_search *search, const struct listing_file *file,
                             bool exactly)
{
    vector_each (leaf, &file->leaves) {
        size_t count;
        const struct source_line *lines = stack_table_lines(search->table, leaf->frame, &count);
        if (lines_match(search, lines, count, exactly))
            return true;
    }
    return false;
}

/* Whether what was typed is "libc.so.6+0x1234", for this file. */
static bool is_address_in(const struct listing_search *search, const struct listing_file *file,
                          uint64_t *address)
{
    const char *typed = search->options->function;
    const char *module = path_basename(stack_table_string(search->table, file->module.path));
    if (!has_prefix(typed, module) || !has_prefix(typed + strlen(module), "+0x"))
        return false;
    char *end;
    *address = strtoull(typed + strlen(module) + 1, &end, 16);
    return !*end;
}

static void add_named(struct listing_search *search, struct listing_file *file, uint64_t address,
                      bool inlined)
{
    struct found_function *found = listing_search_at(search, file, address, true);
    if (found)
        found->inlined &= inlined;
}

static void search_file(struct listing_search *search, struct listing_file *file, bool exactly)
{
    const char *typed = search->options->function;
    uint64_t address;
    if (is_address_in(search, file, &address))
        add_named(search, file, address, false);
    vector_each (alias, &file->aliases.list)
        if (listing_symbol_matches(typed, symbols_name(&file->aliases, alias), exactly))
            add_named(search, file, alias->start, false);
    struct source_lines now = {0};
    vector_each (leaf, &file->leaves) {
        if (!elf_file_address(file->binary.file, leaf->offset, &address))
            continue;
        size_t count;
        const struct source_line *lines = stack_table_lines(search->table, leaf->frame, &count);
        /* The file may have debug information that the recording lacked. */
        if (!count || !lines->line) {
            listing_function_lines(file, address, &now);
            if (lines_match(search, now.lines.items, now.lines.count, exactly))
                add_named(search, file, address, !lines_match(search, now.lines.items, 1, exactly));
        }
        if (lines_match(search, lines, count, exactly))
            add_named(search, file, address, !lines_match(search, lines, 1, exactly));
    }
    vector_free(&now.lines);
    listing_search_add_samples(search, file, false);
}

/* Searches the files in which the profile has that name. It is an error if none can be read. */
static int search_likely(struct listing_search *search, bool exactly, struct error *error)
{
    bool failed = false;
    uint64_t address;
    vector_each (file, &search->files) {
        if (!profile_names_it(search, file, exactly) && !is_address_in(search, file, &address))
            continue;
        struct error why;
        if (listing_search_open(search, file, search->options->function, &why) == 0) {
            search_file(search, file, exactly);
        } else if (!failed || file->module.kind == MODULE_FILE) {
            failed = true;
            *error = why;
        }
    }
    if (failed && search->found.count)
        notes_add(search->notes, "Not listed: another of that name: %s", error->message);
    return failed && !search->found.count ? -1 : 0;
}

static void search_all(struct listing_search *search, bool exactly)
{
    struct error ignored;
    vector_each (file, &search->files)
        if (listing_search_open(search, file, "", &ignored) == 0)
            search_file(search, file, exactly);
}

/* Says why there is no listing of a name that the profile has only among callers. */
static int report_caller(struct listing_search *search, struct error *error)
{
    const char *typed = search->options->function;
    for (frame_id frame = 0; frame < intern_count(&search->table->frames); frame++) {
        size_t count;
        const struct source_line *lines = stack_table_lines(search->table, frame, &count);
        if (!lines_match(search, lines, count, false))
            continue;
        struct listing_file *file =
            listing_search_file(search, stack_table_module_of(search->table, frame));
        if (listing_search_open(search, file, typed, error) < 0)
            return -1;
        return error_usage(error,
                           "no sample fell in %s itself, only in what it calls. It is part of %s.",
                           typed, stack_table_string(search->table, lines->function));
    }
    return 0;
}

static int report_unknown(struct listing_search *search, struct error *error)
{
    const struct stack_table *table = search->table;
    struct suggestions near = {.typed = search->options->function};
    vector_each (line, &table->lines) {
        const char *name = stack_table_string(table, line->function);
        const char *last = strrchr(name, ':');
        suggestions_consider(&near, last ? last + 1 : name, name);
        suggestions_consider(&near, name, name);
    }
    const char *unread = "";
    vector_each (file, &search->files)
        if (file->module.kind == MODULE_FILE && file->leaves.count && !file->names)
            unread = file->failure.message;
    return error_usage(error, "no function '%s' was sampled.%s%s%s", near.typed,
                       suggestions_sentence(&near), *unread ? " One file was not searched: " : "",
                       unread);
}

static void note_choice(struct listing_search *search, size_t limit)
{
    const char *typed = search->options->function;
    const struct found_function *found = search->found.items;
    while (search->found.count > 1 && found[0].amount.weight &&
           !found[search->found.count - 1].amount.weight)
        search->found.count--;
    if (!found[0].amount.weight)
        notes_add(search->notes,
                  "No sample fell in %s itself. Time in the functions that it calls is theirs.",
                  typed);
    for (size_t i = 0; i < search->found.count && i <= limit; i++) {
        char *name = listing_function_symbol(found[i].file, found[i].entry);
        const char *module = stack_table_string(search->table, found[i].file->module.path);
        if (i == limit)
            notes_add(search->notes,
                      "Not listed: %zu more for that name. The next is %s, at %s+0x%" PRIx64 ".",
                      search->found.count - limit, name, path_basename(module), found[i].entry);
        else if (found[i].inlined)
            notes_add(search->notes, "%s was inlined into %s, which is listed whole.", typed, name);
        free(name);
    }
}

int listing_search_named(struct listing_search *search, size_t limit, struct error *error)
{
    if (search_likely(search, true, error) < 0 ||
        (!search->found.count && search_likely(search, false, error) < 0))
        return -1;
    if (!search->found.count)
        search_all(search, true);
    if (!search->found.count)
        search_all(search, false);
    if (!search->found.count)
        return report_caller(search, error) ?: report_unknown(search, error);
    note_choice(search, limit);
    return 0;
}
