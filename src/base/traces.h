#pragma once

/*
 * Wipes what handling a secret left in this thread's vector registers and dead stack. memcpy leaves
 * bytes in the registers, and lazy binding and signals save those on the stack.
 */
void mf_wipe_traces(void);
