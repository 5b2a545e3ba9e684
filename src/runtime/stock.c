#include "runtime/stock.h"

#include "base/text.h"
#include "runtime/recipe.h"
#include "runtime/root.h"

#include <string.h>
#include <time.h>

/* An untagged image that is younger than this may be a step of a build that is still running. */
#define BUILD_TIME_S ((int64_t)60 * 60)

static int current_tags(mf_strv *out, const mf_runtimes *runtimes, mf_error *err)
{
    for (size_t i = 0; i < runtimes->count; i++) {
        mf_image base = {0};
        mf_image top = {0};
        if (mf_recipe_name_base(&base, &runtimes->items[i], err) < 0 ||
            mf_recipe_name_top(&top, &runtimes->items[i], err) < 0)
            return -1;
        if (mf_strv_add(out, base.tag) < 0 || mf_strv_add(out, top.tag) < 0)
            return mf_no_memory(err);
    }
    return 0;
}

/* Labels are inherited, so an image that a user built on ours or renamed has them, but is theirs.
 */
static bool is_ours(const char **tag, json_object *image)
{
    const char *labelled = mf_json_string(mf_json_get(image, "Labels"), MF_LABEL_TAG);
    bool named = false;
    *tag = NULL;
    if (!labelled || !mf_json_string(image, "Id"))
        return false;
    mf_json_each(mf_json_get(image, "RepoTags"), item) {
        const char *name = item ? json_object_get_string(item) : "<none>";
        if (strcmp(name, labelled) == 0)
            *tag = labelled;
        named |= !mf_starts_with(name, "<none>");
    }
    return *tag || !named;
}

/* A layer on a runtime's image lasts as long as that; one on a user's, as long as the supervisor.
 */
static bool is_current(const char *tag, json_object *labels, const mf_strv *tags)
{
    const char *needs = mf_json_string(labels, MF_LABEL_NEEDS);
    return tag && (mf_strv_has(tags, tag) ||
                   (needs && (mf_strv_has(tags, needs) ||
                              strcmp(needs, mf_asset_find("supervisor")->sha256) == 0)));
}

static int newest_first(const void *a, const void *b)
{
    int64_t first = mf_json_int(*(json_object *const *)a, "created", 0);
    int64_t second = mf_json_int(*(json_object *const *)b, "created", 0);
    return (first < second) - (first > second);
}

int mf_stock_list(json_object **out, mf_engine *engine, const mf_runtimes *runtimes, mf_error *err)
{
    mf_auto_strv mf_strv tags = {0};
    mf_auto_json json_object *images = NULL;
    if (current_tags(&tags, runtimes, err) < 0 || mf_image_list(&images, engine, MF_LABEL, err) < 0)
        return -1;
    *out = json_object_new_array();
    if (!*out)
        return mf_no_memory(err);
    mf_json_each(images, image) {
        const char *tag = NULL;
        if (!is_ours(&tag, image))
            continue;
        json_object *labels = mf_json_get(image, "Labels");
        json_object *row = mf_json_push(*out, json_object_new_object());
        mf_json_set_string(row, "tag", tag);
        mf_json_set_string(row, "id", mf_json_string(image, "Id"));
        mf_json_set_string(row, "source", mf_json_string(labels, MF_LABEL_SOURCE));
        mf_json_set_int(row, "size", mf_json_int(image, "Size", 0));
        mf_json_set_int(row, "created", mf_json_int(image, "Created", 0));
        mf_json_set_bool(row, "current", is_current(tag, labels, &tags));
    }
    json_object_array_sort(*out, newest_first);
    return 0;
}

static bool is_unwanted(json_object *row, bool all)
{
    if (all || mf_json_string(row, "tag"))
        return all || !mf_json_bool(row, "current");
    return time(NULL) - mf_json_int(row, "created", 0) > BUILD_TIME_S;
}

int mf_stock_prune(json_object **out, const mf_builder *builder, const mf_runtimes *runtimes,
                   bool all, mf_error *err)
{
    mf_auto_json json_object *rows = NULL;
    if (mf_stock_list(&rows, builder->engine, runtimes, err) < 0)
        return -1;
    mf_auto_strv mf_strv removed = {0};
    mf_auto_strv mf_strv kept = {0};
    mf_json_each(rows, row) {
        if (mf_cancel_raised(builder->cancel))
            return mf_cancelled(err);
        if (!is_unwanted(row, all))
            continue;
        const char *name = mf_json_string(row, mf_json_string(row, "tag") ? "tag" : "id");
        mf_error why = {0};
        bool gone =
            mf_image_remove(builder->engine, name, &why) == 0 || why.code == MAYFLY_ENOTFOUND;
        if (!gone)
            mf_progress_say(builder->progress, "kept %s: %s", name, why.message);
        if (mf_strv_add(gone ? &removed : &kept, name) < 0)
            return mf_no_memory(err);
    }
    *out = json_object_new_object();
    if (!*out)
        return mf_no_memory(err);
    mf_json_set(*out, "removed", mf_json_new_strings(&removed));
    mf_json_set(*out, "kept", mf_json_new_strings(&kept));
    mf_json_set_int(*out, "cache_bytes", mf_root_prune(true));
    return 0;
}
