#include "stacks/runtimes/v8/functions.h"

#include <string.h>

#include "base/io/file.h"

enum {
    SCRIPT_SOURCE = 8,
    SCRIPT_NAME = 16,
    SCRIPT_LINE_OFFSET = 24,
    SCRIPT_ID = 64,
    SOURCE_UNITS_MAX = 64 << 20
};

/* A ScopeInfo is a row of words. Its flags say which of the optional ones are there. */
enum {
    SCOPE_FLAGS = 8,
    SCOPE_LOCAL_COUNT = 24,
    SCOPE_REST = 32,
    SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
    SCOPE_HAS_NAME = 3 << 12,
    SCOPE_HAS_INFERRED_NAME = 1 << 14,
    SCOPE_LISTED_NAMES_END = 75, /* so many names of locals are kept in a hash table */
};

/* FunctionKind, in the lowest bits of a SharedFunctionInfo's flags. */
enum {
    KIND_MASK = 31,
    KIND_FIRST_MODULE = 1,
    KIND_FIRST_CONSTRUCTOR = 3,
    KIND_FIRST_ACCESSOR = 7,
    KIND_ACCESSORS_END = 11,
};

struct source {
    struct v8_heap *heap;
    uint64_t string;
};

static bool read_source(uint32_t from, uint32_t count, uint16_t *units, void *context)
{
    const struct source *source = context;
    return v8_string_read(source->heap, source->string, from, count, units);
}

/* An ES module goes by its URL. */
static char *path_of(const char *name)
{
    if (!has_prefix(name, "file://"))
        return xstrdup(name);
    struct text bytes = {0}, path = {0};
    for (const char *at = name + strlen("file://"); *at; at++) {
        bool escaped = *at == '%' && strspn(at + 1, "0123456789ABCDEFabcdef") >= 2;
        text_add_char(&bytes, escaped ? (char)strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at);
        at += escaped ? 2 : 0;
    }
    text_add_printable(&path, text_string(&bytes), bytes.length);
    char *result = xstrdup(text_string(&path));
    text_free(&bytes);
    text_free(&path);
    return result;
}

static struct v8_script *new_script(struct v8_functions *functions, const struct v8_object *object,
                                    const char *name)
{
    struct v8_script *script = xcalloc(1, sizeof *script);
    script->file = path_of(name);
    script->line_offset = v8_smi(v8_field(object, SCRIPT_LINE_OFFSET));
    script->is_library = has_prefix(name, "node:") || strstr(name, "/node_modules/");
    functions->bytes += sizeof *script + 2 * strlen(name);
    return script;
}

/* A script whose outline does not fit stays without one, and is not scanned again. */
static void add_outline(struct v8_functions *functions, struct outline *outline, uint64_t source,
                        uint32_t length)
{
    if (!length || length > SOURCE_UNITS_MAX)
        return;
    outline_read(outline, length, read_source, &(struct source){functions->heap, source});
    size_t bytes = outline_bytes(outline);
    if (functions->outline_bytes + bytes > V8_OUTLINE_BYTES_MAX) {
        outline_free(outline);
        return;
    }
    functions->outline_bytes += bytes;
    functions->bytes += bytes;
}

static void free_script(struct v8_script *script)
{
    if (!script)
        return;
    free(script->file);
    outline_free(&script->outline);
    free(script);
}

/* The collector may move a source at any moment. What was read of it then must not be kept. */
static bool source_is_in_place(struct v8_heap *heap, const struct v8_object *script)
{
    uint64_t source = v8_field(script, SCRIPT_SOURCE);
    bool is_there = v8_object_at(heap, source).type != V8_NO_TYPE;
    struct v8_object now = v8_object_at(heap, script->pointer);
    return is_there && now.type == script->type && v8_field(&now, SCRIPT_SOURCE) == source;
}

/* A script is known by what it is and not by where, so that its source is read only once. */
static const struct v8_script *script_of(struct v8_functions *functions, uint64_t pointer)
{
    struct v8_heap *heap = functions->heap;
    struct v8_object object = v8_object_at(heap, pointer);
    if (object.type == heap->layout.type.debug_info) /* up to Node 20, it stands in between */
        object = v8_object_at(heap, v8_field(&object, 24));
    if (object.type != heap->layout.type.script)
        return NULL;
    struct v8_object source = v8_object_at(heap, v8_field(&object, SCRIPT_SOURCE));
    uint32_t length = v8_string_length(&source);
    struct text key = {0};
    text_printf(&key, "%d %u ", v8_smi(v8_field(&object, SCRIPT_ID)), length);
    size_t name_at = key.length;
    if (!v8_add_name(&key, heap, v8_field(&object, SCRIPT_NAME)) || source.type == V8_NO_TYPE) {
        text_free(&key);
        return NULL;
    }
    uint32_t id = intern_add_string(&functions->script_keys, key.bytes);
    struct v8_script **script = vector_at(&functions->scripts, id);
    if (!*script) {
        *script = new_script(functions, &object, key.bytes + name_at);
        add_outline(functions, &(*script)->outline, source.pointer, length);
        if (!source_is_in_place(heap, &object)) {
            free_script(*script);
            *script = NULL;
        }
    }
    text_free(&key);
    return *script;
}

/* Adds the function's own name, or else the one that V8 inferred from an assignment. `start` is
 * where its source starts, or -1. False if the collector has just moved a name. */
static bool read_scope(struct v8_heap *heap, const struct v8_object *scope, struct text *name,
                       int32_t *start)
{
    bool fixed = heap->layout.at.scope_has_fixed_positions;
    uint32_t flags = v8_field32(scope, fixed ? SCOPE_FLAGS : SCOPE_FLAGS + 4);
    uint64_t locals = (uint32_t)v8_smi(v8_field(scope, SCOPE_LOCAL_COUNT));
    uint64_t skipped = (fixed ? 2 : 0) + (locals < SCOPE_LISTED_NAMES_END ? locals : 1) + locals +
                       !!(flags & SCOPE_HAS_CLASS_VARIABLE);
    uint64_t words[4] = {0}, *next = words;
    heap->runtime->read(heap->runtime, v8_address(scope->pointer) + SCOPE_REST + 8 * skipped, words,
                        sizeof words);
    if (flags & SCOPE_HAS_NAME) {
        if (!v8_add_name(name, heap, *next))
            return false;
        next += 2;
    }
    if (flags & SCOPE_HAS_INFERRED_NAME) {
        if (!name->length && !v8_add_name(name, heap, *next))
            return false;
        next++;
    }
    uint64_t position = fixed ? v8_field(scope, SCOPE_REST) : *next;
    *start = v8_is_pointer(position) || v8_smi(position) < 0 ? -1 : v8_smi(position);
    return true;
}

static char *full_name(const struct v8_function *function, const char *name, unsigned kind)
{
    const struct v8_script *script = function->script;
    const char *file = *script->file ? path_basename(script->file) : "eval";
    bool is_module = kind >= KIND_FIRST_MODULE && kind < KIND_FIRST_CONSTRUCTOR;
    if (is_module || (!*name && function->start == 0))
        return xasprintf("(top level of %s)", file);
    const char *assigned = outline_assigned_name(&script->outline, (uint32_t)function->start);
    if (assigned && !strchr(name, '.'))
        return xstrdup(assigned);
    if (!*name)
        return xasprintf("(anonymous at %s:%u)", file,
                         v8_function_call(function, function->start).line);
    if (kind >= KIND_FIRST_CONSTRUCTOR && kind < KIND_FIRST_ACCESSOR)
        return xasprintf("%s.constructor", name);
    if (kind >= KIND_FIRST_ACCESSOR && kind < KIND_ACCESSORS_END &&
        (has_prefix(name, "get ") || has_prefix(name, "set ")))
        name += strlen("get ");
    const char *owner = function->start < 0 || strchr(name, '.')
                            ? NULL
                            : outline_owner(&script->outline, (uint32_t)function->start);
    return owner ? xasprintf("%s.%s", owner, name) : xstrdup(name);
}

static struct v8_function *read_function(struct v8_functions *functions,
                                         const struct v8_object *shared)
{
    struct v8_heap *heap = functions->heap;
    const struct v8_offsets *at = &heap->layout.at;
    struct v8_object scope = v8_object_at(heap, v8_field(shared, at->shared_name));
    const struct v8_script *script = script_of(functions, v8_field(shared, at->shared_script));
    if (!script || (scope.type != heap->layout.type.scope && !v8_string_length(&scope)))
        return NULL;
    struct text name = {0};
    int32_t start = -1;
    /* There is only a name if its bytecode has been thrown away. */
    if (scope.type == heap->layout.type.scope ? !read_scope(heap, &scope, &name, &start)
                                              : !v8_add_name(&name, heap, scope.pointer))
        return NULL;
    struct v8_function *function = xmalloc(sizeof *function);
    *function =
        (struct v8_function){.script = script, .start = start, .name_or_scope = scope.pointer};
    function->name =
        full_name(function, text_string(&name), v8_field32(shared, at->shared_flags) & KIND_MASK);
    text_free(&name);
    vector_push(&functions->all, function);
    functions->bytes += 2 * sizeof *function + strlen(function->name);
    return function;
}

void v8_functions_note_page(struct v8_functions *functions, uint64_t pointer)
{
    uint64_t page = pointer - pointer % V8_HEAP_PAGE_BYTES;
    size_t at = 0;
    while (at + 1 < V8_PAGES_KEPT && functions->pages[at] != page)
        at++;
    memmove(functions->pages + 1, functions->pages, at * sizeof page);
    functions->pages[0] = page;
}

const struct v8_function *v8_function_of(struct v8_functions *functions, uint64_t shared)
{
    struct v8_heap *heap = functions->heap;
    struct v8_object object = v8_object_at(heap, shared);
    if (object.type != heap->layout.type.shared)
        return NULL;
    struct v8_function *function = idmap_get(&functions->by_pointer, object.pointer);
    if (function && function->name_or_scope == v8_field(&object, heap->layout.at.shared_name))
        return function;
    v8_functions_note_page(functions, shared);
    function = read_function(functions, &object);
    if (function)
        idmap_put(&functions->by_pointer, object.pointer, function);
    return function;
}

struct runtime_call v8_function_call(const struct v8_function *function, int32_t position)
{
    const struct v8_script *script = function->script;
    int64_t line = position < 0 ? 0 : outline_line(&script->outline, (uint32_t)position);
    line += line ? script->line_offset : 0;
    return (struct runtime_call){.function = function->name,
                                 .file = script->file,
                                 .line = line > 0 ? (uint32_t)line : 0,
                                 .is_library = script->is_library};
}

void v8_functions_free(struct v8_functions *functions)
{
    vector_each (function, &functions->all) {
        free((*function)->name);
        free(*function);
    }
    vector_each (script, &functions->scripts)
        free_script(*script);
    vector_free(&functions->all);
    vector_free(&functions->scripts);
    intern_free(&functions->script_keys);
    idmap_free(&functions->by_pointer, NULL);
    functions->bytes = functions->outline_bytes = 0;
}
