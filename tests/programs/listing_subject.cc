// Shapes of code that a listing must get right. It is read, and never run. With -DTWIN it is a
// second file of the same program. It also compiles as C, without the part in namespaces.
#include <stdlib.h>

#define APART __attribute__((noinline))
#ifdef __cplusplus
extern "C" {
#endif

extern volatile int sink;
__attribute__((cold, noinline)) void complain(int value);

static APART int twin(int count)
{
    for (int i = 0; i < count; i++) {
        if (sink == 12345) {
            complain(i);
#ifdef TWIN
            complain(count);
#endif
        }
        sink = i;
    }
    return count;
}

#ifdef TWIN
volatile int sink;

void complain(int value)
{
    sink = value;
}

int other_file(int count)
{
    return twin(count) + 1;
}
#else
static inline __attribute__((always_inline)) int only_inlined(int value)
{
    return value * sink;
}

APART void nested(int count)
{
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < sink; j++)
            for (int k = 0; k < sink; k++)
                sink = only_inlined(k);
        while (sink)
            sink = i;
    }
}

APART void interpret(void)
{
    for (;;) {
        switch (sink) {
        case 0:
            return;
        case 1:
            sink = sink + 11;
            break;
        case 2:
            sink = sink * 23;
            break;
        case 3:
            sink = sink ^ 37;
            break;
        case 4:
            sink = sink / 41;
            break;
        case 5:
            sink = sink | 53;
            break;
        case 6:
            sink = sink & 67;
            break;
        case 7:
            abort();
        }
    }
}

#ifdef __x86_64__
// Each line of `effects` is in the test. `side_door` has a loop with two entrances, and `backwards`
// a jump back that is no loop. `garbled` has a byte that is no instruction, and one that would
// swallow the next.
__asm__(".text\n"
        "side_door: test %edi,%edi; je 2f; 1: inc %eax; 2: dec %edi; jne 1b; ret\n"
        "backwards: jmp 2f; 1: ret; 2: inc %eax; jmp 1b\n"
        "garbled: .byte 0x06, 0xb8; inc %eax; inc %ecx; ret\n"
        "effects: xor %eax,%eax; xor %al,%al; pxor %xmm1,%xmm1; vpxor %xmm1,%xmm1,%xmm2\n"
        "lea 8(%rdi,%rsi),%rax; nopw (%rax,%rax); mov %cl,%al; mov %ecx,%eax; test %eax,(%rdi)\n"
        "movups %xmm1,(%rdi); add %eax,(%rdi); cmovl %ecx,%eax; sete %al; div %rcx; cqto\n"
        "push %rbx; shl %cl,%eax; cvtsi2sd %eax,%xmm1; vfmadd231sd %xmm0,%xmm1,%xmm2\n"
        "cmpltsd %xmm0,%xmm1; mulx %rcx,%rax,%rbx; kmovd %k1,%eax\n"
        "vpcmpeqb 64(%rdi,%rsi),%ymm17,%k1; vpcompressb %zmm1,(%rdi){%k1}\n"
        "vpxorq (%rdi,%rdx),%ymm17,%ymm1; ret\n");
#else
__asm__(".text\n.arch armv8.1-a\n"
        "effects: ldr x0,[x1,x2]; ldp x0,x2,[x1],16; str w0,[x1,4]!; cmp x0,x1; movk x0,1,lsl 16\n"
        "csel x0,x1,x2,lt; fmla v0.2d,v1.2d,v2.2d; stxr w0,x2,[x1]; subs x0,x1,x2; nop; ret\n");
#endif

int main(int argc, char **argv)
{
    (void)argv;
    return twin(argc) + 1;
}
#endif

#ifdef __cplusplus
}
#ifndef TWIN
namespace shop
{
APART void add(int value)
{
    sink = value;
}
APART void add(const char *text, long at)
{
    sink = text[at];
}
template <typename T> APART void scale(T value)
{
    sink = sink * value;
}
template void scale<double>(double);
} // namespace shop
#endif
#endif
