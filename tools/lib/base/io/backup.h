/* Moves a file out of the way without deleting anything.
 *
 * The backups of NAME are NAME.old, NAME.2.old, NAME.3.old and so on. All names are relative to
 * `directory`. A failure gives -1 or NULL, and sets errno.
 */
#pragma once

/* The name of a backup; the first has the number 1. The caller frees it. */
char *backup_name(const char *name, unsigned number);
/* Renames `name` to the first of its backups that does not exist, and returns that name. The
 * caller frees it. */
char *backup_make(int directory, const char *name);
/* A rename that fails with EEXIST where it would replace a file. SQLite's journal moves along,
 * since a database that was being written cannot be read without it. */
int backup_rename(int directory, const char *from, const char *to);
