#include "stacks/runtimes/hotspot/bytecode.h"

#include <sys/param.h>

#include "base/search.h"

enum {
    IINC = 132,
    TABLESWITCH = 170,
    WIDE = 196,
    ARRAY_OF_POINTERS_START = 8,
    SUPERCLASSES_MAX = 32,
    OVERLOADS_MAX = 64
};

/* The opcodes up to `last` that no earlier row has. A size of 0 is that of a switch. Those after
 * 202 are HotSpot's own. Some of them stand for two instructions, but leave the second in place. */
static const struct opcodes {
    uint8_t last, size, operation;
} OPCODES[] = {
    {15, 1, OPERATION_PLAIN},           /* nop to dconst_1 */
    {16, 2, OPERATION_PLAIN},           /* bipush */
    {17, 3, OPERATION_PLAIN},           /* sipush */
    {18, 2, OPERATION_PLAIN},           /* ldc */
    {20, 3, OPERATION_PLAIN},           /* ldc_w, ldc2_w */
    {25, 2, OPERATION_PLAIN},           /* iload to aload */
    {53, 1, OPERATION_PLAIN},           /* iload_0 to saload */
    {58, 2, OPERATION_PLAIN},           /* istore to astore */
    {131, 1, OPERATION_PLAIN},          /* istore_0 to lxor */
    {132, 3, OPERATION_PLAIN},          /* iinc */
    {152, 1, OPERATION_PLAIN},          /* i2l to dcmpg */
    {166, 3, OPERATION_BRANCH},         /* ifeq to if_acmpne */
    {167, 3, OPERATION_JUMP},           /* goto */
    {168, 3, OPERATION_BRANCH},         /* jsr */
    {169, 2, OPERATION_THROW},          /* ret */
    {171, 0, OPERATION_JUMP},           /* tableswitch, lookupswitch */
    {177, 1, OPERATION_RETURN},         /* ireturn to return */
    {181, 3, OPERATION_PLAIN},          /* getstatic to putfield */
    {182, 3, OPERATION_VIRTUAL_CALL},   /* invokevirtual */
    {184, 3, OPERATION_CALL},           /* invokespecial, invokestatic */
    {185, 5, OPERATION_INTERFACE_CALL}, /* invokeinterface */
    {186, 5, OPERATION_PLAIN},          /* invokedynamic, which stack traces leave out */
    {187, 3, OPERATION_PLAIN},          /* new */
    {188, 2, OPERATION_NEW_ARRAY},      /* newarray */
    {189, 3, OPERATION_NEW_ARRAY},      /* anewarray */
    {190, 1, OPERATION_PLAIN},          /* arraylength */
    {191, 1, OPERATION_THROW},          /* athrow */
    {193, 3, OPERATION_PLAIN},          /* checkcast, instanceof */
    {195, 1, OPERATION_PLAIN},          /* monitorenter, monitorexit */
    {196, 4, OPERATION_PLAIN},          /* wide */
    {197, 4, OPERATION_NEW_ARRAY},      /* multianewarray */
    {199, 3, OPERATION_BRANCH},         /* ifnull, ifnonnull */
    {200, 5, OPERATION_JUMP},           /* goto_w */
    {201, 5, OPERATION_BRANCH},         /* jsr_w */
    {202, UINT8_MAX, OPERATION_PLAIN},  /* a debugger's breakpoint, which hides an opcode */
    {219, 3, OPERATION_PLAIN},          /* fast_agetfield to fast_sputfield */
    {223, 1, OPERATION_PLAIN},          /* fast_aload_0 to fast_faccess_0 */
    {226, 2, OPERATION_PLAIN},          /* fast_iload to fast_icaload */
    {227, 3, OPERATION_CALL},           /* fast_invokevfinal */
    {229, 0, OPERATION_JUMP},           /* fast_linearswitch, fast_binaryswitch */
    {230, 2, OPERATION_PLAIN},          /* fast_aldc */
    {231, 3, OPERATION_PLAIN},          /* fast_aldc_w */
    {232, 1, OPERATION_RETURN},         /* return_register_finalizer */
    {235, 3, OPERATION_PLAIN},          /* invokehandle to nofast_putfield */
    {236, 1, OPERATION_PLAIN},          /* nofast_aload_0 */
    {237, 2, OPERATION_PLAIN},          /* nofast_iload */
    {255, UINT8_MAX, OPERATION_PLAIN},
};

struct decoder {
    struct bytecode *code;
    const uint8_t *bytes;
    uint32_t size;
};

/* A signed number, highest byte first. Bytes past the end read as 0. */
static int64_t number_at(const struct decoder *decoder, uint64_t at, uint32_t size)
{
    int64_t number = 0;
    for (uint64_t i = at; i < at + size; i++) {
        uint8_t byte = i < decoder->size ? decoder->bytes[i] : 0;
        number = i == at ? (int8_t)byte : number * 256 + byte;
    }
    return number;
}

static void add(const struct decoder *decoder, uint32_t at, uint8_t operation, int64_t operand)
{
    vector_push(&decoder->code->instructions,
                (struct instruction){(uint16_t)at, operation, .operand = (uint32_t)operand});
}

/* After padding comes the default. Then come the lowest and highest values and a distance for each,
 * or else a count and pairs of a value and a distance. Returns where it ends. */
static uint64_t add_switch(const struct decoder *decoder, uint32_t at)
{
    uint64_t start = roundup(at + 1, 4), next = start + 12;
    bool is_table = decoder->bytes[at] == TABLESWITCH;
    int64_t count = number_at(decoder, start + 4, 4);
    if (is_table)
        count = number_at(decoder, start + 8, 4) - count + 1;
    for (; count > 0 && next < decoder->size; count--, next += is_table ? 4 : 8)
        add(decoder, at, OPERATION_BRANCH, at + number_at(decoder, next, 4));
    add(decoder, at, OPERATION_JUMP, at + number_at(decoder, start, 4));
    return count ? UINT64_MAX : next - (is_table ? 0 : 4);
}

/* Returns where the next begins. */
static uint64_t add_instruction(const struct decoder *decoder, uint32_t at)
{
    uint8_t opcode = decoder->bytes[at];
    const struct opcodes *row = OPCODES;
    while (row->last < opcode)
        row++;
    if (!row->size)
        return add_switch(decoder, at);
    if (row->size == UINT8_MAX)
        return UINT64_MAX;
    if (row->operation >= OPERATION_CALL) /* rewriting has put the lowest byte first */
        add(decoder, at, row->operation,
            __builtin_bswap16((uint16_t)number_at(decoder, at + 1, 2)));
    else
        add(decoder, at, row->operation, at + number_at(decoder, at + 1, row->size - 1));
    bool is_wide_increment = opcode == WIDE && (uint8_t)number_at(decoder, at + 1, 1) == IINC;
    return at + (is_wide_increment ? 6 : row->size);
}

uint32_t bytecode_find(const struct bytecode *code, uint32_t index)
{
    return (uint32_t)vector_count_below(&code->instructions, index, index);
}

void bytecode_read(struct bytecode *code, const struct vm *vm, uint64_t address, uint32_t size)
{
    uint8_t *bytes = xmalloc(size + 1);
    const struct decoder decoder = {code, bytes, size};
    uint64_t at = runtime_read(vm->runtime, address, bytes, size) ? 0 : UINT64_MAX;
    while (at < size)
        at = add_instruction(&decoder, (uint32_t)at);
    free(bytes);
    bool is_whole = at == size;
    vector_each (each, &code->instructions) {
        if (each->operation == OPERATION_BRANCH || each->operation == OPERATION_JUMP) {
            each->operand = bytecode_find(code, each->operand);
            is_whole &= each->operand < code->instructions.count;
        }
    }
    if (!is_whole)
        vector_free(&code->instructions);
}

/* Linking. */

static uint64_t pool_entry(const struct vm *vm, uint64_t pool, uint16_t index)
{
    return vm_word(vm, pool + vm->layout.pool_size + 8 * (uint64_t)index);
}

static uint64_t array_item(const struct vm *vm, uint64_t array, uint64_t index)
{
    return vm_word(vm, array + ARRAY_OF_POINTERS_START + 8 * index);
}

/* A Symbol exists only once, so names are compared by their addresses. */
struct method_key {
    uint64_t name, signature;
};

static uint64_t symbol_of(const struct vm *vm, uint64_t pool, uint64_t method, uint64_t member)
{
    uint64_t constant = vm_word(vm, method + vm->layout.method_const);
    return pool_entry(vm, pool, (uint16_t)vm_number(vm, constant + member, 2));
}

/* A class keeps its methods sorted by the addresses of their names. */
static uint64_t find_in_class(const struct vm *vm, uint64_t class, struct method_key key)
{
    const struct jvm_layout *layout = &vm->layout;
    uint64_t list = vm_word(vm, class + layout->class_methods);
    uint64_t pool = vm_word(vm, class + layout->class_pool);
    uint64_t count = list ? (uint16_t)vm_number(vm, list, 4) : 0;
    size_t first = search_first(
        i, 0, count, symbol_of(vm, pool, array_item(vm, list, i), layout->const_name) >= key.name);
    for (uint64_t i = first; i < MIN(count, first + OVERLOADS_MAX); i++) {
        uint64_t method = array_item(vm, list, i);
        if (symbol_of(vm, pool, method, layout->const_name) != key.name)
            break;
        if (symbol_of(vm, pool, method, layout->const_signature) == key.signature)
            return method;
    }
    return 0;
}

/* An entry of the pool holds two numbers of 16 bits. A method's has its class and its
 * name-and-type, that one has a name and a signature, and a class's begins with its number among
 * those resolved. */
void bytecode_link(struct instruction *call, const struct vm *vm, uint64_t pool)
{
    if (call->callee)
        return;
    const struct jvm_layout *layout = &vm->layout;
    uint64_t table = vm_word(vm, pool + layout->pool_cache);
    if (layout->version >= 25)
        table = vm_word(vm, table + layout->cache_calls);
    uint64_t row = table + layout->calls_start + call->operand * layout->call_size;
    uint64_t entry =
        pool_entry(vm, pool, (uint16_t)vm_number(vm, row + layout->call_pool_index, 2));
    uint64_t class = array_item(vm, vm_word(vm, pool + layout->pool_classes),
                                (uint16_t)pool_entry(vm, pool, (uint16_t)entry));
    if (!class)
        return;
    uint64_t names = pool_entry(vm, pool, (uint16_t)(entry >> 16));
    struct method_key key = {pool_entry(vm, pool, (uint16_t)names),
                             pool_entry(vm, pool, (uint16_t)(names >> 16))};
    call->may_be_overridden =
        call->operation == OPERATION_INTERFACE_CALL ||
        (call->operation == OPERATION_VIRTUAL_CALL && vm_word(vm, class + layout->class_subclass));
    for (int i = 0; i < SUPERCLASSES_MAX && class && !call->callee; i++) {
        call->callee = find_in_class(vm, class, key);
        class = vm_word(vm, class + layout->class_super);
    }
}
