/* Starting a program on this machine, with none of this process's signals or other descriptors. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    char *const *argv;
    int streams[3];        /* -1 is /dev/null */
    const char *directory; /* NULL is this process's */
    bool keeps_terminal;   /* a process group of its own, and not a session too */
} mf_program;

/* kill(-*pid) reaches all that it starts, and Ctrl-C none of it. Returns -1 with errno set. */
int mf_spawn(pid_t *pid, const mf_program *program);
