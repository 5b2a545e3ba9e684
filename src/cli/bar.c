#include "cli/bar.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>

static void add_time_left(mf_buf *out, int64_t seconds)
{
    if (seconds >= 3600)
        mf_buf_printf(out, "  %" PRId64 "h%02dm left", seconds / 3600, (int)(seconds / 60 % 60));
    else if (seconds >= 60)
        mf_buf_printf(out, "  %dm%02ds left", (int)(seconds / 60), (int)(seconds % 60));
    else
        mf_buf_printf(out, "  %ds left", (int)seconds);
}

void cli_bar_text(mf_buf *out, const mf_run_state *state, size_t columns)
{
    int64_t done = state->counts.rows;
    double rate = (double)(done - state->resumed) * 1000 / (double)MF_MAX(state->elapsed_ms, 1);
    if (state->total > 0) {
        int64_t width = columns < 100 ? 10 : 24;
        mf_buf_puts(out, "[");
        for (int64_t i = 0; i < width; i++)
            mf_buf_puts(out, i < done * width / state->total ? "#" : ".");
        mf_buf_printf(out, "] %" PRId64 "/%" PRId64, done, state->total);
    } else {
        mf_buf_printf(out, "%" PRId64 " done", done);
    }
    mf_buf_printf(out, "  %.*f/s", rate < 10, rate);
    if (state->total > done && rate > 0)
        add_time_left(out, (int64_t)((double)(state->total - done) / rate) + 1);
    mf_buf_puts(out, "  ");
    mf_counts_describe(out, &state->counts);
    if (out->len > columns)
        mf_buf_cut(out, columns);
}

void cli_bar_draw(const mf_run_state *state)
{
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    mf_auto_buf mf_buf text = MF_BUF(1024);
    /* A line that reaches the last column wraps, and could not be drawn over. */
    cli_bar_text(&text, state, size.ws_col > 1 ? size.ws_col - 1U : 79);
    fprintf(stderr, "\r%s\033[K\r", mf_buf_text(&text));
}

void cli_bar_erase(void)
{
    fputs("\r\033[K", stderr);
}
