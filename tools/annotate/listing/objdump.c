#include "annotate/listing/objdump.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "annotate/disasm/effects.h"
#include "base/clock.h"
#include "base/io/file.h"
#include "base/process/child.h"

enum {
    /* Each instruction gets so many bytes, padded with nops: a wrong size cannot reach the next. */
    SLOT_BYTES = 32,
    NOP = 0x90,
    LIMIT_S = 10,
};

struct unknown {
    VECTOR(struct instruction *) list;
};

/* Reads "  20:\tc5 fb 93 c0 \tkmovd  %k0,%eax". */
static void take_line(const struct unknown *unknown, char *line)
{
    char *bytes;
    uint64_t at = strtoull(line, &bytes, 16);
    char *text = has_prefix(bytes, ":\t") ? strchr(bytes + 2, '\t') : NULL;
    if (!text || at % SLOT_BYTES || at / SLOT_BYTES >= unknown->list.count || strstr(text, "bad"))
        return;
    size_t digits = 0;
    for (bytes += 2; bytes < text; bytes++)
        digits += *bytes != ' ';
    struct instruction *instruction = unknown->list.items[at / SLOT_BYTES];
    if (digits / 2 != instruction->size)
        return;
    struct text tidy = {0};
    for (const char *next = text + 1; *next && *next != '#'; next++)
        if (*next != ' ' || !strchr(" #", next[1]))
            text_add_printable(&tidy, next, 1);
    free(instruction->assembly);
    free(instruction->text);
    instruction->assembly = xstrdup(text_string(&tidy));
    instruction->text = xstrdup(text_string(&tidy));
    instruction->undecoded = false;
    x86_text_effects(instruction);
    text_free(&tidy);
}

static bool write_slots(int fd, const struct unknown *unknown)
{
    vector_each (instruction, &unknown->list) {
        uint8_t slot[SLOT_BYTES];
        memset(slot, NOP, sizeof slot);
        memcpy(slot, (*instruction)->bytes, (*instruction)->size);
        if (write(fd, slot, sizeof slot) != sizeof slot)
            return false;
    }
    return true;
}

static void run_objdump(const struct unknown *unknown, int fd)
{
    char *path = xasprintf("/proc/%d/fd/%d", getpid(), fd);
    const char *argv[] = {"objdump", "-Dw", "-b", "binary", "-m", "i386:x86-64", path, NULL};
    struct child child;
    struct error ignored;
    if (child_run(&child, &(struct child_spec){argv, .limit_ns = LIMIT_S * NS_PER_S}, &ignored) ==
            0 &&
        child_succeeded(&child))
        for (char *rest = child.output.bytes, *line; (line = strsep(&rest, "\n"));)
            take_line(unknown, line);
    child_free(&child);
    free(path);
}

void listing_ask_objdump(struct listing *listing)
{
    struct unknown unknown = {0};
    vector_each (instruction, &listing->instructions)
        if (listing->architecture == ARCHITECTURE_X86_64 && instruction->undecoded &&
            instruction->size > 1)
            vector_push(&unknown.list, instruction);
    int fd = unknown.list.count ? memfd_create("instructions", MFD_CLOEXEC) : -1;
    if (fd >= 0 && write_slots(fd, &unknown))
        run_objdump(&unknown, fd);
    if (fd >= 0)
        close(fd);
    vector_free(&unknown.list);
}
