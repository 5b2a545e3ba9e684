/* Requirements as users write them, on the command line and in files. */
#include "sandbox/pip.h"

#include "base/io.h"
#include "base/text.h"

#include <ctype.h>
#include <iconv.h>
#include <string.h>

#define ALNUM "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define SPACE " \t"
#define HASH "--hash="
#define MAX_FILE (8 * MF_MIB)
#define MAX_SPECS 5000
#define MAX_FILES 100

static bool names_package(const char *spec)
{
    static const char *const archives[] = {".whl", ".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz"};
    size_t name = strspn(spec, ALNUM "._-");
    if (!isalnum((unsigned char)spec[0]) || !strchr(SPACE "[<>=!~;(", spec[name]))
        return false;
    for (size_t i = 0; i < MF_COUNT(archives); i++) {
        size_t len = strlen(archives[i]);
        if (name > len && strncmp(spec + name - len, archives[i], len) == 0)
            return false;
    }
    const char *rest = spec + name;
    while (*rest && strchr(ALNUM SPACE "._-[],<>=!~*+;()'\"", *rest) &&
           !(*rest == '-' && strchr(SPACE, rest[-1])))
        rest++;
    while (mf_starts_with(rest, HASH)) {
        rest += strlen(HASH);
        rest += strspn(rest, ALNUM ":");
        rest += strspn(rest, SPACE);
    }
    return !*rest;
}

int mf_pip_check(const char *spec, mf_error *err)
{
    if (names_package(spec))
        return 0;
    /* A URL may hold a password. */
    int shown = (int)MF_MIN(strcspn(spec, ":"), 100);
    return mf_invalid(err,
                      "\"%.*s%s\" is not a package such as requests or numpy>=2; options, URLs and "
                      "paths are refused (write @FILE for a requirements file)",
                      shown, spec, spec[shown] ? "..." : "");
}

static int add_spec(mf_strv *specs, const char *spec, mf_error *err)
{
    if (mf_pip_check(spec, err) < 0)
        return -1;
    if (specs->count >= MAX_SPECS)
        return mf_invalid(err, "there are more than %d packages", MAX_SPECS);
    return mf_strv_add(specs, spec) < 0 ? mf_no_memory(err) : 0;
}

/* `pip freeze > FILE` in Windows PowerShell writes UTF-16. */
static int read_text(mf_buf *out, const char *path, mf_error *err)
{
    mf_auto_buf mf_buf raw = MF_BUF(MAX_FILE);
    if (mf_read_file(&raw, path, err) < 0)
        return -1;
    const char *text = mf_buf_text(&raw);
    bool wide = mf_starts_with(text, "\xff\xfe") || mf_starts_with(text, "\xfe\xff");
    size_t mark = mf_utf8_mark(text, raw.len);
    if (!wide) {
        mf_buf_add(out, text + mark, raw.len - mark);
    } else {
        size_t room = 2 * raw.len;
        size_t left = raw.len;
        char *from = raw.data;
        char *to = mf_buf_room(out, room);
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if ((intptr_t)converter != -1) {
            if (to && iconv(converter, &from, &left, &to, &room) == 0)
                mf_buf_grew(out, 2 * raw.len - room);
            iconv_close(converter);
        }
        out->failed |= left > 0;
    }
    if (out->failed || strlen(mf_buf_text(out)) != out->len)
        return mf_invalid(err, "%s is not text; save it as UTF-8", path);
    return 0;
}

static char *trimmed(char *line)
{
    line += strspn(line, SPACE);
    size_t len = 0;
    while (line[len] && !(line[len] == '#' && (len == 0 || strchr(SPACE, line[len - 1]))))
        len++;
    while (len > 0 && isspace((unsigned char)line[len - 1]))
        len--;
    line[len] = '\0';
    return line;
}

/* A file that this line includes is queued, by a path relative to the one that names it. */
static int add_line(mf_strv *specs, mf_strv *files, const char *path, char *line, mf_error *err)
{
    line = trimmed(line);
    const char *option = mf_starts_with(line, "--requirement") ? "--requirement" : "-r";
    if (!mf_starts_with(line, option))
        return *line ? add_spec(specs, line, err) : 0;
    const char *name = line + strlen(option) + strspn(line + strlen(option), SPACE "=");
    const char *slash = name[0] == '/' ? NULL : strrchr(path, '/');
    if (files->count >= MAX_FILES)
        return mf_invalid(err, "more than %d files are included; does one include itself?",
                          MAX_FILES);
    int kept = slash ? (int)(slash + 1 - path) : 0;
    return mf_strv_addf(files, "%.*s%s", kept, path, name) < 0 ? mf_no_memory(err) : 0;
}

static int add_file(mf_strv *specs, mf_strv *files, const char *path, mf_error *err)
{
    mf_auto_buf mf_buf text = MF_BUF(2 * MAX_FILE);
    mf_auto_buf mf_buf joined = MF_BUF(2 * MAX_FILE);
    if (read_text(&text, path, err) < 0)
        return -1;
    char *rest = text.data;
    for (size_t number = 1; rest; number++) {
        char *line = strsep(&rest, "\n");
        size_t len = strlen(line);
        len -= len > 0 && line[len - 1] == '\r';
        bool continued = len > 0 && line[len - 1] == '\\' && line[strspn(line, SPACE)] != '#';
        if (mf_buf_add(&joined, line, len - continued) < 0)
            return mf_no_memory(err);
        if ((continued && rest) || !joined.len)
            continue;
        if (add_line(specs, files, path, joined.data, err) < 0)
            return mf_context(err, "%s:%zu", path, number);
        mf_buf_cut(&joined, 0);
    }
    return 0;
}

int mf_pip_add(mf_strv *specs, const char *argument, mf_error *err)
{
    if (argument[0] != '@')
        return add_spec(specs, argument, err);
    mf_auto_strv mf_strv files = {0};
    if (mf_strv_add(&files, argument + 1) < 0)
        return mf_no_memory(err);
    for (size_t i = 0; i < files.count; i++)
        if (add_file(specs, &files, files.items[i], err) < 0)
            return -1;
    return 0;
}
