/* Where one build of HotSpot keeps things.
 *
 * libjvm exports tables, VMStructs, that give the offset of each member of its own C++ classes and
 * the address of each global. They are meant for the JDK's debugger, and stripping leaves them.
 */
#pragma once

#include "stacks/runtimes/runtime.h"

/* Offsets, sizes and, where a name ends in `_at`, addresses. A member that only some versions have
 * is 0 in the others. */
struct jvm_layout {
    uint64_t version; /* 17, 21 or 25 */

    /* The code cache. */
    uint64_t heaps_at, list_length, list_items;
    uint64_t heap_memory, heap_segment_map, heap_segment_shift, space_low, space_limit;
    uint64_t block_size, block_used;
    uint64_t blob_name, blob_size, blob_frame_words, blob_code;
    uint64_t interpreter_at, queue_buffer, queue_size, call_stub_return_at;

    /* Compiled methods. */
    uint64_t nmethod_size, nmethod_method, nmethod_compile_id, nmethod_verified_entry;
    uint64_t nmethod_stubs, nmethod_deopt, nmethod_deopt_handle, nmethod_original_pc;
    uint64_t nmethod_scopes, nmethod_pcs, nmethod_pcs_end, nmethod_metadata;
    uint64_t nmethod_immutable, blob_mutable; /* 25 keeps the last four outside the code cache */
    uint64_t nmethod_entry_bci, nmethod_null_checks, nmethod_null_checks_end;
    uint64_t pc_desc_size, pc_desc_pc, pc_desc_scope;

    /* Methods and classes. */
    uint64_t method_const, const_size, const_words, const_pool, const_flags;
    uint64_t const_code_size, const_name, pool_size, pool_length, pool_class, pool_source_file;
    uint64_t class_name, class_super, class_pool, class_fields, class_field_count;
    uint64_t symbol_length, symbol_bytes, array_items;
    uint64_t const_signature, pool_cache, pool_classes, class_methods, class_subclass;
    uint64_t calls_start, cache_calls, call_size, call_pool_index; /* a pool's table of calls */
    uint64_t heap_at, heap_collections;

    /* Objects, threads and locks. */
    uint64_t flags_at, flag_count_at, flag_size, flag_name, flag_value;
    uint64_t oop_base_at, oop_shift_at, class_base_at, class_shift_at;
    uint64_t threads_at, threads_length, threads_items;
    uint64_t thread_os, os_thread_id, thread_object, thread_stack_base, thread_stack_size;
    uint64_t thread_pending_monitor, thread_owner_id, thread_lock_stack;
    uint64_t lock_stack_top, lock_stack_items, monitor_owner, monitor_object;
};

/* False if the version is not known, or its tables lack something. `version` is set if it could be
 * read, even then. `symbol` is runtime_symbol, or a test's own. */
typedef uint64_t symbol_finder(const struct runtime *runtime, const char *name);
bool jvm_layout_read(struct jvm_layout *layout, const struct runtime *runtime,
                     symbol_finder *symbol);
