#include "stacks/symbols/symbolizer.h"

#include <elfutils/version.h>
#include <string.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/short_list.h"
#include "profile/formats/named_frames.h"
#include "stacks/symbols/demangle.h"
#include "stacks/symbols/folded_code.h"
#include "stacks/symbols/jit_map.h"
#include "stacks/symbols/name_loader.h"

enum {
    DOWNLOAD_WAIT_S = 10,
    INLINED_GO_CALLS_MAX = 64,
    JIT_REFRESH_NS = 200 * 1000 * 1000,
    MODULES_LISTED_MAX = 4
};

static struct name_loader *loader_of(struct binaries *binaries)
{
    if (!binaries->loader)
        binaries->loader = name_loader_new();
    return binaries->loader;
}

void symbolizer_prepare(struct binaries *binaries, struct binary *binary)
{
    binary->sampled = true;
    /* Other files may be overwritten before the run ends. A package's are only ever replaced. */
    if (binaries->defers_system_names && has_prefix(binary->path, "/usr/lib"))
        return;
    bool is_wanted =
        binary->kind == MODULE_KERNEL ? !binaries->defers_kernel_names : binary->file != NULL;
    if (is_wanted && !binaries->brief_names)
        name_loader_request(loader_of(binaries), binary);
}

static char *module_label(const struct binary *binary)
{
    const char *module = path_basename(binary->path);
    return xasprintf(*module == '[' ? "%s" : "[%s]", module);
}

static char *name_generated(struct binary *binary, uint64_t address, struct notes *notes)
{
    struct jit_map *map = binary->jit_map;
    if (clock_now_ns() - map->checked_ns > JIT_REFRESH_NS) {
        jit_map_refresh(map);
        map->checked_ns = clock_now_ns();
    }
    if (map->refusal)
        notes_add(notes, "Not seen: the names in /tmp/perf-%d.map (it %s).", map->pid,
                  map->refusal);
    const char *name = jit_map_find(map, address);
    binary->has_unnamed |= !name;
    return name ? xstrdup(name) : module_label(binary);
}

char *symbolizer_function(struct binary *binary, const struct names *names, uint64_t address)
{
    const struct symbol *symbol = symbols_find(&names->functions, address);
    const struct symbol *stub = symbols_find(&names->stubs, address);
    if (stub) {
        /* lld moves some symbols to their stubs, without a size: they cover no later stub. */
        bool moved = symbol && symbol->start == stub->start;
        char *target = demangle(moved ? symbols_name(&names->functions, symbol)
                                      : symbols_name(&names->stubs, stub));
        char *name = xasprintf("%s@plt", target);
        free(target);
        return name;
    }
    if (symbol) {
        const char *name = symbols_name(&names->functions, symbol);
        /* That is arm64's only name for them. */
        if (binary->is_vdso && has_prefix(name, "__kernel_") && !elf_file_is_32_bit(binary->file))
            name += strlen("__kernel_");
        return names->is_go && !is_mangled(name) ? xstrdup(name) : demangle(name);
    }
    char *described = names->sources ? source_index_function(names->sources, address) : NULL;
    if (described)
        return described;
    binary->has_unnamed |= binary->file && !binary->is_vdso && !names->sources;
    if ((symbol = symbols_find(&names->ranges, address)))
        return name_of_place(binary->path, symbol->start);
    return module_label(binary);
}

/* A listing's function has one name. A frame's has all that its code stands for. */
static char *name_in_file(struct binary *binary, const struct names *names, uint64_t address)
{
    const struct symbol *symbol = symbols_find(&names->functions, address);
    return symbol && symbol->is_definition && !names->is_go && !binary->is_vdso &&
                   !symbols_find(&names->stubs, address)
               ? folded_code_name(&names->functions, symbol, binary->path)
               : symbolizer_function(binary, names, address);
}

/* NULL, with a note, if there are none. */
static const struct names *names_of(struct binaries *binaries, const struct binary *binary,
                                    struct notes *notes)
{
    bool is_kernel = binary->kind == MODULE_KERNEL;
    const struct names *names =
        is_kernel || binary->file ? name_loader_get(loader_of(binaries), binary) : NULL;
    if (is_kernel && !names->functions.list.count)
        notes_add(notes, "Not seen: the kernel's function names (%s).",
                  binary->is_recorded && !binary->recorded.runs_this_kernel
                      ? "another kernel runs here"
                      : "kptr_restrict hides them");
    if (names && !names->unreadable)
        return names;
    if (!binaries->recorded)
        notes_add(notes, "Not seen: the functions of %s (it was deleted, replaced or unreadable).",
                  binary->path);
    return NULL;
}

/* As source_index_expand does, but by Go's own table. */
static void expand_go(const struct go_table *go, uint64_t address, struct stack_table *table,
                      struct source_lines *list)
{
    struct go_line lines[INLINED_GO_CALLS_MAX];
    size_t count = go_table_lines(go, address, lines, ARRAY_LENGTH(lines));
    for (size_t i = count; i > 0; i--) {
        const struct go_line *line = &lines[i - 1];
        if (i < count)
            vector_push(&list->lines, (struct source_line){.function = stack_table_add_string(
                                                               table, line->function)});
        list->lines.items[count - i].file = stack_table_add_string(table, line->file);
        list->lines.items[count - i].line = line->line;
    }
}

void symbolizer_set_lines(struct stack_table *table, frame_id id, struct binary *binary,
                          const struct names *names, uint64_t address, struct notes *notes)
{
    char *name = binary->jit_map ? name_generated(binary, address, notes)
                 : names         ? name_in_file(binary, names, address)
                                 : module_label(binary);
#ifndef HAVE_LIBIBERTY
    if (is_mangled(name))
        notes_add(notes, "C++ and Rust names are mangled: cst was built without libiberty-dev.");
#endif
    if (names && names->unread)
        notes_add(notes, "Not seen: %s of %s (%s).", names->unread, path_basename(binary->path),
                  names->cause);
    if (names && names->sources && source_index_lacks_split_unit(names->sources, address))
        notes_add(notes,
                  "Not seen: some inlined functions of %s (split DWARF). Its .dwo files have to be "
                  "where the compiler wrote them%s.",
                  path_basename(binary->path),
                  _ELFUTILS_PREREQ(0, 191) ? ", or in a .dwp file beside it"
                                           : "; .dwp files and zstd need a newer elfutils");
    struct source_lines list = {0};
    vector_push(&list.lines, (struct source_line){.function = stack_table_add_string(table, name)});
    if (names && names->sources)
        source_index_expand(names->sources, address, table, &list);
    else if (names && names->go)
        expand_go(names->go, address, table, &list);
    stack_table_name_frame(table, id, list.lines.items, list.lines.count);
    vector_free(&list.lines);
    free(name);
}

void symbolizer_name_frame(struct binaries *binaries, frame_id id, struct notes *notes)
{
    struct stack_table *table = binaries->table;
    const struct frame *frame = stack_table_frame(table, id);
    struct binary *binary = binaries_of_module(binaries, frame->module);
    size_t named;
    stack_table_lines(table, id, &named);
    if (named || !binary)
        return;
    binary->sampled = true;

    uint64_t address = frame->offset;
    const struct names *names = binary->jit_map ? NULL : names_of(binaries, binary, notes);
    if (binary->file && !elf_file_address(binary->file, frame->offset, &address))
        names = NULL;
    symbolizer_set_lines(table, id, binary, names, address, notes);
}

bool symbolizer_is_ready(struct binaries *binaries, frame_id id)
{
    const struct binary *binary =
        binaries_of_module(binaries, stack_table_frame(binaries->table, id)->module);
    return !binary || (binary->kind != MODULE_KERNEL && !binary->file) ||
           name_loader_is_ready(loader_of(binaries), binary);
}

bool symbolizer_is_under_way(struct binaries *binaries, frame_id id)
{
    return !symbolizer_is_ready(binaries, id) && name_loader_is_free(loader_of(binaries));
}

/* A runtime may write its map only as it exits, and a download takes its time. */
static bool names_come_late(struct binaries *binaries, const struct binary *binary)
{
    return binary->jit_map || (binary->file && name_loader_downloads(loader_of(binaries), binary));
}

void symbolizer_end_of_run(struct binaries *binaries, struct notes *notes)
{
    binaries->defers_system_names = false;
    for (frame_id id = 0; id < intern_count(&binaries->table->frames); id++) {
        struct binary *binary =
            binaries_of_module(binaries, stack_table_frame(binaries->table, id)->module);
        if (binary)
            symbolizer_prepare(binaries, binary);
        if (binary && binary->jit_map)
            binary->jit_map->checked_ns = 0;
        if (binary && names_come_late(binaries, binary)) {
            stack_table_name_frame(binaries->table, id, NULL, 0);
            binary->has_unnamed = false;
        }
    }
    if (binaries->loader &&
        !name_loader_await_downloads(binaries->loader, DOWNLOAD_WAIT_S * 1000000000ULL))
        notes_add(notes, "Not seen: some names from debuginfod (it took over %d s after the run).",
                  DOWNLOAD_WAIT_S);
}

static void note_stripped(const struct binaries *binaries, struct notes *notes)
{
    struct short_list list = {.shown_max = MODULES_LISTED_MAX};
    vector_each (slot, &binaries->by_key)
        if ((*slot)->file && (*slot)->has_unnamed)
            short_list_add(&list, "%s", path_basename((*slot)->path));
    char *modules = short_list_end(&list);
    if (modules)
        notes_add(notes,
                  "Not seen: some function names in %s (stripped). Install the debug symbols "
#ifdef CST_STATIC
                  "(a -dbgsym or -dbg package). The portable build cannot ask debuginfod.",
#else
                  "(a -dbgsym or -dbg package), or set DEBUGINFOD_URLS.",
#endif
                  modules);
    free(modules);
}

static bool lacks_map(const struct binary *binary)
{
    return binary && binary->jit_map && binary->has_unnamed && !binary->jit_map->refusal &&
           !binary->jit_map->symbols.list.count;
}

static void note_absent(const struct binaries *binaries, struct notes *notes)
{
    struct short_list list = {.shown_max = MODULES_LISTED_MAX};
    vector_each (slot, &binaries->by_key)
        if ((*slot)->kind == MODULE_FILE && (*slot)->sampled && !(*slot)->file)
            short_list_add(&list, "%s", path_basename((*slot)->path));
    char *modules = short_list_end(&list);
    if (modules)
        notes_add(notes,
                  "Not seen: the functions of %s, since the same builds are not on this machine. "
                  "`perf archive`, where it was recorded, packs them for ~/.debug.",
                  modules);
    free(modules);
}

void symbolizer_finish(struct binaries *binaries, struct notes *notes)
{
    note_stripped(binaries, notes);
    if (binaries->recorded)
        note_absent(binaries, notes);
    /* A runtime whose functions cst reads still leaves a few stubs without a name. */
    size_t frames = intern_count(&binaries->table->frames), unnamed = 0;
    for (frame_id id = 0; id < frames; id++)
        unnamed +=
            lacks_map(binaries_of_module(binaries, stack_table_frame(binaries->table, id)->module));
    if (unnamed * 100 > frames)
        notes_add(notes, "Not seen: the names of generated code (no /tmp/perf-PID.map).");
}
