#include "runtime/runtime.h"

#include "base/assets.h"
#include "base/dirs.h"
#include "base/io.h"
#include "base/text.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define SUFFIX ".json"
#define MAX_MANIFEST MF_MIB

/* A manifest goes last, where it wins, and replaces one of the same name. */
static int add_manifest(mf_runtimes *runtimes, const char *file, const char *text, size_t len,
                        mf_error *err)
{
    mf_auto_free char *name = strndup(file, strlen(file) - strlen(SUFFIX));
    if (!name)
        return mf_no_memory(err);
    bool was_default = false;
    for (size_t i = 0; i < runtimes->count; i++) {
        mf_runtime *known = &runtimes->items[i];
        if (strcmp(known->name, name) != 0)
            continue;
        was_default = known->is_default;
        mf_runtime_free(known);
        memmove(known, known + 1, (--runtimes->count - i) * sizeof *known);
        break;
    }
    mf_runtime *slot = MF_PUSH(runtimes->items, runtimes->count);
    if (!slot)
        return mf_no_memory(err);
    if (mf_runtime_parse(slot, name, text, len, err) < 0)
        return -1;
    for (size_t i = 0; slot->is_default && i + 1 < runtimes->count; i++)
        runtimes->items[i].is_default = false;
    slot->is_default |= was_default;
    return 0;
}

static int load_built_in(mf_runtimes *out, mf_error *err)
{
    for (const mf_asset *asset = mf_assets; asset->name; asset++) {
        if (!mf_starts_with(asset->name, "image/") || !mf_ends_with(asset->name, SUFFIX))
            continue;
        const char *file = asset->name + strlen("image/");
        if (!strchr(file, '/') && add_manifest(out, file, asset->data, asset->size, err) < 0)
            return mf_context(err, "%s", asset->name);
    }
    return 0;
}

static int load_file(mf_runtimes *out, const char *dir, const char *file, mf_error *err)
{
    mf_auto_buf mf_buf path = MF_BUF(PATH_MAX);
    mf_auto_buf mf_buf text = MF_BUF(MAX_MANIFEST);
    if (mf_buf_printf(&path, "%s/%s", dir, file) < 0)
        return mf_no_memory(err);
    if (mf_read_file(&text, path.data, err) < 0)
        return -1;
    if (add_manifest(out, file, mf_buf_text(&text), text.len, err) < 0)
        return mf_context(err, "%s", path.data);
    return 0;
}

static int is_manifest(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && mf_ends_with(entry->d_name, SUFFIX);
}

static int load_users(mf_runtimes *out, mf_error *err)
{
    mf_auto_free char *dir = mf_config_path("mayfly/runtimes");
    struct dirent **entries = NULL;
    int count = dir ? scandir(dir, &entries, is_manifest, alphasort) : 0;
    /* A service often has a HOME that it may not enter. */
    if (count < 0 && access(dir, F_OK) == 0)
        return mf_invalid(err, "cannot list %s; make it a directory that you can read", dir);
    int status = 0;
    for (int i = 0; i < count; i++) {
        if (status == 0)
            status = load_file(out, dir, entries[i]->d_name, err);
        free(entries[i]);
    }
    free((void *)entries);
    return status;
}

int mf_runtimes_load(mf_runtimes *out, mf_error *err)
{
    *out = (mf_runtimes){0};
    if (load_built_in(out, err) == 0 && load_users(out, err) == 0)
        return 0;
    mf_runtimes_free(out);
    return -1;
}

void mf_runtimes_free(mf_runtimes *runtimes)
{
    for (size_t i = 0; i < runtimes->count; i++)
        mf_runtime_free(&runtimes->items[i]);
    free(runtimes->items);
    *runtimes = (mf_runtimes){0};
}

static bool is_default(const mf_runtime *runtime, const char *unused)
{
    (void)unused;
    return runtime->is_default;
}

static bool has_name(const mf_runtime *runtime, const char *name)
{
    return strcasecmp(runtime->name, name) == 0;
}

static bool has_alias(const mf_runtime *runtime, const char *name)
{
    for (size_t i = 0; i < runtime->aliases.count; i++)
        if (strcasecmp(runtime->aliases.items[i], name) == 0)
            return true;
    return false;
}

static bool has_extension(const mf_runtime *runtime, const char *file)
{
    for (size_t i = 0; i < runtime->extensions.count; i++)
        if (mf_ends_with(file, runtime->extensions.items[i]))
            return true;
    return false;
}

/* From the end, so that a user's manifest wins. */
static bool search(const mf_runtime **out, const mf_runtimes *runtimes,
                   bool (*matches)(const mf_runtime *, const char *), const char *text)
{
    for (size_t i = runtimes->count; i-- > 0;) {
        *out = &runtimes->items[i];
        if (matches(*out, text))
            return true;
    }
    *out = NULL;
    return false;
}

static const char *list_names(mf_buf *out, const mf_runtimes *runtimes)
{
    for (size_t i = 0; i < runtimes->count; i++)
        mf_buf_printf(out, "%s%s", i ? ", " : "", runtimes->items[i].name);
    return mf_buf_text(out);
}

int mf_runtime_find(const mf_runtime **out, const mf_runtimes *runtimes, const char *name,
                    mf_error *err)
{
    if (search(out, runtimes, name ? has_name : is_default, name) ||
        (name && search(out, runtimes, has_alias, name)))
        return 0;
    mf_auto_buf mf_buf names = MF_BUF(1024);
    return mf_invalid(err, "unknown language \"%.60s\"; choose from %s", name ? name : "",
                      list_names(&names, runtimes));
}

int mf_runtime_for_file(const mf_runtime **out, const mf_runtimes *runtimes, const char *file,
                        mf_error *err)
{
    if (search(out, runtimes, has_extension, file))
        return 0;
    mf_auto_buf mf_buf names = MF_BUF(1024);
    return mf_invalid(err, "cannot tell the language of %.200s; name it with -l, from %s", file,
                      list_names(&names, runtimes));
}

static bool take(const char **text, const char *placeholder)
{
    if (!mf_starts_with(*text, placeholder))
        return false;
    *text += strlen(placeholder);
    return true;
}

static void expand_word(mf_buf *out, const char *word, const char *file, const mf_limits *limits)
{
    const char *slash = strrchr(file, '/');
    const char *name = slash ? slash + 1 : file;
    const char *dot = strrchr(name, '.');
    while (*word) {
        if (take(&word, "{file}"))
            mf_buf_puts(out, file);
        else if (take(&word, "{stem}"))
            mf_buf_add(out, name, dot && dot != name ? (size_t)(dot - name) : strlen(name));
        else if (take(&word, "{cpus}"))
            mf_buf_printf(out, "%" PRId64, MF_MAX((limits->millicpus + 999) / 1000, 1));
        else if (take(&word, "{memory_mb}"))
            mf_buf_printf(out, "%" PRId64, limits->memory / MF_MIB);
        else
            mf_buf_add(out, word++, 1);
    }
}

int mf_runtime_expand(mf_strv *out, const mf_strv *words, const char *file, const mf_limits *limits)
{
    for (size_t i = 0; i < words->count; i++) {
        mf_auto_buf mf_buf word = MF_BUF(16 * MF_MIB);
        expand_word(&word, words->items[i], file ? file : "", limits);
        if (word.failed || mf_strv_add(out, mf_buf_text(&word)) < 0)
            return -1;
    }
    return 0;
}
