/* Reads from the file where a function's computed jumps go: those of a `switch`, and of `goto *`.
 *
 * values.h finds a table's address, and how an entry becomes a target. The file does not say where
 * a table ends:
 *
 *   Entries                  The table ends
 *   Offsets, on arm64        Where the code's check of the index says. They may be single bytes, of
 *                            which any would pass for an entry.
 *   Addresses; and offsets   Where the next thing begins whose address the code takes, or at the
 *   on x86-64                first entry that leads to no code. There may be no check: Rust needs
 *                            none for an enum, and an interpreter trusts its bytecode.
 */
#pragma once

#include "annotate/listing/file.h"

/* Lists the tables, and sets `table` or `has_unknown_targets` in the jumps. */
void jump_tables_read(struct listing *listing, struct listing_file *file);
