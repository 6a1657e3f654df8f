#include "annotate/disasm/memory_operand.h"

#include <string.h>

#include "base/io/file.h"

/* x86 has `-8(%rbp,%rax,4)`, with the displacement in front. arm64 has `[x0, #8]`. */
struct memory_operand memory_operand_of(const struct instruction *instruction)
{
    const char *open = strpbrk(instruction->assembly, "(["), *start = open;
    if (!open)
        return (struct memory_operand){0};
    while (*open == '(' && start > instruction->assembly && !strchr(" ,\t*", start[-1]))
        start--;
    struct memory_operand operand = {.spelling = start, .length = strcspn(start, ")]")};
    if (has_prefix(open, "(%rip)"))
        operand.address = instruction->address + instruction->size + strtoll(start, NULL, 0);
    return operand;
}
