/* The two programs that the docker command also runs: ssh and credential helpers. */
#pragma once

#include "base/buffer.h"

#include <sys/types.h>

/* Zero is no child. */
typedef struct {
    pid_t pid;
    int errors; /* a memory file with its standard error */
} mf_child;

/* `stream` becomes its standard input and output. Returns -1 with errno set. */
int mf_child_start(mf_child *child, char *const argv[], int stream);
/* Appends the last line of its standard error, made printable. */
void mf_child_last_words(mf_buf *out, const mf_child *child);
/* Kills it if it still runs. */
void mf_child_end(mf_child *child);
