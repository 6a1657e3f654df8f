#include "stacks/runtimes/hotspot/layout.h"

#include <stdio.h>
#include <string.h>

#include "base/intern.h"
#include "stacks/runtimes/block_cache.h"

enum {
    ENTRIES_MAX = 8192,
    ENTRY_BYTES_MAX = 128,
    NAME_SIZE = 96
};

enum versions {
    JDK_17 = 1,
    JDK_21 = 2,
    JDK_25 = 4,
    BEFORE_25 = JDK_17 | JDK_21,
    SINCE_21 = JDK_21 | JDK_25,
    ALL = JDK_17 | JDK_21 | JDK_25
};

#define ROW(member, versions, name)                         \
    {                                                       \
        offsetof(struct jvm_layout, member), versions, name \
    }

/* "Class::member" stands for an offset or a global's address, and "Class" for a size. */
static const struct row {
    size_t member;
    enum versions versions;
    const char *name;
} ROWS[] = {
    ROW(heaps_at, ALL, "CodeCache::_heaps"),
    ROW(list_length, ALL, "GrowableArrayBase::_len"),
    ROW(list_items, ALL, "GrowableArray<int>::_data"),
    ROW(heap_memory, ALL, "CodeHeap::_memory"),
    ROW(heap_segment_map, ALL, "CodeHeap::_segmap"),
    ROW(heap_segment_shift, ALL, "CodeHeap::_log2_segment_size"),
    ROW(space_low, ALL, "VirtualSpace::_low"),
    ROW(space_limit, ALL, "VirtualSpace::_high_boundary"),
    ROW(block_size, ALL, "HeapBlock"),
    ROW(block_used, ALL, "HeapBlock::Header::_used"),
    ROW(blob_name, ALL, "CodeBlob::_name"),
    ROW(blob_size, ALL, "CodeBlob::_size"),
    ROW(blob_frame_words, ALL, "CodeBlob::_frame_size"),
    ROW(blob_code, BEFORE_25, "CodeBlob::_code_begin"),
    ROW(blob_code, JDK_25, "CodeBlob::_code_offset"),
    ROW(interpreter_at, ALL, "AbstractInterpreter::_code"),
    ROW(queue_buffer, ALL, "StubQueue::_stub_buffer"),
    ROW(queue_size, ALL, "StubQueue::_buffer_limit"),
    ROW(call_stub_return_at, ALL, "StubRoutines::_call_stub_return_address"),

    ROW(nmethod_size, ALL, "nmethod"),
    ROW(nmethod_method, BEFORE_25, "CompiledMethod::_method"),
    ROW(nmethod_method, JDK_25, "nmethod::_method"),
    ROW(nmethod_compile_id, ALL, "nmethod::_compile_id"),
    ROW(nmethod_verified_entry, BEFORE_25, "nmethod::_verified_entry_point"),
    ROW(nmethod_verified_entry, JDK_25, "nmethod::_verified_entry_offset"),
    ROW(nmethod_stubs, ALL, "nmethod::_stub_offset"),
    ROW(nmethod_deopt, BEFORE_25, "CompiledMethod::_deopt_handler_begin"),
    ROW(nmethod_deopt, JDK_25, "nmethod::_deopt_handler_offset"),
    ROW(nmethod_deopt_handle, BEFORE_25, "CompiledMethod::_deopt_mh_handler_begin"),
    ROW(nmethod_deopt_handle, JDK_25, "nmethod::_deopt_mh_handler_offset"),
    ROW(nmethod_original_pc, ALL, "nmethod::_orig_pc_offset"),
    ROW(nmethod_scopes, BEFORE_25, "CompiledMethod::_scopes_data_begin"),
    ROW(nmethod_scopes, JDK_25, "nmethod::_scopes_data_offset"),
    ROW(nmethod_pcs, ALL, "nmethod::_scopes_pcs_offset"),
    ROW(nmethod_pcs_end, BEFORE_25, "nmethod::_dependencies_offset"),
    ROW(nmethod_pcs_end, JDK_25, "nmethod::_scopes_data_offset"),
    ROW(nmethod_metadata, BEFORE_25, "nmethod::_metadata_offset"),
    ROW(nmethod_metadata, JDK_25, "CodeBlob::_relocation_size"),
    ROW(nmethod_immutable, JDK_25, "nmethod::_immutable_data"),
    ROW(blob_mutable, JDK_25, "CodeBlob::_mutable_data"),
    ROW(nmethod_entry_bci, ALL, "nmethod::_entry_bci"),
    ROW(nmethod_null_checks, ALL, "nmethod::_nul_chk_table_offset"),
    ROW(nmethod_null_checks_end, BEFORE_25, "nmethod::_nmethod_end_offset"),
    ROW(nmethod_null_checks_end, JDK_25, "nmethod::_handler_table_offset"),
    ROW(pc_desc_size, ALL, "PcDesc"),
    ROW(pc_desc_pc, ALL, "PcDesc::_pc_offset"),
    ROW(pc_desc_scope, ALL, "PcDesc::_scope_decode_offset"),

    ROW(method_const, ALL, "Method::_constMethod"),
    ROW(const_size, ALL, "ConstMethod"),
    ROW(const_words, ALL, "ConstMethod::_constMethod_size"),
    ROW(const_pool, ALL, "ConstMethod::_constants"),
    ROW(const_flags, JDK_17, "ConstMethod::_flags"),
    ROW(const_flags, SINCE_21, "ConstMethod::_flags._flags"),
    ROW(const_code_size, ALL, "ConstMethod::_code_size"),
    ROW(const_name, ALL, "ConstMethod::_name_index"),
    ROW(pool_size, ALL, "ConstantPool"),
    ROW(pool_length, ALL, "ConstantPool::_length"),
    ROW(pool_class, ALL, "ConstantPool::_pool_holder"),
    ROW(pool_source_file, ALL, "ConstantPool::_source_file_name_index"),
    ROW(class_name, ALL, "Klass::_name"),
    ROW(class_super, ALL, "Klass::_super"),
    ROW(class_pool, ALL, "InstanceKlass::_constants"),
    ROW(class_fields, JDK_17, "InstanceKlass::_fields"),
    ROW(class_fields, SINCE_21, "InstanceKlass::_fieldinfo_stream"),
    ROW(class_field_count, JDK_17, "InstanceKlass::_java_fields_count"),
    ROW(symbol_length, ALL, "Symbol::_length"),
    ROW(symbol_bytes, ALL, "Symbol::_body"),
    ROW(array_items, ALL, "Array<u1>::_data"),
    ROW(const_signature, ALL, "ConstMethod::_signature_index"),
    ROW(pool_cache, ALL, "ConstantPool::_cache"),
    ROW(pool_classes, ALL, "ConstantPool::_resolved_klasses"),
    ROW(class_methods, ALL, "InstanceKlass::_methods"),
    ROW(class_subclass, ALL, "Klass::_subklass"),
    ROW(calls_start, BEFORE_25, "ConstantPoolCache"),
    ROW(calls_start, JDK_25, "Array<ResolvedMethodEntry>::_data[0]"),
    ROW(cache_calls, JDK_25, "ConstantPoolCache::_resolved_method_entries"),
    ROW(call_size, BEFORE_25, "ConstantPoolCacheEntry"),
    ROW(call_size, JDK_25, "ResolvedMethodEntry"),
    ROW(call_pool_index, BEFORE_25, "ConstantPoolCacheEntry::_indices"),
    ROW(call_pool_index, JDK_25, "ResolvedMethodEntry::_cpool_index"),
    ROW(heap_at, ALL, "Universe::_collectedHeap"),
    ROW(heap_collections, ALL, "CollectedHeap::_total_collections"),

    ROW(flags_at, ALL, "JVMFlag::flags"),
    ROW(flag_count_at, ALL, "JVMFlag::numFlags"),
    ROW(flag_size, ALL, "JVMFlag"),
    ROW(flag_name, ALL, "JVMFlag::_name"),
    ROW(flag_value, ALL, "JVMFlag::_addr"),
    ROW(oop_base_at, BEFORE_25, "CompressedOops::_narrow_oop._base"),
    ROW(oop_base_at, JDK_25, "CompressedOops::_base"),
    ROW(oop_shift_at, BEFORE_25, "CompressedOops::_narrow_oop._shift"),
    ROW(oop_shift_at, JDK_25, "CompressedOops::_shift"),
    ROW(class_base_at, BEFORE_25, "CompressedKlassPointers::_narrow_klass._base"),
    ROW(class_base_at, JDK_25, "CompressedKlassPointers::_base"),
    ROW(class_shift_at, BEFORE_25, "CompressedKlassPointers::_narrow_klass._shift"),
    ROW(class_shift_at, JDK_25, "CompressedKlassPointers::_shift"),
    ROW(threads_at, ALL, "ThreadsSMRSupport::_java_thread_list"),
    ROW(threads_length, ALL, "ThreadsList::_length"),
    ROW(threads_items, ALL, "ThreadsList::_threads"),
    ROW(thread_os, BEFORE_25, "JavaThread::_osthread"),
    ROW(thread_os, JDK_25, "Thread::_osthread"),
    ROW(os_thread_id, ALL, "OSThread::_thread_id"),
    ROW(thread_object, ALL, "JavaThread::_threadObj"),
    ROW(thread_stack_base, ALL, "JavaThread::_stack_base"),
    ROW(thread_stack_size, ALL, "JavaThread::_stack_size"),
    ROW(thread_pending_monitor, ALL, "JavaThread::_current_pending_monitor"),
    ROW(thread_owner_id, JDK_25, "JavaThread::_monitor_owner_id"),
    ROW(thread_lock_stack, SINCE_21, "JavaThread::_lock_stack"),
    ROW(lock_stack_top, SINCE_21, "LockStack::_top"),
    ROW(lock_stack_items, SINCE_21, "LockStack::_base[0]"),
    ROW(monitor_owner, ALL, "ObjectMonitor::_owner"),
    ROW(monitor_object, ALL, "ObjectMonitor::_object"),
};

struct tables {
    const struct runtime *runtime;
    symbol_finder *symbol;
    struct intern names;
    VECTOR(uint64_t) values; /* by name */
};

/* The tables describe their own entries too, in variables such as gHotSpotVMTypeEntrySizeOffset. */
static uint64_t exported(const struct tables *tables, const char *name)
{
    char symbol[NAME_SIZE];
    snprintf(symbol, sizeof symbol, "gHotSpotVM%s", name);
    return runtime_read_word(tables->runtime, tables->symbol(tables->runtime, symbol));
}

static uint64_t word_in(const unsigned char *entry, uint64_t offset)
{
    uint64_t word = 0;
    if (offset <= ENTRY_BYTES_MAX - sizeof word)
        memcpy(&word, entry + offset, sizeof word);
    return word;
}

/* Where an entry's parts are. The table of types has only a type and a value. */
struct columns {
    uint64_t stride, type, value;
    uint64_t member, is_static, address;
};

static void read_table(struct tables *tables, uint64_t address, const struct columns *columns)
{
    const struct runtime *runtime = tables->runtime;
    for (int i = 0; i < ENTRIES_MAX && columns->stride <= ENTRY_BYTES_MAX; i++) {
        unsigned char entry[ENTRY_BYTES_MAX] = {0};
        char type[NAME_SIZE] = "", member[NAME_SIZE] = "", name[2 * NAME_SIZE + 2];
        if (!runtime_read(runtime, address + i * columns->stride, entry, columns->stride) ||
            !runtime->read(runtime, word_in(entry, columns->type), type, sizeof type - 1))
            return;
        if (columns->member)
            runtime->read(runtime, word_in(entry, columns->member), member, sizeof member - 1);
        snprintf(name, sizeof name, "%s%s%s", type, *member ? "::" : "", member);
        bool is_static = columns->member && (uint32_t)word_in(entry, columns->is_static);
        uint32_t id = intern_add_string(&tables->names, name);
        *vector_at(&tables->values, id) =
            word_in(entry, is_static ? columns->address : columns->value);
    }
}

static void read_tables(struct tables *tables)
{
    read_table(tables, exported(tables, "Structs"),
               &(struct columns){.stride = exported(tables, "StructEntryArrayStride"),
                                 .type = exported(tables, "StructEntryTypeNameOffset"),
                                 .value = exported(tables, "StructEntryOffsetOffset"),
                                 .member = exported(tables, "StructEntryFieldNameOffset"),
                                 .is_static = exported(tables, "StructEntryIsStaticOffset"),
                                 .address = exported(tables, "StructEntryAddressOffset")});
    read_table(tables, exported(tables, "Types"),
               &(struct columns){.stride = exported(tables, "TypeEntryArrayStride"),
                                 .type = exported(tables, "TypeEntryTypeNameOffset"),
                                 .value = exported(tables, "TypeEntrySizeOffset")});
}

static bool look_up(const struct tables *tables, const char *name, uint64_t *value)
{
    uint32_t id;
    if (!tables->values.count || !intern_find(&tables->names, name, strlen(name), &id))
        return false;
    *value = tables->values.items[id];
    return true;
}

/* The tables give places, but not what is kept there. That was checked for these versions. */
static bool fill(struct jvm_layout *layout, const struct tables *tables)
{
    uint64_t version_at;
    uint32_t major;
    if (!look_up(tables, "Abstract_VM_Version::_vm_major_version", &version_at) ||
        !runtime_read(tables->runtime, version_at, &major, sizeof major))
        return false;
    layout->version = major;
    unsigned version = major == 17 ? JDK_17 : major == 21 ? JDK_21 : major == 25 ? JDK_25 : 0;
    for (const struct row *row = ROWS; row < ROWS + ARRAY_LENGTH(ROWS); row++)
        if (row->versions & version &&
            !look_up(tables, row->name, (uint64_t *)((char *)layout + row->member)))
            return false;
    return version != 0;
}

bool jvm_layout_read(struct jvm_layout *layout, const struct runtime *runtime,
                     symbol_finder *symbol)
{
    struct block_cache cache = {.process = *runtime};
    struct runtime cached = block_cache_runtime(&cache);
    struct tables tables = {.runtime = &cached, .symbol = symbol};
    read_tables(&tables);
    *layout = (struct jvm_layout){0};
    bool known = fill(layout, &tables);
    block_cache_free(&cache);
    intern_free(&tables.names);
    vector_free(&tables.values);
    return known;
}
