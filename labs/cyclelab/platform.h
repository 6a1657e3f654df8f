/* All that differs between Linux and macOS, and between gcc and clang. */
#pragma once

#include <stdint.h>

/* Keeps a function in profiles under its own name: not inlined, cloned or merged with a twin. */
#ifdef __clang__
#define PROFILED __attribute__((noinline))
#else
#define PROFILED __attribute__((noipa))
#endif

/* gcc gives a leaf that needs no stack no frame, even with -fno-omit-frame-pointer, and a
 * frame-pointer walk then skips its caller. Asking for the frame's address forces one. */
#define KEEP_FRAME() __asm__ volatile("" : : "r"(__builtin_frame_address(0)))

#ifdef __linux__
#include <cst.h>
#else
#define cst_request_begin(id) ((void)(id))
#define cst_request_end() ((void)0)
#define cst_span_begin(name) ((void)(name))
#define cst_span_end() ((void)0)
#define cst_mark(name) ((void)(name))
#endif

void platform_name_thread(const char *name);
uint64_t platform_thread_id(void);
/* Lets the user's other processes inspect this one, which Yama would deny to `cst -p`. */
void platform_allow_tracers(void);

/* The size of the last-level cache, or 0 if it is not known. The same under Valgrind. */
uint64_t platform_largest_cache_bytes(void);
/* Memory in huge pages where there are any: they fault in faster and spare the TLB. Or NULL. */
void *platform_allocate_huge(uint64_t bytes);
