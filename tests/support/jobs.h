/* Short ways to run a job through the command and to watch its container. */
#pragma once

#include "support/shell.h"

/* The result of `mayfly run --json OPTIONS` on this Python code. */
json_object *run_python(const char *options, const char *code);
/* A shell function for scripts: `eventually COMMAND...` tries for a minute, then fails. */
#define EVENTUALLY \
    "eventually() { for _ in $(seq 600); do \"$@\" && return; sleep 0.1; done; return 1; }\n"
/* Two more: `containers_of PID` prints the ids of that client's, and `gone PID` says if none is. */
#define CONTAINERS_OF                                                                \
    EVENTUALLY                                                                       \
    "containers_of() { docker ps -a --filter label=mayfly.client --format "          \
    "'{{.ID}} {{.Label \"mayfly.client\"}}' | grep -F \".$1.\" | cut -d' ' -f1; }\n" \
    "gone() { [ -z \"$(containers_of \"$1\")\" ]; }\n"
