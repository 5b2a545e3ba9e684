#include "base/traces.h"

#include <string.h>

/* More than the deepest call that handles a secret, which has a whole one on the stack. */
#define STACK_BYTES (96 * 1024)

/* No call preserves these registers, so the caller has nothing in them. */
#if __has_attribute(zero_call_used_regs)
__attribute__((zero_call_used_regs("all")))
#endif
__attribute__((noinline)) static void
wipe_registers(void)
{
    __asm__ volatile("");
#ifdef __x86_64__
    /* The C library uses wider and more registers than the compiler is told of. */
    if (__builtin_cpu_supports("avx"))
        __asm__ volatile("vzeroall");
    if (__builtin_cpu_supports("avx512vl"))
        __asm__ volatile(".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
                         "vpxord %xmm\\n, %xmm\\n, %xmm\\n\n"
                         ".endr");
#endif
}

void mf_wipe_traces(void)
{
    char stack[STACK_BYTES];
    wipe_registers();
    explicit_bzero(stack, sizeof stack);
}
