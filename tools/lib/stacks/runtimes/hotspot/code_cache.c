#include "stacks/runtimes/hotspot/code_cache.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "stacks/binaries.h"
#include "stacks/runtimes/hotspot/inlining.h"

enum {
    HEAPS_MAX = 8,
    GRANULE_SHIFT = 6, /* no segment is smaller, so no two blobs share a granule */
    FREE_SEGMENT = 0xff,
    HOPS_MAX = 4096,
    FRAME_BYTES_MAX = 1 << 20,
    CODE_BYTES_MAX = 1 << 20,
    NULL_CHECKS_MAX = 1 << 14,
    CALL_OPCODE = 0xe8,
    CALL_BYTES = 5,
    STUBS_MAX = 2048
};

static const struct vm *vm_of(const struct code_cache *cache)
{
    return cache->methods->vm;
}

/* None of this moves, but a JVM that is starting up does not have all of it yet. */
static void find_heaps(struct code_cache *cache)
{
    const struct vm *vm = vm_of(cache);
    const struct jvm_layout *layout = &vm->layout;
    uint64_t queue = vm_word(vm, layout->interpreter_at), list = vm_word(vm, layout->heaps_at);
    uint64_t count = vm_number(vm, list + layout->list_length, 4);
    if (!count)
        return;
    cache->heaps.count = 0;
    for (uint64_t i = 0; i < MIN(count, HEAPS_MAX); i++) {
        uint64_t heap = vm_word(vm, vm_word(vm, list + layout->list_items) + 8 * i);
        vector_push(
            &cache->heaps,
            (struct code_heap){vm_word(vm, heap + layout->heap_memory + layout->space_low),
                               vm_word(vm, heap + layout->heap_memory + layout->space_limit),
                               vm_word(vm, heap + layout->heap_segment_map + layout->space_low),
                               vm_number(vm, heap + layout->heap_segment_shift, 4) % 32});
    }
    cache->call_stub_return = vm_word(vm, layout->call_stub_return_at);
    cache->interpreter_start = vm_word(vm, queue + layout->queue_buffer);
    cache->interpreter_end =
        cache->interpreter_start + vm_number(vm, queue + layout->queue_size, 4);
}

void code_cache_begin(struct code_cache *cache, uint64_t taken_ns, uint64_t now_ns)
{
    cache->taken_ns = taken_ns;
    cache->now_ns = now_ns;
    /* The interpreter gives back the room that it did not need, before the first class runs. */
    if (!cache->methods->by_address.count)
        find_heaps(cache);
}

static const struct code_heap *heap_of(const struct code_cache *cache, uint64_t pc)
{
    vector_each (heap, &cache->heaps)
        if (pc >= heap->start && pc < heap->end)
            return heap;
    return NULL;
}

bool code_cache_contains(const struct code_cache *cache, uint64_t pc)
{
    return heap_of(cache, pc) != NULL;
}

bool code_cache_is_interpreter(const struct code_cache *cache, uint64_t pc)
{
    return pc >= cache->interpreter_start && pc < cache->interpreter_end;
}

/* A heap is cut into segments, and a map has a byte for each: how far to hop back toward the start
 * of its block. The blob follows the block's header. Returns 0 if there is none. */
static uint64_t find_blob_start(const struct code_cache *cache, uint64_t pc)
{
    const struct code_heap *heap = heap_of(cache, pc);
    if (!heap)
        return 0;
    uint64_t segment = (pc - heap->start) >> heap->segment_shift;
    for (int hops = 0; hops < HOPS_MAX; hops++) {
        uint8_t hop;
        if (!runtime_read(vm_of(cache)->runtime, heap->segment_map + segment, &hop, 1) ||
            hop == FREE_SEGMENT || hop > segment)
            return 0;
        if (!hop)
            return heap->start + (segment << heap->segment_shift) + vm_of(cache)->layout.block_size;
        segment -= hop;
    }
    return 0;
}

/* A block's header and its blob's. */
struct header {
    const struct jvm_layout *layout;
    uint64_t start;
    struct vm_object object;
};

static bool read_header(const struct vm *vm, uint64_t start, struct header *header)
{
    const struct jvm_layout *layout = header->layout = &vm->layout;
    header->start = start;
    return vm_object_read(vm, start - layout->block_size, layout->block_size + layout->nmethod_size,
                          &header->object);
}

static uint64_t member(const struct header *header, uint64_t offset, size_t size)
{
    return vm_member(&header->object, header->layout->block_size + offset, size);
}

/* JDK 25 has an offset from the blob where earlier versions have an address. */
static uint64_t address_member(const struct header *header, uint64_t offset)
{
    return header->layout->version < 25 ? member(header, offset, 8)
                                        : header->start + member(header, offset, 4);
}

/* Each compilation has a number of its own. A freed block keeps its bytes, but not its mark. */
static bool identify(const struct header *header, enum blob_kind kind, uint64_t identity[2])
{
    const struct jvm_layout *layout = header->layout;
    bool is_nmethod = kind == BLOB_COMPILED || kind == BLOB_NATIVE_WRAPPER;
    identity[0] = member(header, layout->blob_name, 8);
    identity[1] = member(header, layout->blob_size, 4) << 32 |
                  (is_nmethod ? member(header, layout->nmethod_compile_id, 4) : 0);
    return vm_member(&header->object, layout->block_used, 1);
}

static bool read_nmethod(struct code_cache *cache, const struct header *header, struct blob *blob)
{
    const struct jvm_layout *layout = header->layout;
    const struct method *method =
        methods_find(cache->methods, member(header, layout->nmethod_method, 8));
    if (!method)
        return false;
    bool is_split = layout->version >= 25;
    blob->place = methods_place(cache->methods, method, 0);
    blob->verified_entry = is_split ? blob->code + member(header, layout->nmethod_verified_entry, 2)
                                    : member(header, layout->nmethod_verified_entry, 8);
    if (blob->kind == BLOB_NATIVE_WRAPPER)
        return true;
    blob->stubs = blob->start + member(header, layout->nmethod_stubs, 4);
    blob->deopt_handlers[0] = address_member(header, layout->nmethod_deopt);
    blob->deopt_handlers[1] = address_member(header, layout->nmethod_deopt_handle);
    blob->original_pc_offset = (int32_t)member(header, layout->nmethod_original_pc, 4);
    uint64_t data = is_split ? member(header, layout->nmethod_immutable, 8) : blob->start;
    size_t offset_size = is_split ? 2 : 4;
    blob->null_checks = data + member(header, layout->nmethod_null_checks, offset_size);
    blob->null_checks_end = data + member(header, layout->nmethod_null_checks_end, offset_size);
    const struct scope_tables tables = {
        .method = method->address,
        .entry_index = (int32_t)member(header, layout->nmethod_entry_bci, 4),
        .entries = data + member(header, layout->nmethod_pcs, 4),
        .entries_end = data + member(header, layout->nmethod_pcs_end, 4),
        .scopes = is_split ? data + member(header, layout->nmethod_scopes, 4)
                           : member(header, layout->nmethod_scopes, 8),
        .metadata = (is_split ? member(header, layout->blob_mutable, 8) : blob->start) +
                    member(header, layout->nmethod_metadata, 4)};
    return scopes_read(&blob->scopes, vm_of(cache), &tables);
}

static enum blob_kind kind_of(const char *name)
{
    return strcmp(name, "nmethod") == 0          ? BLOB_COMPILED
           : strcmp(name, "native nmethod") == 0 ? BLOB_NATIVE_WRAPPER
           : strstr(name, "I2C/C2I")             ? BLOB_ADAPTERS
                                                 : BLOB_STUB;
}

static void free_blob(void *value)
{
    struct blob *blob = value;
    scopes_free(&blob->scopes);
    vector_free(&blob->map.points);
    idmap_free(&blob->sites, free);
    free(blob);
}

static struct blob *read_blob(struct code_cache *cache, uint64_t start)
{
    const struct vm *vm = vm_of(cache);
    const struct jvm_layout *layout = &vm->layout;
    struct header header;
    if (cache->methods->bytes > JAVA_READ_BYTES_MAX || !read_header(vm, start, &header))
        return NULL;
    struct vm_name name = vm_string(vm, member(&header, layout->blob_name, 8));
    uint64_t frame_bytes = 8 * member(&header, layout->blob_frame_words, 4);
    struct blob *blob = xmalloc(sizeof *blob);
    *blob = (struct blob){.kind = kind_of(name.text),
                          .start = start,
                          .end = start + member(&header, layout->blob_size, 4),
                          .code = address_member(&header, layout->blob_code),
                          .frame_bytes = frame_bytes <= FRAME_BYTES_MAX ? frame_bytes : 0,
                          .stubs = UINT64_MAX,
                          .seen_ns = cache->now_ns};
    bool is_nmethod = blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE_WRAPPER;
    if (!identify(&header, blob->kind, blob->identity) || !*name.text ||
        (is_nmethod && !read_nmethod(cache, &header, blob))) {
        free_blob(blob);
        return NULL;
    }
    if (!is_nmethod) {
        char label[80];
        snprintf(label, sizeof label, "[%.64s]", name.text);
        blob->place = methods_label(cache->methods, label, PLACE_PLUMBING);
    }
    cache->methods->bytes += sizeof *blob + scopes_bytes(&blob->scopes);
    idmap_put(&cache->blobs, start, blob);
    return blob;
}

/* The blob known to be at `start`, unless it has been freed since. Then `*last_seen_ns` is set. */
static struct blob *known_blob(struct code_cache *cache, uint64_t start, uint64_t *last_seen_ns)
{
    struct blob *blob = idmap_get(&cache->blobs, start);
    struct header header;
    uint64_t identity[2];
    if (!blob || blob->seen_ns >= cache->taken_ns)
        return blob;
    /* Once the process has ended, nothing can be read, and nothing changes any more. */
    if (!read_header(vm_of(cache), start, &header) ||
        (identify(&header, blob->kind, identity) &&
         memcmp(identity, blob->identity, sizeof identity) == 0)) {
        blob->seen_ns = cache->now_ns;
        return blob;
    }
    *last_seen_ns = MAX(*last_seen_ns, blob->seen_ns);
    free_blob(idmap_remove(&cache->blobs, start));
    return NULL;
}

static bool blob_contains(const struct blob *blob, uint64_t pc)
{
    return blob && pc >= blob->code && pc < blob->end;
}

struct blob *code_cache_blob(struct code_cache *cache, uint64_t pc)
{
    uint64_t last_seen_ns = 0, granule = pc >> GRANULE_SHIFT;
    const uint64_t *remembered = idmap_get(&cache->blob_by_granule, granule);
    struct blob *blob = remembered ? known_blob(cache, *remembered, &last_seen_ns) : NULL;
    if (blob_contains(blob, pc))
        return blob;
    uint64_t start = find_blob_start(cache, pc);
    blob = start ? known_blob(cache, start, &last_seen_ns) ?: read_blob(cache, start) : NULL;
    if (!blob_contains(blob, pc))
        return NULL;
    if (last_seen_ns && last_seen_ns + NS_PER_S > cache->taken_ns)
        blob->in_doubt_ns = cache->now_ns;
    cache->methods->bytes += remembered ? 0 : 64;
    *(uint64_t *)idmap_ensure(&cache->blob_by_granule, granule, sizeof start) = start;
    return blob;
}

/* When a virtual thread resumes, only its newest frames are copied back from the heap. */
static place_id label_stub(struct code_cache *cache, const char *name)
{
    bool is_gap =
        strcmp(name, "cont_returnBarrier") == 0 || strcmp(name, "Cont thaw return barrier") == 0;
    return methods_label(cache->methods, is_gap ? "[callers on the heap]" : name, PLACE_STUB);
}

/* The stubs that stand in for methods share a few blobs. A list, which the tables do not describe,
 * names them. Each of its items is: the next, a group, a name, a start and an end. */
static place_id name_stub(struct code_cache *cache, const struct blob *blob, uint64_t pc)
{
    const struct vm *vm = vm_of(cache);
    const char *blob_name = methods_place_at(cache->methods, blob->place)->function;
    if (!has_prefix(blob_name, "[StubRoutines"))
        return blob->place;
    /* StubCodeDesc::_list is only in the full symbol table, which is large, or stripped. */
    if (!cache->sought_stub_list && vm->runtime->binary->file)
        cache->stub_list_at = runtime_symbol(vm->runtime, "_ZN12StubCodeDesc5_listE");
    cache->sought_stub_list = true;
    uint64_t item[5] = {vm_word(vm, cache->stub_list_at)};
    for (int i = 0;
         i < STUBS_MAX && item[0] && runtime_read(vm->runtime, item[0], item, sizeof item); i++)
        if (pc >= item[3] && pc < item[4] && item[3] >= blob->code && item[4] <= blob->end)
            return label_stub(cache, vm_string(vm, item[2]).text);
    return methods_label(cache->methods, "[intrinsic]", PLACE_STUB);
}

/* By the name of the blob that is called. A call of a method goes to a stub until it is linked, and
 * for good if it is virtual. */
static enum entry_kind kind_of_call(struct code_cache *cache, uint64_t target)
{
    const enum entry_kind *known = idmap_get(&cache->call_kinds, target);
    if (known)
        return *known;
    const struct vm *vm = vm_of(cache);
    uint64_t start = find_blob_start(cache, target);
    struct vm_name name = vm_string(vm, start ? vm_word(vm, start + vm->layout.blob_name) : 0);
    enum entry_kind kind = ENTRY_OTHER;
    if (strstr(name.text, "UncommonTrap") || strstr(name.text, "throw_"))
        kind = ENTRY_TRAP;
    else if (kind_of(name.text) != BLOB_STUB || strstr(name.text, "resolve_") ||
             strstr(name.text, "vtable") || strstr(name.text, "InlineCache"))
        kind = ENTRY_CALL;
    cache->methods->bytes += 64;
    return *(enum entry_kind *)idmap_ensure(&cache->call_kinds, target, sizeof kind) = kind;
}

/* The table has its length, and then pairs of offsets: an instruction that may fault, and where the
 * code goes on if it does. */
static void read_null_checks(const struct vm *vm, const struct blob *blob,
                             struct machine_code *code)
{
    uint64_t count =
        blob->null_checks < blob->null_checks_end ? vm_number(vm, blob->null_checks, 4) : 0;
    if (!count || count > NULL_CHECKS_MAX)
        return;
    vector_reserve(&code->branches, count);
    if (runtime_read(vm->runtime, blob->null_checks + 4, code->branches.items,
                     count * sizeof *code->branches.items))
        code->branches.count = count;
}

/* A call is described by the address that it returns to. */
static void read_map(struct code_cache *cache, struct blob *blob)
{
    uint32_t size = (uint32_t)MIN(MIN(blob->stubs, blob->end) - blob->code, CODE_BYTES_MAX);
    static const enum landmark_kind KINDS[] = {[ENTRY_OTHER] = LANDMARK_SLOW_PATH,
                                               [ENTRY_CALL] = LANDMARK_PLAIN,
                                               [ENTRY_TRAP] = LANDMARK_TRAP};
    uint8_t *bytes = xmalloc(size + 1);
    struct machine_code code = {.bytes = bytes, .size = size};
    if (runtime_read(vm_of(cache)->runtime, blob->code, bytes, size)) {
        vector_each (entry, &blob->scopes.entries) {
            uint32_t offset = entry->code_offset,
                     id = (uint32_t)(entry - blob->scopes.entries.items);
            if (offset >= CALL_BYTES && offset <= size &&
                bytes[offset - CALL_BYTES] == CALL_OPCODE) {
                int32_t distance;
                memcpy(&distance, bytes + offset - sizeof distance, sizeof distance);
                entry->kind = kind_of_call(cache, blob->code + offset-- + (uint64_t)distance);
            }
            vector_push(&code.landmarks, (struct landmark){offset, id, KINDS[entry->kind]});
        }
        read_null_checks(vm_of(cache), blob, &code);
        code_map_read(&blob->map, &code);
        cache->methods->bytes += blob->map.points.capacity * sizeof(struct waypoint);
    }
    free(bytes);
}

static bool describes_everything(struct code_cache *cache)
{

    if (!cache->has_flags)
        vm_flags(vm_of(cache), (const char *[]){"DebugNonSafepoints"}, &cache->describes_everything,
                 1);
    cache->has_flags = true;
    return cache->describes_everything;
}

/* Returns how many places there are, or 0 if one cannot be read. */
static uint32_t find_places(struct code_cache *cache, struct blob *blob, uint32_t offset,
                            place_id places[PLACES_MAX])
{
    const struct scope_entry *entry = scopes_entry_from(&blob->scopes, offset);
    if (entry && (entry->code_offset == offset || describes_everything(cache)))
        return scopes_places(&blob->scopes, cache->methods, entry->position, places);
    if (!blob->map.points.count && cache->methods->bytes <= JAVA_READ_BYTES_MAX)
        read_map(cache, blob);
    struct surroundings around = code_map_around(&blob->map, offset);
    return inlining_places(&blob->scopes, cache->methods, &around, places);
}

static struct code_site *learn_site(struct code_cache *cache, struct blob *blob, uint64_t pc,
                                    bool interrupted)
{
    const struct runtime *runtime = vm_of(cache)->runtime;
    struct instructions code;
    bool has_code = instructions_read(&code, runtime, pc);
    uint32_t offset = (uint32_t)(pc - blob->code);
    const struct scope_entry *entry = scopes_entry_from(&blob->scopes, offset);
    struct code_site head = {.has_scope = entry && entry->code_offset == offset, .count = 1};
    head.is_call = head.has_scope || !has_code || instructions_follow_call(&code);
    if (interrupted)
        head.state = pc <= blob->verified_entry || pc >= blob->stubs
                         ? FRAME_NONE
                         : instructions_frame_state(&code);
    place_id places[PLACES_MAX] = {blob->place};
    if (blob->kind == BLOB_STUB)
        places[0] = name_stub(cache, blob, pc);
    if (blob->kind == BLOB_COMPILED && head.state == FRAME_WHOLE && (interrupted || head.is_call))
        head.count = find_places(cache, blob, offset, places);
    size_t size = sizeof head + head.count * sizeof *places;
    struct code_site *site = idmap_ensure(&blob->sites, 2 * pc + interrupted, size);
    *site = head;
    memcpy(site->places, places, head.count * sizeof *places);
    cache->methods->bytes += size + 64;
    return site;
}

const struct code_site *code_cache_site(struct code_cache *cache, struct blob *blob, uint64_t pc,
                                        bool interrupted)
{
    return idmap_get(&blob->sites, 2 * pc + interrupted)
               ?: learn_site(cache, blob, pc, interrupted);
}

void code_cache_free(struct code_cache *cache)
{
    vector_free(&cache->heaps);
    idmap_free(&cache->blobs, free_blob);
    idmap_free(&cache->blob_by_granule, free);
    idmap_free(&cache->call_kinds, free);
    *cache = (struct code_cache){.methods = cache->methods};
}
