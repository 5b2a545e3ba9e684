/* What a job may write to a terminal: text, colours and a few moves within what it wrote. */
#pragma once

#include "base/buffer.h"

/* Zero is a new one. */
typedef struct {
    char held[64]; /* the start of a character or of a control sequence */
    size_t len;
    bool styled; /* it has let a colour through, which should be undone at the end */
} cli_terminal;

/* Appends what is safe. Any other escape or control character is shown, not obeyed. */
int cli_terminal_filter(mf_buf *out, cli_terminal *terminal, const char *data, size_t len);
int cli_terminal_finish(mf_buf *out, cli_terminal *terminal);
