/* loop N: runs N instructions, N being even, and a few more to read N. It has no C library, whose
 * start-up would blur the count. */
__asm__(".globl _start\n"
        ".type _start, %function\n"
        "_start: ldr x1, [sp, #16]\n" /* argv[1] */
        "        mov x0, #0\n"
        "        mov x3, #10\n"
        "1:      ldrb w2, [x1], #1\n"
        "        cbz w2, 2f\n"
        "        sub x2, x2, #'0'\n"
        "        madd x0, x0, x3, x2\n"
        "        b 1b\n"
        "2:      subs x0, x0, #2\n"
        "        b.gt 2b\n"
        "        mov x8, #93\n" /* exit(0) */
        "        svc #0\n"
        ".size _start, . - _start\n");
