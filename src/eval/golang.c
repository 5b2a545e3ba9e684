#include "eval/golang.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Notes an import by the name that code uses for it. `line` has an optional name, then a path. */
static void note_import(json_object *imports, const char *line)
{
    char name[64] = "";
    char path[128] = "";
    line += strspn(line, " \t(");
    if (sscanf(line, "\"%127[^\"\n]\"", path) == 1)
        snprintf(name, sizeof name, "%s", strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
    else if (sscanf(line, "%63[a-zA-Z0-9_.]%*[ \t]\"%127[^\"\n]\"", name, path) != 2)
        return;
    mf_json_set_string(imports, name, path);
}

/* Copies the source, with an empty line in place of each package or import line. */
static void strip(mf_buf *body, json_object *imports, const char *source)
{
    bool in_list = false;
    while (*source) {
        size_t len = strcspn(source, "\n");
        char line[256] = "";
        memcpy(line, source, MF_MIN(len, sizeof line - 1));
        if (in_list || (mf_starts_with(line, "import") && strspn(line + 6, " (\""))) {
            const char *rest = in_list ? line : line + 6;
            note_import(imports, rest);
            in_list = (in_list || strchr(rest, '(')) && rest[strcspn(rest, ")")] != ')';
        } else if (!mf_starts_with(line, "package ")) {
            mf_buf_add(body, source, len);
        }
        mf_buf_puts(body, "\n");
        source += len + (source[len] == '\n');
    }
}

/* What follows the comment or literal at `at`, or `at` itself if there is none. */
static const char *skip_quoted(const char *at)
{
    if (mf_starts_with(at, "//"))
        return strchrnul(at, '\n');
    if (mf_starts_with(at, "/*")) {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : at + strlen(at);
    }
    char quote = *at;
    if (quote != '"' && quote != '\'' && quote != '`')
        return at;
    for (at++; *at && *at != quote; at++)
        at += *at == '\\' && quote != '`' && at[1];
    return at + (*at != '\0');
}

/* Writes the import for each `name.Exported` in the body, once. */
static void write_used(mf_buf *out, json_object *imports, const char *body)
{
    for (const char *at = body; *at;) {
        const char *end = skip_quoted(at);
        if (end > at) {
            at = end;
            continue;
        }
        while (isalnum((unsigned char)*end) || *end == '_')
            end++;
        if (end > at && *end == '.' && isupper((unsigned char)end[1]) &&
            (at == body || at[-1] != '.' || (at - body > 1 && at[-2] == '.'))) {
            char name[64] = "";
            memcpy(name, at, MF_MIN((size_t)(end - at), sizeof name - 1));
            const char *path = mf_json_string(imports, name);
            if (path) {
                mf_buf_printf(out, "import %s \"%s\"; ", name, path);
                json_object_object_del(imports, name);
            }
        }
        at = MF_MAX(end, at + 1);
    }
}

int mf_go_program(mf_buf *out, const char *head, const char *source, json_object *candidates)
{
    mf_auto_json json_object *imports = json_object_new_object();
    mf_json_each(candidates, candidate) {
        char line[128];
        snprintf(line, sizeof line, "\"%s\"", json_object_get_string(candidate));
        note_import(imports, line);
    }
    mf_auto_buf mf_buf body = MF_BUF(out->max);
    strip(&body, imports, source);
    mf_buf_puts(out, "package main; ");
    write_used(out, imports, mf_buf_text(&body));
    if (mf_json_string(imports, "."))
        mf_buf_printf(out, "import . \"%s\"; ", mf_json_string(imports, "."));
    mf_buf_printf(out, "%s%s", head, mf_buf_text(&body));
    return !imports || body.failed || out->failed ? -1 : 0;
}
