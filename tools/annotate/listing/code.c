#include "annotate/listing/code.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "annotate/disasm/effects.h"
#include "annotate/listing/jump_tables.h"
#include "annotate/listing/listing.h"
#include "annotate/listing/loops.h"
#include "base/clock.h"
#include "base/io/file.h"
#include "base/process/child.h"

/* A second opinion on the x86-64 instructions that Capstone does not know.
 *
 * The C library's string functions are often the hottest of all, and on recent processors they are
 * written in AVX-512, much of which Capstone 4 lacks. objdump, if it is installed, gives the text.
 */

enum {
    /* Each instruction gets so many bytes, padded with nops: a wrong size cannot reach the next. */
    SLOT_BYTES = 32,
    NOP = 0x90,
    LIMIT_S = 10,
};

struct unknown {
    VECTOR(struct instruction *) list;
};

/* Reads "  20:\tc5 fb 93 c0 \tkmovd  %k0,%eax". */
static void take_line(const struct unknown *unknown, char *line)
{
    char *bytes;
    uint64_t at = strtoull(line, &bytes, 16);
    char *text = has_prefix(bytes, ":\t") ? strchr(bytes + 2, '\t') : NULL;
    if (!text || at % SLOT_BYTES || at / SLOT_BYTES >= unknown->list.count || strstr(text, "bad"))
        return;
    size_t digits = 0;
    for (bytes += 2; bytes < text; bytes++)
        digits += *bytes != ' ';
    struct instruction *instruction = unknown->list.items[at / SLOT_BYTES];
    if (digits / 2 != instruction->size)
        return;
    struct text tidy = {0};
    for (const char *next = text + 1; *next && *next != '#'; next++)
        if (*next != ' ' || !strchr(" #", next[1]))
            text_add_printable(&tidy, next, 1);
    free(instruction->assembly);
    free(instruction->text);
    instruction->assembly = xstrdup(text_string(&tidy));
    instruction->text = xstrdup(text_string(&tidy));
    instruction->undecoded = false;
    x86_text_effects(instruction);
    text_free(&tidy);
}

static bool write_slots(int fd, const struct unknown *unknown)
{
    vector_each (instruction, &unknown->list) {
        uint8_t slot[SLOT_BYTES];
        memset(slot, NOP, sizeof slot);
        memcpy(slot, (*instruction)->bytes, (*instruction)->size);
        if (write(fd, slot, sizeof slot) != sizeof slot)
            return false;
    }
    return true;
}

static void run_objdump(const struct unknown *unknown, int fd)
{
    char *path = xasprintf("/proc/%d/fd/%d", getpid(), fd);
    const char *argv[] = {"objdump", "-Dw", "-b", "binary", "-m", "i386:x86-64", path, NULL};
    struct child child;
    struct error ignored;
    if (child_run(&child, &(struct child_spec){argv, .limit_ns = LIMIT_S * NS_PER_S}, &ignored) ==
            0 &&
        child_succeeded(&child))
        for (char *rest = child.output.bytes, *line; (line = strsep(&rest, "\n"));)
            take_line(unknown, line);
    child_free(&child);
    free(path);
}

/* Completes those `undecoded` instructions that objdump knows. Without objdump it does nothing. */
static void listing_ask_objdump(struct listing *listing)
{
    struct unknown unknown = {0};
    vector_each (instruction, &listing->instructions)
        if (listing->architecture == ARCHITECTURE_X86_64 && instruction->undecoded &&
            instruction->size > 1)
            vector_push(&unknown.list, instruction);
    int fd = unknown.list.count ? memfd_create("instructions", MFD_CLOEXEC) : -1;
    if (fd >= 0 && write_slots(fd, &unknown))
        run_objdump(&unknown, fd);
    if (fd >= 0)
        close(fd);
    vector_free(&unknown.list);
}

/* The listing. */

struct reader {
    struct listing *listing;
    const struct listing_file *file;
    struct source_lines lines;
    size_t leaf;      /* the first of the file's that is not behind us */
    uint64_t lost_at; /* the first byte that begins no instruction, or 0 */
};

/* " <name+0x1c>", if that is code. */
static void add_place(struct text *text, const struct listing_file *file, uint64_t address)
{
    const struct names *names = file->names;
    const struct symbol *symbol = symbols_find(&names->stubs, address)
                                      ?: symbols_find(&names->functions, address)
                                      ?: symbols_find(&names->ranges, address);
    if (!symbol)
        return;
    char *name = listing_function_label(file, symbol->start);
    text_add(text, " <");
    text_add_printable_string(text, name);
    if (address != symbol->start)
        text_printf(text, "+0x%" PRIx64, address - symbol->start);
    text_add_char(text, '>');
    free(name);
}

static char *text_of(const struct listing_file *file, const struct instruction *instruction,
                     uint64_t data)
{
    struct text text = {0};
    const char *last_word = strrchr(instruction->assembly, ' ');
    if (instruction->target && last_word) {
        text_add_bytes(&text, instruction->assembly, last_word - instruction->assembly);
        text_printf(&text, " %" PRIx64, instruction->target);
        add_place(&text, file, instruction->target);
    } else {
        text_printf(&text, "%s%s", instruction->undecoded ? "(unknown) " : "",
                    instruction->assembly);
    }
    if (data && file->architecture == ARCHITECTURE_X86_64)
        text_printf(&text, " # %" PRIx64, data);
    if (data)
        add_place(&text, file, data);
    return text.bytes;
}

/* Neighbours mostly come from the same line, and then share their entries in the table. */
static struct line_range lines_of(struct reader *reader, uint64_t address)
{
    struct stack_table *table = reader->listing->table;
    listing_function_lines(reader->file, address, &reader->lines);
    size_t count = reader->lines.lines.count;
    if (table->lines.count < count ||
        memcmp(table->lines.items + table->lines.count - count, reader->lines.lines.items,
               count * sizeof(struct source_line)) != 0)
        vector_each (line, &reader->lines.lines)
            vector_push(&table->lines, *line);
    return (struct line_range){(uint32_t)(table->lines.count - count), (uint32_t)count};
}

/* The distance from `offset` to the next sampled place, where an instruction is sure to begin. */
static uint64_t room_at(const struct reader *reader, uint64_t offset)
{
    for (size_t i = reader->leaf; i < reader->file->leaves.count; i++)
        if (reader->file->leaves.items[i].offset > offset)
            return reader->file->leaves.items[i].offset - offset;
    return UINT64_MAX;
}

static void take_samples(struct reader *reader, struct instruction *instruction)
{
    for (; reader->leaf < reader->file->leaves.count; reader->leaf++) {
        const struct listing_leaf *leaf = &reader->file->leaves.items[reader->leaf];
        if (leaf->offset >= instruction->offset + instruction->size)
            break;
        if (leaf->offset >= instruction->offset)
            amount_add(&instruction->amount, leaf->amount);
    }
    amount_add(&reader->listing->amount, instruction->amount);
}

static int read_piece(struct reader *reader, struct code_range piece, struct error *error)
{
    uint64_t offset, data, size = piece.end - piece.start;
    uint8_t *bytes = listing_file_read(reader->file, piece.start, piece.end, &offset);
    if (!bytes)
        return error_set(error, 0, "cannot read the code at 0x%" PRIx64 " of %s: it is cut short",
                         piece.start, reader->file->path);
    reader->leaf = 0;
    struct instruction one;
    for (uint64_t at = 0; at < size; at += one.size) {
        uint64_t room = reader->lost_at ? room_at(reader, offset + at) : UINT64_MAX;
        if (!disassemble(reader->file->disassembler, bytes + at,
                         room < size - at ? room : size - at, piece.start + at, &one, &data))
            reader->lost_at = reader->lost_at ?: one.address;
        one.offset = offset + at;
        one.text = text_of(reader->file, &one, data);
        one.lines = lines_of(reader, one.address);
        one.cycles_per_execution = NAN;
        take_samples(reader, &one);
        vector_push(&reader->listing->instructions, one);
    }
    free(bytes);
    return 0;
}

static void note_undecoded(const struct reader *reader, struct notes *notes)
{
    size_t count = 0;
    vector_each (instruction, &reader->listing->instructions)
        count += instruction->undecoded;
    if (reader->lost_at)
        notes_add(notes,
                  "Not sure of the instructions of %s after %" PRIx64
                  ": the bytes there are data, or an instruction of unknown size.",
                  reader->listing->function, reader->lost_at);
    else if (count)
        notes_add(notes,
                  "Not decoded: %zu instruction%s of %s (newer than this Capstone). Sizes and "
                  "samples are right; objdump, of binutils, may know the text.",
                  count, plural(count), reader->listing->function);
}

static void note_unknown_targets(const struct listing *listing, struct notes *notes)
{
    size_t count = 0;
    uint64_t first = 0;
    vector_each (instruction, &listing->instructions)
        if (instruction->has_unknown_targets && !count++)
            first = instruction->address;
    if (count)
        notes_add(notes,
                  "Not seen: the loops of %s that lead to its jump at %" PRIx64
                  "%s, whose targets could not be read from the file.",
                  listing->function, first, count > 1 ? " and others like it" : "");
}

static const char *keep_and_free(struct stack_table *table, char *string)
{
    const char *kept = stack_table_keep(table, string);
    free(string);
    return kept;
}

int listing_code_read(struct listing *listing, struct listing_file *file, uint64_t entry,
                      struct notes *notes, struct error *error)
{
    struct stack_table *table = file->table;
    *listing =
        (struct listing){.function = keep_and_free(table, listing_function_name(file, entry)),
                         .symbol = keep_and_free(table, listing_function_symbol(file, entry)),
                         .entry = entry,
                         .module = stack_table_string(table, file->module.path),
                         .build_id = stack_table_string(table, file->module.build_id),
                         .path = xstrdup(file->path),
                         .author = listing_file_author(file),
                         .architecture = file->architecture,
                         .table = table};
    if (file->names->sources)
        listing->build_directory =
            stack_table_keep(table, source_index_build_directory(file->names->sources, entry));
    struct reader reader = {listing, .file = file};
    struct code_ranges pieces = {0};
    listing_function_pieces(file, entry, &pieces);
    int result = 0;
    for (size_t i = 0; result == 0 && i < pieces.list.count; i++)
        result = read_piece(&reader, pieces.list.items[i], error);
    listing_ask_objdump(listing);
    jump_tables_read(listing, file);
    loops_find(listing);
    note_undecoded(&reader, notes);
    note_unknown_targets(listing, notes);
    vector_free(&pieces.list);
    vector_free(&reader.lines.lines);
    return result;
}
