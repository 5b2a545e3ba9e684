#include "eval/chat.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* These bound the work on a reply that repeats itself without end. */
#define MAX_BLOCKS 256
#define MAX_HELPERS 16
#define MAX_IMPORTED 256

typedef struct {
    size_t indent, width;
    char mark;
    char tag[32];
} fence;

typedef struct {
    mf_buf code;
    int rank; /* 2 if tagged with the language, 1 if not tagged, 0 if with something else */
    bool defines_entry, only_imports;
} block;

typedef struct {
    const mf_language *language;
    const char *entry;
    block *items;
    size_t count;
} blocks;

static void free_blocks(blocks *all)
{
    for (size_t i = 0; i < all->count; i++)
        mf_buf_free(&all->items[i].code);
    free(all->items);
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return end + (*end != '\0');
}

static bool read_fence(fence *out, const char *line)
{
    out->indent = strspn(line, " \t");
    const char *marks = line + out->indent;
    out->mark = *marks;
    out->width = strspn(marks, *marks == '~' ? "~" : "`");
    if (out->width < 3)
        return false;
    const char *tag = marks + out->width + strspn(marks + out->width, " \t");
    snprintf(out->tag, sizeof out->tag, "%.*s", (int)strcspn(tag, " \t\r\n:{"), tag);
    /* Backquotes later in the line make it inline code. */
    return tag[strcspn(tag, "`\n")] != '`';
}

static const char *find_fence(fence *out, const char *line)
{
    for (; *line; line = next_line(line))
        if (read_fence(out, line))
            return line;
    return NULL;
}

/* The line that closes `open`, or the end of a reply that was cut short. */
static const char *find_close(const fence *open, const char *line)
{
    fence close;
    for (; *line; line = next_line(line))
        if (read_fence(&close, line) && close.mark == open->mark && close.width >= open->width &&
            !close.tag[0] && close.indent < open->indent + 4)
            break;
    return line;
}

/* What ends the long string or block comment that starts at `at`, or NULL if none does. */
static const char *quote_end(const char *text, const char *at)
{
    bool after_space = at == text || at[-1] == '\n' || at[-1] == ' ' || at[-1] == '\t';
    if (mf_starts_with(at, "/*") && after_space && strchr("* \r\n", at[2]))
        return "*/";
    /* Prose names these between backquotes. */
    if (at > text && at[-1] == '`')
        return NULL;
    return mf_starts_with(at, "\"\"\"") ? "\"\"\"" : mf_starts_with(at, "'''") ? "'''" : NULL;
}

/* Whether `place` is inside such a string or comment, in code that starts at `text`. */
static bool is_quoted(const char *text, const char *place)
{
    for (const char *at = text; at < place; at++) {
        const char *closer = quote_end(text, at);
        if (!closer)
            continue;
        const char *end = strstr(at + strlen(closer), closer);
        if (!end || end > place)
            return end != NULL;
        at = end + strlen(closer) - 1;
    }
    return false;
}

static bool is_import(const mf_language *language, const char *line)
{
    mf_json_each(mf_json_get(language->rules, "import_starts"), start)
        if (mf_starts_with(line, json_object_get_string(start)))
            return true;
    return false;
}

/* Comments, blank lines and the rest of an import that spans lines may come between. */
static bool holds_only_imports(const mf_language *language, const char *code)
{
    bool any = false;
    for (const char *line = code; *line; line = next_line(line))
        if (is_import(language, line))
            any = true;
        else if (!strchr("#) \t\r\n", *line))
            return false;
    return any;
}

static int add_block(blocks *all, const char *start, const char *end, const fence *open)
{
    block *added = MF_PUSH(all->items, all->count);
    if (!added)
        return -1;
    added->code = MF_BUF((size_t)(end - start) + 1);
    for (const char *line = start; line < end; line = next_line(line)) {
        const char *text = line + MF_MIN(open->indent, strspn(line, " \t"));
        mf_buf_add(&added->code, text, (size_t)(next_line(line) - text));
    }
    if (added->code.len && added->code.data[added->code.len - 1] != '\n')
        mf_buf_puts(&added->code, "\n");
    added->rank =
        !open->tag[0] || !all->language ? 1 : 2 * mf_language_is(all->language, open->tag);
    added->defines_entry =
        all->language && mf_find_definition(all->language, mf_buf_text(&added->code), all->entry);
    added->only_imports =
        all->language && holds_only_imports(all->language, mf_buf_text(&added->code));
    return added->code.failed ? -1 : 0;
}

/* A prompt may have opened the first block, so that the reply starts with code and closes it. */
static bool starts_in_block(const blocks *all, const char *reply, const char *first)
{
    fence open;
    if (!read_fence(&open, first) || open.tag[0] || reply + strspn(reply, " \t\r\n") >= first)
        return false;
    const char *text = reply + strspn(reply, "\r\n");
    if (*text == '\t' || strspn(text, " ") >= 2)
        return true;
    const char *rest = next_line(first);
    if (!rest[strspn(rest, " \t\r\n")])
        return true;
    mf_definition cursor = {.next = reply};
    return all->language && mf_next_definition(&cursor, all->language) && cursor.line < first &&
           strcmp(cursor.name, all->entry) == 0;
}

static int split(blocks *all, const char *reply, const char *line)
{
    fence open = {0};
    if (starts_in_block(all, reply, line)) {
        if (add_block(all, reply, line, &open) < 0)
            return -1;
        all->items[0].rank = 3;
        line = next_line(line);
    }
    while (all->count < MAX_BLOCKS && (line = find_fence(&open, line))) {
        const char *start = next_line(line);
        const char *end = find_close(&open, start);
        if (add_block(all, start, end, &open) < 0)
            return -1;
        line = next_line(end);
    }
    return 0;
}

static int merit(const block *candidate)
{
    if (candidate->only_imports)
        return 0;
    return candidate->rank == 3 ? 8 : 4 * candidate->defines_entry + candidate->rank;
}

/* The last of the best, since models correct themselves; but not a scrap that shows its use. */
static const block *choose(const blocks *all)
{
    const block *longest = all->items;
    for (const block *b = all->items; b < all->items + all->count; b++)
        if (merit(b) > merit(longest) ||
            (merit(b) == merit(longest) && b->code.len > longest->code.len))
            longest = b;
    const block *chosen = longest;
    for (const block *b = longest; b < all->items + all->count; b++)
        if (merit(b) == merit(longest) &&
            (b->defines_entry || 2 * b->code.len >= longest->code.len))
            chosen = b;
    return chosen;
}

/* Whether `other` defines something that `code` uses and lacks. */
static bool helps(const blocks *all, const block *other, const char *code)
{
    mf_definition cursor = {.next = mf_buf_text(&other->code)};
    for (int i = 0; i < MAX_HELPERS && mf_next_definition(&cursor, all->language); i++)
        if (mf_find_word(code, cursor.name))
            return !mf_find_definition(all->language, code, cursor.name);
    return false;
}

/* Whether an import that `code` does not repeat brings a name that it uses, or every name. */
static bool needs_imports(const char *code, const char *imports)
{
    int budget = MAX_IMPORTED;
    for (const char *line = imports; *line && budget-- > 0; line = next_line(line)) {
        size_t len = (size_t)(next_line(line) - line);
        if (memmem(code, strlen(code), line, len))
            continue;
        const char *keyword = memmem(line, len, "import ", strlen("import "));
        const char *at = keyword ? keyword + strlen("import ") : line;
        while (at < line + len && *at != '#' && budget > 0) {
            char name[128];
            size_t n = 0;
            for (; n < sizeof name - 1 && (isalnum((unsigned char)at[n]) || at[n] == '_'); n++)
                name[n] = at[n];
            name[n] = '\0';
            if (*at == '*' || (strcmp(name, "as") != 0 && mf_find_word(code, name)))
                return true;
            budget -= n > 0;
            at += MF_MAX(n, 1);
        }
    }
    return false;
}

int mf_chat_extract(mf_buf *out, const char *reply, const mf_language *language, const char *entry)
{
    fence open;
    const char *thought = strstr(reply, "</think>");
    if (thought && find_fence(&open, thought + strlen("</think>")))
        reply = thought + strlen("</think>");
    const char *first = find_fence(&open, reply);
    if (!first || is_quoted(reply, first))
        return 0;
    MF_CLEANUP(free_blocks) blocks all = {.language = language, .entry = entry};
    if (split(&all, reply, first) < 0 || !all.count)
        return -1;

    const block *chosen = choose(&all);
    const char *code = mf_buf_text(&chosen->code);
    const block *end = all.items + MF_MIN(all.count, MAX_HELPERS);
    mf_auto_buf mf_buf program = MF_BUF(out->max);
    for (const block *b = all.items; b < end; b++)
        if (chosen->defines_entry && !b->defines_entry && b->rank > 0 && helps(&all, b, code))
            mf_buf_printf(&program, "%s\n", mf_buf_text(&b->code));
    mf_buf_puts(&program, code);
    /* Nothing can go between a prompt and the body that continues it. */
    bool is_body = !chosen->defines_entry && strspn(code + strspn(code, "\r\n"), " \t");
    const char *text = mf_buf_text(&program);
    /* Python wants these before any other import. */
    const char *rest = text;
    for (const char *line = text; *line; line = next_line(line))
        if (mf_starts_with(line, "from __future__ "))
            rest = next_line(line);
    mf_buf_add(out, text, (size_t)(rest - text));
    for (const block *b = all.items; b < end && !is_body; b++)
        if (b->only_imports && b->rank > 0 && needs_imports(text, mf_buf_text(&b->code)))
            mf_buf_puts(out, mf_buf_text(&b->code));
    mf_buf_puts(out, rest);
    return out->failed || program.failed ? -1 : 1;
}
