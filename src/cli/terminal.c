#include "cli/terminal.h"

#include "base/text.h"

#include <string.h>

#define ESC '\x1b'

static void show_held(mf_buf *out, cli_terminal *terminal)
{
    mf_text_escape(out, terminal->held, terminal->len);
    terminal->len = 0;
}

static void pass_held(mf_buf *out, cli_terminal *terminal)
{
    mf_buf_add(out, terminal->held, terminal->len);
    terminal->len = 0;
}

/* Returns false if the byte cannot continue what is held. No sequence that passes makes a terminal
 * answer, or changes its title, clipboard, keys or modes. */
static bool continue_sequence(mf_buf *out, cli_terminal *terminal, char byte)
{
    bool parameter = (byte >= '0' && byte <= '9') || byte == ';' || byte == ':';
    bool final = byte && strchr("mKABCDG", byte);
    if (terminal->len == 1 ? byte != '[' : !parameter && !final)
        return false;
    terminal->held[terminal->len++] = byte;
    if (final) {
        terminal->styled |= byte == 'm';
        pass_held(out, terminal);
    }
    return true;
}

static bool continue_character(mf_buf *out, cli_terminal *terminal, char byte)
{
    unsigned char lead = (unsigned char)terminal->held[0];
    if ((byte & 0xc0) != 0x80)
        return false;
    terminal->held[terminal->len++] = byte;
    if (terminal->len == (lead < 0xe0 ? 2U : lead < 0xf0 ? 3U : 4U))
        show_held(out, terminal);
    return true;
}

int cli_terminal_filter(mf_buf *out, cli_terminal *terminal, const char *data, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        char byte = data[i];
        if (terminal->len && terminal->len < sizeof terminal->held &&
            (terminal->held[0] == ESC ? continue_sequence : continue_character)(out, terminal,
                                                                                byte))
            continue;
        show_held(out, terminal);
        if (byte == ESC || (byte & 0xc0) == 0xc0)
            terminal->held[terminal->len++] = byte;
        else if (byte && strchr("\n\r\t\b\a", byte))
            mf_buf_add(out, &byte, 1);
        else
            mf_text_escape(out, &byte, 1);
    }
    return out->failed ? -1 : 0;
}

int cli_terminal_finish(mf_buf *out, cli_terminal *terminal)
{
    show_held(out, terminal);
    return terminal->styled ? mf_buf_puts(out, "\x1b[0m") : 0;
}
