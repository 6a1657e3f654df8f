/* What a command is called in a file that is made to be shared.
 *
 * Arguments hold passwords and tokens, so a title has none: it is the program's name, and for an
 * interpreter also its script's, as in "python3 app.py". An option that is not known here may take
 * the next word as its value, so the search for the script ends at it.
 */
#pragma once

/* `words` ends in NULL, and has at least one. The caller frees the result, which is printable. */
char *title_of_command(const char *const *words);
