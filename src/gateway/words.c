#include "gateway/words.h"

#include "gateway/parse.h"

#include <string.h>

#define BLANKS " \t\r\n"

/* Reads one word, and moves *line past it. */
static int read_word(mf_buf *word, const char **line, mf_error *err)
{
    char quote = 0;
    const char *at = *line;
    for (; *at && (quote || !strchr(BLANKS, *at)); at++) {
        if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`\n", at[1])))) {
            at++;
            mf_buf_add(word, at, *at != '\n');
        } else if (*at == quote) {
            quote = 0;
        } else if (!quote && (*at == '"' || *at == '\'')) {
            quote = *at;
        } else {
            mf_buf_add(word, at, 1);
        }
    }
    *line = at;
    return quote ? mf_invalid(err, "the command opens a %c and does not close it", quote) : 0;
}

static const char *skip_blanks(const char *at)
{
    for (;; at += 2) {
        at += strspn(at, BLANKS);
        if (at[0] != '\\' || at[1] != '\n')
            return at;
    }
}

int mf_split_words(mf_strv *out, const char *line, mf_error *err)
{
    mf_auto_buf mf_buf word = MF_BUF(MF_MAX_REQUEST);
    while (*(line = skip_blanks(line))) {
        if (out->count == MF_MAX_REQUEST_VALUES)
            return mf_invalid(err, "the command has more than %d words", MF_MAX_REQUEST_VALUES);
        mf_buf_cut(&word, 0);
        if (read_word(&word, &line, err) < 0)
            return -1;
        if (word.failed || mf_strv_add(out, mf_buf_text(&word)) < 0)
            return mf_no_memory(err);
    }
    return 0;
}
