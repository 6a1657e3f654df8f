/* EMBED(name, "tools/NAME/assets/page.css") defines `const char name[]` with that file's bytes and
 * a NUL after them. So pages and scripts live in files of their own, and still ship in the program.
 */
#pragma once

#define EMBED(name, path)                        \
    __asm__(".pushsection .rodata\n" #name ":\n" \
            ".incbin \"" path "\"\n"             \
            ".byte 0\n"                          \
            ".popsection");                      \
    extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT: declares a name */
