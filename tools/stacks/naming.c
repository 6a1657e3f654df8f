#include "stacks/naming.h"

#include "base/file.h"

static void load_symbols(struct binary *binary, struct notes *notes)
{
    binary->symbols_loaded = true;
    if (binary->kind == MODULE_KERNEL) {
        symbols_add_kernel(&binary->symbols, "/proc/kallsyms");
        if (!binary->symbols.list.count)
            notes_add(notes, "Not seen: the kernel's function names (kptr_restrict hides them).");
    } else if (binary->file && elf_file_unchanged(binary->file)) {
        symbols_add_elf(&binary->symbols, binary->file);
    } else if (binary->kind == MODULE_FILE) {
        notes_add(notes, "Not seen: the functions of %s (it was deleted, replaced or unreadable).",
                  binary->path);
    }
    symbols_sort(&binary->symbols);
}

void naming_name_frame(struct binaries *binaries, frame_id id, struct notes *notes)
{
    struct stack_table *table = binaries->table;
    const struct frame *frame = stack_table_frame(table, id);
    struct binary *binary = binaries_of_module(binaries, frame->module);
    size_t named;
    stack_table_lines(table, id, &named);
    if (named || !binary)
        return;
    if (!binary->symbols_loaded)
        load_symbols(binary, notes);

    uint64_t address = frame->offset;
    bool placed = !binary->file || elf_file_address(binary->file, frame->offset, &address);
    const struct symbol *symbol = placed ? symbols_find(&binary->symbols, address) : NULL;
    const char *module = path_basename(binary->path);
    char *name = symbol ? xstrdup(symbols_name(&binary->symbols, symbol))
                        : xasprintf(*module == '[' ? "%s" : "[%s]", module);
    struct source_line line = {.function = stack_table_add_string(table, name)};
    stack_table_name_frame(table, id, &line, 1);
    free(name);
}

void naming_prepare(struct binaries *binaries, struct binary *binary)
{
    (void)binaries, (void)binary;
}

void naming_finish(struct binaries *binaries, struct notes *notes)
{
    (void)binaries, (void)notes;
}
