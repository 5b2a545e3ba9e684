#include "batch/runfile.h"

#include "base/io.h"
#include "batch/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

int mf_runfile_new(json_object **out, const mf_run *run, bool streamed, mf_error *err)
{
    mf_auto_json json_object *file = json_object_new_object();
    mf_json_set_int(file, "format", MF_RUN_FORMAT);
    mf_json_set_string(file, "mayfly", MAYFLY_VERSION);
    mf_json_set_string(file, "kind", run->kind);
    json_object *input = mf_json_set(file, "input", json_object_new_object());
    mf_json_set_string(input, "name", run->input);
    mf_json_set_bool(input, "streamed", streamed);
    json_object *shard = mf_json_set(file, "shard", json_object_new_object());
    mf_json_set_int(shard, "index", run->shard.index);
    mf_json_set_int(shard, "count", MF_MAX(run->shard.count, 1));
    json_object *settings = mf_json_set(file, "settings", json_object_new_object());
    mf_json_set(file, "about", json_object_get(run->about));
    if (!input || !shard || !settings || !mf_json_set(file, "images", json_object_new_array()))
        return mf_no_memory(err);
    if (mf_settings_describe(settings, run, err) < 0)
        return -1;
    *out = mf_steal(&file);
    return 0;
}

/* Beside the file itself, by whatever link it was reached. */
static void locate(mf_buf *out, const char *results)
{
    mf_auto_free char *real = realpath(results, NULL);
    mf_buf_printf(out, "%s" MF_RUN_SUFFIX, real ? real : results);
}

int mf_runfile_read(json_object **out, const char *results, mf_error *err)
{
    *out = NULL;
    mf_auto_buf mf_buf path = MF_BUF(PATH_MAX);
    locate(&path, results);
    mf_auto_buf mf_buf text = MF_BUF(16 * MF_MIB);
    if (mf_read_file(&text, mf_buf_text(&path), err) < 0)
        return errno == ENOENT ? 0 : -1;
    mf_auto_json json_object *file = NULL;
    if (mf_json_parse(&file, text.data, text.len, err) < 0)
        return mf_context(err, "%s", path.data);
    if (mf_json_int(file, "format", 0) > MF_RUN_FORMAT)
        return mf_invalid(err, "%s was written by a later mayfly; use that one", path.data);
    mf_shard shard = mf_runfile_shard(file);
    if (!mf_json_string(file, "kind") || shard.index < 0 || shard.index >= shard.count ||
        shard.count > MF_MAX_SHARDS)
        return mf_invalid(err, "%s does not describe a run", path.data);
    *out = mf_steal(&file);
    return 0;
}

int mf_runfile_write(json_object *file, const char *results, mf_error *err)
{
    mf_auto_buf mf_buf path = MF_BUF(PATH_MAX);
    mf_auto_buf mf_buf draft = MF_BUF(PATH_MAX);
    locate(&path, results);
    mf_buf_printf(&draft, "%s.new", mf_buf_text(&path));
    const char *text = json_object_to_json_string_ext(
        file, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE);
    if (!text || path.failed || draft.failed)
        return mf_no_memory(err);
    mf_auto_close int fd =
        open(draft.data, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (fd >= 0 && dprintf(fd, "%s\n", text) > 0 && fsync(fd) == 0 &&
        rename(draft.data, path.data) == 0)
        return 0;
    mf_error_set_errno(err, MAYFLY_ESYSTEM, "cannot write %s", path.data);
    unlink(draft.data);
    return -1;
}

static const char *first_difference(json_object *these, json_object *those)
{
    mf_json_members(these, member) {
        if (!json_object_equal(member.val, mf_json_get(those, member.key)))
            return member.key;
    }
    return NULL;
}

static const char *shown(json_object *value)
{
    return value ? mf_json_text(value, NULL) : "not set";
}

static int compare_settings(json_object *earlier, json_object *later, mf_error *err)
{
    const char *key = first_difference(earlier, later);
    if (!key)
        key = first_difference(later, earlier);
    if (!key)
        return 0;
    return mf_invalid(err, "the %s changed from %.200s to %.200s", key,
                      shown(mf_json_get(earlier, key)), shown(mf_json_get(later, key)));
}

int mf_runfile_compare(json_object *earlier, json_object *later, mf_error *err)
{
    const char *kind = mf_json_string(earlier, "kind");
    if (strcmp(kind, mf_json_string(later, "kind")) != 0)
        return mf_invalid(err, "it was begun by `mayfly %s`", kind);
    const char *before = mf_json_string(mf_json_get(earlier, "input"), "sha256");
    const char *now = mf_json_string(mf_json_get(later, "input"), "sha256");
    if (before && now && strcmp(before, now) != 0)
        return mf_invalid(err, "the input has changed");
    return compare_settings(mf_json_get(earlier, "settings"), mf_json_get(later, "settings"), err);
}

mf_shard mf_runfile_shard(json_object *file)
{
    json_object *shard = mf_json_get(file, "shard");
    return (mf_shard){mf_json_int(shard, "index", 0), mf_json_int(shard, "count", 1)};
}

int64_t mf_shard_rows(mf_shard shard, int64_t records)
{
    return records / shard.count + (shard.index < records % shard.count);
}

int64_t mf_runfile_rows(json_object *file)
{
    int64_t records = mf_json_int(mf_json_get(file, "input"), "records", -1);
    return records < 0 ? -1 : mf_shard_rows(mf_runfile_shard(file), records);
}
