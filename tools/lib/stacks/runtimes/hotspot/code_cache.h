/* The code cache: all the machine code that the JVM has generated, in pieces called blobs.
 *
 * A blob is the interpreter, a stub, or a compiled method (an nmethod). Its header gives the size
 * of its stack frame. An nmethod also has a table from addresses to scopes: the method and bytecode
 * that run there, and the methods that this one was inlined into.
 *
 * The JVM frees blobs and reuses their memory. So before a blob serves for a stack that is newer
 * than the last look at it, its header is read again. All zeroes, with `methods` set, is empty.
 */
#pragma once

#include "stacks/runtimes/hotspot/instructions.h"
#include "stacks/runtimes/hotspot/scopes.h"
#include "stacks/runtimes/landmarks.h"

enum blob_kind {
    BLOB_COMPILED,
    BLOB_NATIVE_WRAPPER, /* leads from compiled code to a native method */
    BLOB_ADAPTERS,       /* move arguments between compiled and interpreted frames */
    BLOB_STUB,
};

struct blob {
    enum blob_kind kind;
    uint64_t start, end, code;
    uint64_t frame_bytes; /* with the return address; 0 if it is not fixed */
    place_id place;       /* of its outermost method, or its own name */

    /* Of an nmethod. */
    uint64_t verified_entry, stubs; /* there is no frame before the one, or after the other */
    uint64_t deopt_handlers[2];
    int32_t original_pc_offset;
    uint64_t null_checks, null_checks_end;
    struct scopes scopes;
    struct code_map map; /* read when a sample first lands in it */

    uint64_t identity[2];
    uint64_t seen_ns;     /* it was still there at this time */
    uint64_t in_doubt_ns; /* before this time, other code may have been running here */
    struct idmap sites;
};

/* All that is known of one address in a blob. */
struct code_site {
    enum frame_state state;
    bool is_call;   /* a call returns here */
    bool has_scope; /* the JVM describes this very address, as it does each call of a method */
    uint32_t count;
    place_id places[]; /* innermost first; none if they could not be read */
};

struct code_heap {
    uint64_t start, end, segment_map, segment_shift;
};

struct code_cache {
    struct methods *methods;
    uint64_t taken_ns, now_ns; /* when the stack in hand was taken, and is being read */
    VECTOR(struct code_heap) heaps;
    uint64_t interpreter_start, interpreter_end;
    uint64_t call_stub_return; /* where Java code returns to when native code has called it */
    bool has_flags, describes_everything; /* -XX:+DebugNonSafepoints */
    bool sought_stub_list;
    uint64_t stub_list_at;   /* or 0 */
    struct idmap call_kinds; /* by the address that is called */
    struct idmap blobs, blob_by_granule;
};

/* Call before each stack. */
void code_cache_begin(struct code_cache *cache, uint64_t taken_ns, uint64_t now_ns);
bool code_cache_contains(const struct code_cache *cache, uint64_t pc);
bool code_cache_is_interpreter(const struct code_cache *cache, uint64_t pc);
/* NULL if there is none, or it cannot be read. A blob and its sites last until the next call. */
struct blob *code_cache_blob(struct code_cache *cache, uint64_t pc);
const struct code_site *code_cache_site(struct code_cache *cache, struct blob *blob, uint64_t pc,
                                        bool interrupted);
void code_cache_free(struct code_cache *cache);
