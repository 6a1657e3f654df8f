/* Frames that are known by name alone, as those of folded stacks and of interpreted code are, and
 * the names that stand in where a function has none.
 *
 * Such a frame's module mostly has no path. Its offset is a hash of its lines, so the same
 * name is the same frame in every stack table and recording. */
#pragma once

#include "profile/stack_table.h"

/* The table's module of this kind that has no path. It is added if there is none. */
uint32_t named_frames_module(struct stack_table *table, enum module_kind kind);
/* The module of a language's functions: "[Python code]" for the user's own, and "[Python library]"
 * for those of the standard library and of frameworks. */
uint32_t named_frames_language_module(struct stack_table *table, const char *language,
                                      bool is_library);
/* Whether a module's path is one of those two, and whether it is the second. */
bool path_is_language(const char *path);
bool path_is_language_library(const char *path);
/* Where a function is said to be: in its module's file, or for a language's in its source file. */
string_id function_origin(const struct stack_table *table, const struct module *module,
                          const struct source_line *line);
/* `lines` are outermost first, and at least one. */
frame_id named_frames_add(struct stack_table *table, uint32_t module,
                          const struct source_line *lines, size_t count);
bool frame_is_only_named(const struct stack_table *table, frame_id frame);
/* Gives the frame at `offset` these lines. False if it has others already. */
bool named_frames_put(struct stack_table *table, uint32_t module, uint64_t offset,
                      const struct source_line *lines, size_t count, frame_id *frame);

/* "libc.so.6+0x1234", or "0x1234" if the path is empty. The caller frees it. */
char *name_of_place(const char *path, uint64_t offset);
/* Names a frame after its module and offset. */
void frame_name_by_place(struct stack_table *table, frame_id frame);
/* Whether name_of_place made it. */
bool name_is_place(const char *name);
/* Whether a name such as "[truncated]" says something, and names no function. */
bool name_is_label(const char *name);
/* Whether it is neither a place nor a label. */
bool name_is_function(const char *name);
