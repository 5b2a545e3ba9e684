/* The progress bar of batch and eval, on standard error, which must be a terminal. */
#pragma once

#include "batch/runner.h"

/* The bar as at most `columns` characters. */
void cli_bar_text(mf_buf *out, const mf_run_state *state, size_t columns);
void cli_bar_draw(const mf_run_state *state);
void cli_bar_erase(void);
