/* Java's methods: from a Method in the JVM's memory to a name, a file and a line.
 *
 * A method is freed when a collection unloads its class, and another may take its place. So what
 * was read of it is good only until the next collection. All zeroes, with `vm` set, is empty.
 */
#pragma once

#include "base/idmap.h"
#include "base/intern.h"
#include "stacks/runtimes/hotspot/bytecode.h"

/* What a stack shows for one frame. Each is kept once, and known by a number. */
typedef uint32_t place_id;

enum place_role {
    PLACE_OWN,      /* a method of the user's */
    PLACE_LIBRARY,  /* one of the JDK or of a framework */
    PLACE_STUB,     /* machine code that does a method's work, such as copying an array */
    PLACE_PLUMBING, /* what Java's own stack traces leave out, such as the class of a lambda */
};

struct java_place {
    const char *function, *file;
    uint32_t line; /* or 0 */
    uint32_t role; /* enum place_role */
};

struct line_entry {
    uint32_t bytecode_index, line;
};

struct method {
    uint64_t address;
    struct java_place place;          /* without a line */
    uint64_t bytecode, bytecode_size; /* a native method has none */
    uint64_t pool;
    VECTOR(struct line_entry) lines;
    struct bytecode decoded; /* once it was asked for */
    uint32_t collections;    /* how many there had been when it was read */
};

struct methods {
    const struct vm *vm;
    struct idmap by_address, class_by_pool;
    struct intern strings, places;
    uint32_t collections;
    size_t bytes; /* roughly, of all that is kept here and in the code cache */
};

enum {
    NO_BYTECODE_INDEX = -1,
    /* Past the first, the owner should free it all. Past the second, nothing more is read. */
    JAVA_KEPT_BYTES_MAX = 24 << 20,
    JAVA_READ_BYTES_MAX = 32 << 20
};

/* Looks whether there has been a collection. Call it before a stack that is newer than the last
 * call. */
void methods_refresh(struct methods *methods);
/* NULL if there is no method at that address. It lasts until the next refresh. */
const struct method *methods_find(struct methods *methods, uint64_t address);
/* Its instructions: none if it has no bytecode, or that cannot be read. */
struct bytecode *methods_bytecode(struct methods *methods, const struct method *method);
place_id methods_place(struct methods *methods, const struct method *method,
                       int64_t bytecode_index);
/* A label for a sample in that method, such as inlined.h makes. */
place_id methods_label_in(struct methods *methods, const struct method *method, const char *label);
/* A place that is no method. */
place_id methods_label(struct methods *methods, const char *name, enum place_role role);
const struct java_place *methods_place_at(const struct methods *methods, place_id place);
void methods_free(struct methods *methods);
