/* The layouts are those of runtime/symtab.go and runtime/runtime2.go in Go's source.
 *
 * The table is found as the runtime finds it: through `moduledata`, a variable that the linker
 * fills in. A section's name will not do, since C's linker may merge the section into another.
 * Nor will the start of .text, since with cgo C's code comes before Go's. */
#include "core/go_table.h"

#include <string.h>
#include <sys/param.h>

#include "base/search.h"

enum format {
    GO_1_2,
    GO_1_16, /* a header says where the parts are */
    GO_1_18, /* offsets take the place of addresses */
    GO_1_20,
    FORMAT_COUNT
};

static const uint32_t magic_numbers[FORMAT_COUNT] = {0xfffffffb, 0xfffffffa, 0xfffffff0,
                                                     0xfffffff1};

/* The words of moduledata since Go 1.16. A slice is three words: address, length and capacity. */
enum {
    MODULE_NAMES = 1,
    MODULE_UNITS = 4,
    MODULE_FILES = 7,
    MODULE_VALUES = 10,
    MODULE_DETAILS = 13,
    MODULE_INDEX = 16,
    MODULE_TEXT = 22,
    MODULE_TYPES_1_18 = 35, /* then their end, the start of .rodata, and the functions' data */
    MODULE_TYPES_1_20 = 37,
    MODULE_WORDS = 41,
    MODULE_INDEX_1_2 = 3
};

/* The 32-bit fields of a function's details, after its address. */
enum field {
    FIELD_NAME,
    FIELD_FRAMES = 3,
    FIELD_FILES,
    FIELD_LINES,
    FIELD_TABLE_COUNT, /* of further tables by address, which follow the fields */
    FIELD_UNIT,
    FIELD_LAST_1_18 /* its high byte is the number of blocks of data, which follow those tables */
};

enum {
    TABLE_OF_INLINING = 2,
    DATA_OF_INLINING = 3,
    HEADER_BYTES_MAX = 256,
    BYTES_MAX = 1 << 30
};

struct bytes {
    uint8_t *start;
    uint64_t size;
};

struct go_table {
    enum format format;
    unsigned word_bytes, instruction_bytes;
    bool is_arm64;
    struct bytes bytes, function_data;
    uint64_t count, text;
    uint64_t names, units, files, values, details, index; /* offsets into `bytes` */
};

/* 0 past the end. */
static uint64_t number_at(struct bytes bytes, uint64_t offset, unsigned size)
{
    uint64_t number = 0;
    if (offset < bytes.size && size <= bytes.size - offset)
        memcpy(&number, bytes.start + offset, size);
    return number;
}

static struct bytes load(const struct elf_file *file, uint64_t address, uint64_t size)
{
    size = MIN(size, BYTES_MAX);
    uint8_t *start = elf_file_load(file, address, &size);
    return (struct bytes){start, size};
}

static bool read_header(struct go_table *table, const struct elf_file *file, const uint64_t *module,
                        bool is_old)
{
    struct bytes header = load(file, module[0], HEADER_BYTES_MAX);
    enum format format = GO_1_2;
    while (format < FORMAT_COUNT && number_at(header, 0, 4) != magic_numbers[format])
        format++;
    table->format = format;
    table->instruction_bytes = (unsigned)number_at(header, 6, 1);
    table->count = number_at(header, 8, table->word_bytes);
    bool fits = format < FORMAT_COUNT && is_old == (format == GO_1_2) &&
                number_at(header, 7, 1) == table->word_bytes &&
                module[(is_old ? MODULE_INDEX_1_2 : MODULE_INDEX) + 1] == table->count + 1;
    free(header.start);
    return fits;
}

/* Releases may add words to moduledata and keep the table's format. What is in the expected place
 * has to look right, or inlining stays unknown. */
static void load_function_data(struct go_table *table, const struct elf_file *file,
                               const uint64_t *module)
{
    const uint64_t *types =
        module + (table->format == GO_1_18 ? MODULE_TYPES_1_18 : MODULE_TYPES_1_20);
    uint64_t start = types[3];
    if (types[0] < types[1] && types[2] <= start)
        table->function_data = load(file, start, start < module[0] ? module[0] - start : BYTES_MAX);
}

static bool adopt_module(struct go_table *table, const struct elf_file *file,
                         const uint64_t *module)
{
    /* It begins with the table's address, and the next slice lies just after the table's header. */
    uint64_t start = module[0];
    bool is_old =
        module[1] == module[2] && module[MODULE_INDEX_1_2] == start + 8 + table->word_bytes;
    bool is_new = module[MODULE_NAMES] - start - 1 < HEADER_BYTES_MAX && module[2] == module[3];
    if (!start || !module[2] || (!is_old && !is_new) || !read_header(table, file, module, is_old))
        return false;
    table->index = module[is_old ? MODULE_INDEX_1_2 : MODULE_INDEX] - start;
    if (!is_old) {
        table->names = module[MODULE_NAMES] - start;
        table->units = module[MODULE_UNITS] - start;
        table->files = module[MODULE_FILES] - start;
        table->values = module[MODULE_VALUES] - start;
        table->details = module[MODULE_DETAILS] - start;
    }
    table->bytes =
        load(file, start, is_old ? module[1] : table->details + module[MODULE_DETAILS + 1]);
    table->count = MIN(table->count, table->bytes.size / 8);
    if (table->format >= GO_1_18) {
        table->text = module[MODULE_TEXT];
        load_function_data(table, file, module);
    }
    return true;
}

static bool find_module(struct go_table *table, const struct elf_file *file, uint64_t address,
                        uint64_t size)
{
    struct bytes data = load(file, address, size);
    unsigned word = table->word_bytes;
    bool found = false;
    for (uint64_t at = -address % word; at < data.size && !found; at += word) {
        uint64_t module[MODULE_WORDS], length = number_at(data, at + 2 * word, word);
        /* Either layout has a slice's length and capacity here, and they are equal. */
        if (!length || (length != number_at(data, at + word, word) &&
                        length != number_at(data, at + 3 * word, word)))
            continue;
        for (uint64_t i = 0; i < MODULE_WORDS; i++)
            module[i] = number_at(data, at + i * word, word);
        found = adopt_module(table, file, module);
    }
    free(data.start);
    return found;
}

static void notice_note(const char *bytes UNUSED, size_t size UNUSED, void *found)
{
    *(bool *)found = true;
}

bool go_built(const struct elf_file *file)
{
    enum {
        NOTE_OF_BUILD_ID = 4
    };
    GElf_Shdr header;
    bool found = elf_file_section(file, ".go.buildinfo", &header) ||
                 elf_file_section(file, ".noptrdata", &header) ||
                 elf_file_section(file, ".gopclntab", &header);
    if (!found)
        elf_file_notes(file, "Go", NOTE_OF_BUILD_ID, notice_note, &found);
    return found;
}

struct go_table *go_table_open(const struct elf_file *file)
{
    if (!go_built(file))
        return NULL;
    struct go_table *table = xcalloc(1, sizeof *table);
    table->word_bytes = elf_file_is_32_bit(file) ? 4 : 8;
    table->is_arm64 = elf_file_machine(file) == EM_AARCH64;
    GElf_Shdr section;
    bool found = (elf_file_section(file, ".go.module", &section) ||
                  elf_file_section(file, ".noptrdata", &section)) &&
                 find_module(table, file, section.sh_addr, section.sh_size);
    vector_each (segment, &file->segments)
        if (!found && segment->p_flags & PF_W)
            found = find_module(table, file, segment->p_vaddr, segment->p_filesz);
    if (found)
        return table;
    free(table);
    return NULL;
}

void go_table_free(struct go_table *table)
{
    if (!table)
        return;
    free(table->bytes.start);
    free(table->function_data.start);
    free(table);
}

static unsigned address_bytes(const struct go_table *table)
{
    return table->format >= GO_1_18 ? 4 : table->word_bytes;
}

/* The index has each function's address and the offset of its details, and then the last one's end.
 */
static uint64_t index_entry(const struct go_table *table, uint64_t position)
{
    unsigned size = address_bytes(table);
    return number_at(table->bytes, table->index + position * size, size);
}

static uint32_t field_of(const struct go_table *table, const struct go_function *function,
                         uint64_t field)
{
    return (uint32_t)number_at(table->bytes, function->details + address_bytes(table) + 4 * field,
                               4);
}

static const char *string_at(const struct go_table *table, uint64_t offset)
{
    return offset < table->bytes.size ? (const char *)table->bytes.start + offset : "";
}

bool go_table_function(const struct go_table *table, size_t index, struct go_function *function)
{
    if (index >= table->count)
        return false;
    function->start = table->text + index_entry(table, 2 * index);
    function->details = table->details + index_entry(table, 2 * index + 1);
    function->end = table->text + index_entry(table, 2 * index + 2);
    function->name = string_at(table, table->names + field_of(table, function, FIELD_NAME));
    return true;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
    size_t next =
        search_first(i, 0, table->count, table->text + index_entry(table, 2 * i) > address);
    return next && go_table_function(table, next - 1, function) && address < function->end;
}

static uint32_t take_varint(const struct go_table *table, uint64_t *at)
{
    uint32_t value = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 32; shift += 7) {
        byte = (unsigned)number_at(table->bytes, (*at)++, 1);
        value |= (byte & 0x7f) << shift;
    }
    return value;
}

/* A table by address is a list of runs: a change of the value, and for how many instructions the
 * new value holds. The value starts at -1, which also stands for "none". */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
                        uint32_t offset, uint64_t address)
{
    uint64_t at = table->values + offset, end = function->start;
    for (uint32_t value = UINT32_MAX; offset && end < function->end;) {
        uint32_t change = take_varint(table, &at), length = take_varint(table, &at);
        if ((!change && end != function->start) || at > table->bytes.size || (!change && !length))
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        end += (uint64_t)length * table->instruction_bytes;
        if (address < end)
            return (int32_t)value;
    }
    return -1;
}

int32_t go_table_frame_bytes(const struct go_table *table, const struct go_function *function,
                             uint64_t address)
{
    return value_at(table, function, field_of(table, function, FIELD_FRAMES), address);
}

static struct go_line line_at(const struct go_table *table, const struct go_function *function,
                              uint64_t address)
{
    int32_t line = value_at(table, function, field_of(table, function, FIELD_LINES), address);
    int32_t file = value_at(table, function, field_of(table, function, FIELD_FILES), address);
    if (line < 0 || file < 0)
        return (struct go_line){function->name, "", 0};
    uint64_t place = (uint64_t)field_of(table, function, FIELD_UNIT) + (uint32_t)file;
    uint64_t path = number_at(table->bytes, table->units + 4 * place, 4);
    return (struct go_line){function->name, string_at(table, table->files + path), (uint32_t)line};
}

/* Each inlined call has a record, with its callee's name and an address that has the call's line.
 */
size_t go_table_lines(const struct go_table *table, uint64_t address, struct go_line *lines,
                      size_t capacity)
{
    struct go_function function;
    if (table->format < GO_1_18 || !go_table_find(table, address, &function))
        return 0;
    bool is_new = table->format >= GO_1_20;
    uint64_t tables = FIELD_LAST_1_18 + is_new + 1, call_bytes = is_new ? 16 : 20;
    uint32_t table_count = field_of(table, &function, FIELD_TABLE_COUNT);
    bool inlines = table_count > TABLE_OF_INLINING &&
                   field_of(table, &function, tables - 1) >> 24 > DATA_OF_INLINING;
    uint32_t calls = inlines ? field_of(table, &function, tables + TABLE_OF_INLINING) : 0;
    uint64_t records = field_of(table, &function, tables + table_count + DATA_OF_INLINING);
    for (size_t count = 0; count < capacity;) {
        lines[count++] = line_at(table, &function, address);
        int32_t call = value_at(table, &function, calls, address);
        if (call < 0)
            return count;
        uint64_t at = records + (uint32_t)call * call_bytes + (is_new ? 4 : 12);
        uint64_t name = table->names + number_at(table->function_data, at, 4);
        address = function.start + number_at(table->function_data, at + 4, 4);
        if (at >= table->function_data.size || address >= function.end ||
            (name > table->names && *string_at(table, name - 1)))
            break;
        lines[count - 1].function = string_at(table, name);
    }
    return 0;
}

/* Go 1.17 brought registers to x86-64, and Go 1.18 to arm64. Every program has an entry for
 * debuggers to call, and its name changed with them. */
bool go_table_has_register_abi(const struct go_table *table)
{
    if (table->word_bytes != 8 || table->format != GO_1_16 || table->is_arm64)
        return table->word_bytes == 8 && table->format >= GO_1_18;
    struct go_function function;
    for (size_t i = 0; go_table_function(table, i, &function); i++)
        if (strcmp(function.name, "runtime.debugCallV2") == 0)
            return true;
    return false;
}
