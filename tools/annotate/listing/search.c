#include "annotate/listing/search.h"

#include "base/io/file.h"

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

int listing_search_open(struct listing_search *search, struct listing_file *file, const char *name,
                        struct error *error)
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

struct found_function *listing_search_at(struct listing_search *search,
                                         const struct listing_file *file, uint64_t address,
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

void listing_search_add_samples(struct listing_search *search, const struct listing_file *file,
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
