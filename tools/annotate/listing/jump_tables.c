#include "annotate/listing/jump_tables.h"

#include <string.h>
#include <sys/param.h>

#include "annotate/disasm/effects.h"
#include "annotate/listing/values.h"
#include "base/search.h"

enum {
    ENTRIES_MAX = 1 << 16,
    EPILOGUE_MAX = 24, /* instructions */
};

typedef VECTOR(uint64_t) addresses;

/* Where a value leads, entry by entry. */
struct reading {
    struct value value;
    addresses targets;
    bool is_readable;
};

struct jump {
    size_t index;
    struct values values; /* those that could be read, from all rounds */
    bool is_sum;
};

struct reader {
    struct listing *listing;
    struct listing_file *file;
    VECTOR(struct jump) jumps;
    VECTOR(struct reading) readings;
};

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* One table. */

/* Position-independent x86-64 code takes an address with `lea DISTANCE(%rip),%REGISTER`. Those are
 * found by their bytes, since decoding a whole file takes too long. */
static void find_taken_addresses(struct listing_file *file)
{
    enum {
        LEA_BYTES = 7
    };
    vector_each (segment, &file->binary.file->segments) {
        uint64_t size = segment->p_flags & PF_X ? segment->p_filesz : 0;
        uint8_t *code = elf_file_load(file->binary.file, segment->p_vaddr, &size);
        for (uint64_t at = 0; at + LEA_BYTES <= size; at++) {
            if (code[at + 1] != 0x8d || (code[at] & 0xf8) != 0x48 || (code[at + 2] & 0xc7) != 0x05)
                continue;
            int32_t distance;
            memcpy(&distance, code + at + 3, sizeof distance);
            vector_push(&file->taken_addresses, segment->p_vaddr + at + LEA_BYTES + distance);
        }
        free(code);
    }
    vector_push(&file->taken_addresses, UINT64_MAX);
    vector_sort(&file->taken_addresses, compare_numbers);
}

static uint64_t entries_at_most(struct listing_file *file, const struct value *value)
{
    if (file->architecture == ARCHITECTURE_ARM64)
        return value->count ?: value->width == sizeof(uint64_t) ? ENTRIES_MAX : 0;
    if (!file->taken_addresses.count)
        find_taken_addresses(file);
    const uint64_t *taken = file->taken_addresses.items; /* the last is UINT64_MAX */
    size_t next = search_first(i, 0, file->taken_addresses.count - 1, taken[i] > value->table);
    return value->width < sizeof(int32_t) ? 0 : (taken[next] - value->table) / value->width;
}

static uint64_t target_of(const struct value *value, const uint8_t *entry)
{
    uint64_t number = 0, sign = value->is_signed ? UINT64_C(1) << (8 * value->width - 1) : 0;
    memcpy(&number, entry, value->width);
    return value->constant + (((number ^ sign) - sign) << value->shift);
}

/* A target outside the function is a cold part that has no name, or a tail call. A table of
 * addresses may have holes. */
static bool can_be_target(const struct reader *reader, uint64_t address)
{
    if (listing_instruction_holding(reader->listing, address))
        return listing_index_at(reader->listing, address) >= 0;
    vector_each (segment, &reader->file->binary.file->segments)
        if (segment->p_flags & PF_X && address - segment->p_vaddr <= segment->p_memsz)
            return true;
    return !address;
}

static void read_entries(struct reader *reader, struct reading *reading)
{
    const struct value *value = &reading->value;
    uint64_t size = MIN(entries_at_most(reader->file, value), ENTRIES_MAX) * value->width;
    uint8_t *bytes = elf_file_load(reader->file->binary.file, value->table, &size);
    for (uint64_t at = 0; at + value->width <= size; at += value->width) {
        uint64_t target = target_of(value, bytes + at);
        if (!can_be_target(reader, target))
            break;
        vector_push(&reading->targets, target);
        reading->is_readable |= target != 0;
    }
    reading->is_readable &= reading->targets.count >= value->count;
    free(bytes);
}

static const struct reading *reading_of(struct reader *reader, const struct value *value)
{
    vector_each (known, &reader->readings)
        if (value_equals(&known->value, value))
            return known;
    struct reading reading = {.value = *value, .is_readable = value->kind == VALUE_CONSTANT};
    if (value->kind == VALUE_CONSTANT)
        vector_push(&reading.targets, value->constant);
    else if (value->kind == VALUE_ENTRY)
        read_entries(reader, &reading);
    vector_push(&reader->readings, reading);
    return &reader->readings.items[reader->readings.count - 1];
}

/* How many of the entries come before the function's next table. */
static size_t entry_count(const struct reader *reader, const struct reading *reading)
{
    size_t count = reading->targets.count;
    const struct value *own = &reading->value;
    vector_each (other, &reader->readings)
        if (own->kind == VALUE_ENTRY && !own->count && other->value.table > own->table)
            count = MIN(count, (other->value.table - own->table) / own->width);
    return count;
}

/* The jumps. */

static void trace(struct reader *reader, struct tracer *tracer, struct jump *jump)
{
    struct values values = {0};
    tracer_find_targets(tracer, jump->index, &values);
    bool is_known = values.list.count > 0;
    vector_each (value, &values.list) {
        if (reading_of(reader, value)->is_readable)
            values_add(&jump->values, *value);
        else
            is_known = false;
        jump->is_sum |= value->is_sum;
    }
    reader->listing->instructions.items[jump->index].has_unknown_targets = !is_known;
    vector_free(&values.list);
}

static void list_targets(struct reader *reader, const struct jump *jump, struct jump_table *table)
{
    const struct listing *listing = reader->listing;
    vector_each (value, &jump->values.list) {
        const struct reading *reading = reading_of(reader, value);
        for (size_t i = entry_count(reader, reading); i-- > 0;) {
            ptrdiff_t index = listing_index_at(listing, reading->targets.items[i]);
            if (index >= 0 && reading->targets.items[i] != listing->entry)
                vector_push(&table->targets, (size_t)index);
        }
    }
    vector_sort(&table->targets, compare_numbers);
    size_t kept = 0;
    vector_each (target, &table->targets)
        if (!kept || table->targets.items[kept - 1] != *target)
            table->targets.items[kept++] = *target;
    table->targets.count = kept;
}

static bool has_same_targets(const struct jump_table *a, const struct jump_table *b)
{
    return a->targets.count == b->targets.count &&
           memcmp(a->targets.items, b->targets.items, a->targets.count * sizeof(size_t)) == 0;
}

/* Takes the targets of `table`, unless it has the same already. */
static struct jump_table *keep_table(struct listing *listing, struct jump_table *table)
{
    vector_each (kept, &listing->jump_tables)
        if (has_same_targets(*kept, table))
            return *kept;
    struct jump_table *kept = xmalloc(sizeof *kept);
    *kept = *table;
    *table = (struct jump_table){0};
    return vector_push(&listing->jump_tables, kept);
}

/* The cases of one table lead on to further jumps, so the work is done in rounds. They come to
 * an end, since a jump keeps what it has found. Returns whether this one changed anything. */
static bool read_round(struct reader *reader)
{
    struct listing *listing = reader->listing;
    struct tracer *tracer = tracer_new(listing);
    vector_each (jump, &reader->jumps)
        trace(reader, tracer, jump);
    tracer_free(tracer);

    bool changed = false;
    vector_each (table, &listing->jump_tables)
        (*table)->jump_count = 0;
    vector_each (jump, &reader->jumps) {
        struct instruction *instruction = &listing->instructions.items[jump->index];
        struct jump_table found = {0}, *table = NULL;
        list_targets(reader, jump, &found);
        if (found.targets.count) {
            table = keep_table(listing, &found);
            table->jump_count++;
        }
        changed |= table != instruction->table;
        instruction->table = table;
        vector_free(&found.targets);
    }
    return changed;
}

/* Whether the function has just given up its stack frame. */
static bool follows_epilogue(const struct listing *listing, size_t index)
{
    bool is_x86 = listing->architecture == ARCHITECTURE_X86_64;
    register_bits stack = register_bit(is_x86 ? X86_STACK : ARM64_STACK);
    for (size_t steps = 0; steps < EPILOGUE_MAX && index > 0; steps++) {
        const struct instruction *one = &listing->instructions.items[--index];
        if (one->flow != FLOW_NEXT)
            return false;
        if (one->writes & stack)
            return mnemonic_in(one->assembly, "pop* leave* add* ldp* ldr*");
    }
    return false;
}

/* A jump through a pointer is a tail call if the frame is gone. So it is if the function has no
 * code that only such a jump could lead to. */
static bool is_tail_call(const struct listing *listing, const struct jump *jump,
                         bool has_unreached_code)
{
    const struct instruction *instruction = &listing->instructions.items[jump->index];
    const struct formula *formula = &instruction->formula;
    if (formula->kind == FORMULA_LOAD && !formula->base && !formula->index)
        return true; /* through the GOT */
    return !jump->is_sum && !instruction->table &&
           (!has_unreached_code || follows_epilogue(listing, jump->index));
}

static void settle_the_rest(struct reader *reader)
{
    struct listing *listing = reader->listing;
    struct tracer *tracer = tracer_new(listing);
    vector_each (jump, &reader->jumps)
        listing->instructions.items[jump->index].has_unknown_targets &=
            !is_tail_call(listing, jump, tracer_has_unreached_code(tracer));
    tracer_free(tracer);

    size_t kept = 0;
    vector_each (table, &listing->jump_tables) {
        if ((*table)->jump_count) {
            listing->jump_tables.items[kept++] = *table;
        } else {
            vector_free(&(*table)->targets);
            free(*table);
        }
    }
    listing->jump_tables.count = kept;
}

void jump_tables_read(struct listing *listing, struct listing_file *file)
{
    struct reader reader = {listing, .file = file};
    for (size_t i = 0; i < listing->instructions.count; i++)
        if (listing->instructions.items[i].flow == FLOW_JUMP &&
            !listing->instructions.items[i].target)
            vector_push(&reader.jumps, (struct jump){.index = i});
    if (!reader.jumps.count)
        return;
    while (read_round(&reader))
        continue;
    settle_the_rest(&reader);
    vector_each (jump, &reader.jumps)
        vector_free(&jump->values.list);
    vector_free(&reader.jumps);
    vector_each (reading, &reader.readings)
        vector_free(&reading->targets);
    vector_free(&reader.readings);
}
