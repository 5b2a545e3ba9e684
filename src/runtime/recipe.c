#include "runtime/recipe.h"

#include "base/text.h"
#include "runtime/root.h"

#include <stdio.h>
#include <string.h>

#define BASE_STEPS "image/build/base.Dockerfile"
#define BASE_SCRIPT "image/build/base.sh"
#define TOP_STEPS "image/build/top.Dockerfile"
#define HELPERS "image/helpers/"
#define BUILD_DIR "/opt/mayfly/build/"
#define MAX_TEXT (4 * MF_MIB)

#define REGISTRY "registry"
#define PACKAGES "packages"

/* NULL leaves the choice open. */
static int chosen_source(const char **out, mf_error *err)
{
    const char *source = getenv("MAYFLY_IMAGE_SOURCE");
    *out = source && *source ? source : NULL;
    if (*out && strcmp(source, REGISTRY) != 0 && strcmp(source, PACKAGES) != 0)
        return mf_invalid(err, "MAYFLY_IMAGE_SOURCE is \"%.40s\"; set it to %s or %s, or unset it",
                          source, REGISTRY, PACKAGES);
    return 0;
}

const mf_asset *mf_recipe_script(const char *name)
{
    char path[128];
    snprintf(path, sizeof path, "image/prepare/%s.sh", name);
    return mf_asset_find(path);
}

static bool in_folder(const mf_asset *asset, const char *folder)
{
    if (!mf_starts_with(asset->name, HELPERS))
        return false;
    const char *path = asset->name + strlen(HELPERS);
    return mf_starts_with(path, folder) && path[strlen(folder)] == '/';
}

bool mf_recipe_has_helpers(const char *folder)
{
    for (const mf_asset *asset = mf_assets; asset->name; asset++)
        if (in_folder(asset, folder))
            return true;
    return false;
}

static bool is_helper(const mf_recipe *recipe, const mf_asset *asset)
{
    for (size_t i = 0; i < recipe->helpers.count; i++)
        if (in_folder(asset, recipe->helpers.items[i]))
            return true;
    return false;
}

void mf_recipe_hash_helpers(mf_buf *inputs, const mf_recipe *recipe)
{
    mf_buf_puts(inputs, mf_asset_find("supervisor")->sha256);
    for (const mf_asset *asset = mf_assets; asset->name; asset++)
        if (is_helper(recipe, asset))
            mf_buf_printf(inputs, "%s %s", asset->name, asset->sha256);
}

void mf_recipe_add_helpers(mf_tar *files, const mf_recipe *recipe)
{
    const mf_asset *supervisor = mf_asset_find("supervisor");
    mf_tar_add_dir(files, "/opt/mayfly", 0755);
    mf_tar_add(files, MF_SUPERVISOR_PATH, 0755, supervisor->data, supervisor->size);
    mf_tar_add_dir(files, "/work", 0755);
    mf_tar_add_dir(files, "/tmp", 01777);
    mf_tar_add_dir(files, "/run/secrets", 0700);
    for (const mf_asset *asset = mf_assets; asset->name; asset++) {
        if (!is_helper(recipe, asset))
            continue;
        char path[512];
        snprintf(path, sizeof path, "/opt/mayfly/%s", asset->name + strlen(HELPERS));
        unsigned mode = mf_starts_with(asset->data, "#!") ? 0755 : 0644;
        mf_tar_add(files, path, mode, asset->data, asset->size);
    }
}

static void add_list(mf_buf *inputs, const mf_strv *list)
{
    mf_buf_printf(inputs, "[%zu]", list->count);
    for (size_t i = 0; i < list->count; i++)
        mf_buf_add(inputs, list->items[i], strlen(list->items[i]) + 1);
}

/* The route is no input: an image that was saved on one host must be found on any other. */
static void add_base_inputs(mf_buf *inputs, const mf_recipe *recipe)
{
    mf_buf_printf(inputs, "%s %s %s", recipe->base, mf_asset_find(BASE_STEPS)->sha256,
                  mf_asset_find(BASE_SCRIPT)->sha256);
    add_list(inputs, &recipe->base_packages);
    add_list(inputs, &recipe->packages);
    mf_root_stub(inputs, recipe);
    add_list(inputs, &recipe->setup);
    for (size_t i = 0; i < recipe->prepare.count; i++)
        mf_buf_puts(inputs, mf_recipe_script(recipe->prepare.items[i])->sha256);
}

int mf_recipe_name_base(mf_image *out, const mf_runtime *runtime, mf_error *err)
{
    mf_auto_buf mf_buf inputs = MF_BUF(MAX_TEXT);
    add_base_inputs(&inputs, &runtime->recipe);
    return mf_layer_name(out, runtime->name, "base-", &inputs, err);
}

int mf_recipe_name_top(mf_image *out, const mf_runtime *runtime, mf_error *err)
{
    mf_auto_buf mf_buf inputs = MF_BUF(MAX_TEXT);
    add_base_inputs(&inputs, &runtime->recipe);
    add_list(&inputs, &runtime->recipe.finish);
    mf_buf_puts(&inputs, mf_asset_find(TOP_STEPS)->sha256);
    mf_recipe_hash_helpers(&inputs, &runtime->recipe);
    return mf_layer_name(out, runtime->name, "", &inputs, err);
}

static void add_joined(mf_tar *files, const char *path, const mf_strv *list, const char *between)
{
    mf_auto_buf mf_buf text = MF_BUF(MAX_TEXT);
    for (size_t i = 0; i < list->count; i++)
        mf_buf_printf(&text, "%s%s", i ? between : "", list->items[i]);
    if (text.failed)
        mf_error_set(&files->error, MAYFLY_ESYSTEM, "out of memory");
    mf_tar_add_text(files, path, mf_buf_text(&text));
}

/* apt must find the entry before it installs anything. As JSON, it is one word of the command. */
static void add_stub_step(mf_buf *steps, const mf_recipe *recipe)
{
    mf_auto_buf mf_buf stub = MF_BUF(MAX_TEXT);
    mf_root_stub(&stub, recipe);
    mf_auto_json json_object *word = json_object_new_string(mf_buf_text(&stub));
    mf_buf_printf(steps,
                  "RUN [\"/bin/sh\", \"-c\", \"echo \\\"$0\\\" >>/var/lib/dpkg/status\", %s]\n",
                  mf_json_text(word, NULL));
    steps->failed |= stub.failed;
}

/* `layer` says where to start, and `packages` what is still to be installed there. */
static int build_base(const mf_builder *builder, mf_layer layer, const mf_recipe *recipe,
                      const mf_strv *packages, mf_error *err)
{
    mf_auto_tar mf_tar files = {0};
    mf_tar_add_text(&files, BUILD_DIR "base.sh", mf_asset_find(BASE_SCRIPT)->data);
    add_joined(&files, BUILD_DIR "packages", packages, " ");
    for (size_t i = 0; i < recipe->prepare.count; i++) {
        char path[64];
        snprintf(path, sizeof path, BUILD_DIR "step-%06zu", i);
        mf_tar_add_text(&files, path, mf_recipe_script(recipe->prepare.items[i])->data);
    }
    add_joined(&files, BUILD_DIR "step-setup", &recipe->setup, "\n");
    mf_auto_buf mf_buf steps = MF_BUF(MAX_TEXT);
    if (packages->count && recipe->without.count)
        add_stub_step(&steps, recipe);
    mf_buf_puts(&steps, mf_asset_find(BASE_STEPS)->data);
    if (steps.failed)
        return mf_no_memory(err);
    layer.steps = steps.data;
    layer.files = &files;
    layer.network = packages->count > 0 || recipe->setup.count > 0;
    return mf_layer_build(builder, &layer, err);
}

static int base_from_packages(const mf_builder *builder, const char *tag, const mf_recipe *recipe,
                              mf_error *err)
{
    mf_auto_close int root = mf_root_open(recipe, builder, err);
    if (root < 0)
        return -1;
    const mf_layer layer = {.tag = tag, .root_fd = &root, .source = PACKAGES};
    return build_base(builder, layer, recipe, &(mf_strv){0}, err);
}

int mf_recipe_reference(mf_buf *out, const char *base, const char *mirror, mf_error *err)
{
    size_t first = strcspn(base, "/");
    bool official = !base[first];
    bool names_host =
        !official && (strcspn(base, ".:") < first || mf_starts_with(base, "localhost/"));
    if (mirror && *mirror && !names_host) {
        const char *scheme = strstr(mirror, "://");
        const char *host = scheme ? scheme + 3 : mirror;
        size_t len = strspn(host, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789._-:/[]");
        size_t host_len = strcspn(host, "/");
        /* Docker would take any other first part for an account on Docker Hub. */
        if (host[len] || (strcspn(host, ".:") >= host_len && !mf_starts_with(host, "localhost")))
            return mf_invalid(err, "MAYFLY_REGISTRY must be HOST[:PORT][/PATH], with a dot or a "
                                   "port in HOST");
        while (host[len - 1] == '/')
            len--;
        mf_buf_printf(out, "%.*s/%s", (int)len, host, official ? "library/" : "");
    }
    return mf_buf_puts(out, base) < 0 || out->failed ? mf_no_memory(err) : 0;
}

static int make_base(const mf_builder *builder, const char *tag, const void *context, mf_error *err)
{
    const mf_runtime *runtime = context;
    const mf_recipe *recipe = &runtime->recipe;
    const char *source = NULL;
    if (chosen_source(&source, err) < 0)
        return -1;
    if (source && strcmp(source, PACKAGES) == 0) {
        mf_progress_say(builder->progress, "building the %s image from Debian's packages, once",
                        runtime->name);
        return base_from_packages(builder, tag, recipe, err);
    }

    mf_auto_buf mf_buf reference = MF_BUF(4096);
    if (mf_recipe_reference(&reference, recipe->base, getenv("MAYFLY_REGISTRY"), err) < 0)
        return -1;
    mf_progress_say(builder->progress, "building the %s image on %s, once", runtime->name,
                    reference.data);
    mf_auto_json json_object *pulled = NULL;
    bool unreachable = false;
    mf_error why = {0};
    if (mf_layer_fetch(&pulled, &unreachable, builder, reference.data, &why) == 0) {
        if (mf_json_length(mf_json_get(mf_json_get(pulled, "Config"), "OnBuild")))
            return mf_invalid(err, "the base %s has ONBUILD triggers; use --image for it",
                              recipe->base);
        const mf_layer layer = {
            .tag = tag, .from = mf_json_string(pulled, "Id"), .source = REGISTRY};
        return build_base(builder, layer, recipe, &recipe->packages, err);
    }
    if (source || !unreachable)
        return mf_fail(err, why.code == MAYFLY_ENOTFOUND ? MAYFLY_EENGINE : why.code, "%s",
                       why.message);
    mf_progress_say(builder->progress, "%s", why.message);
    mf_progress_say(builder->progress,
                    "no registry answers, so the image is assembled from Debian's packages");
    return base_from_packages(builder, tag, recipe, err);
}

int mf_recipe_base(mf_image *out, const mf_builder *builder, const mf_runtime *runtime,
                   mf_error *err)
{
    mf_layer_maker maker = {.make = make_base, .context = runtime};
    if (chosen_source(&maker.source, err) < 0 || mf_recipe_name_base(out, runtime, err) < 0)
        return -1;
    return mf_layer_ensure(out, builder, &maker, err);
}

static int make_top(const mf_builder *builder, const char *tag, const void *context, mf_error *err)
{
    const mf_runtime *runtime = context;
    mf_auto_image mf_image base = {0};
    if (mf_layer_check_machine(builder, err) < 0 ||
        mf_recipe_base(&base, builder, runtime, err) < 0)
        return -1;

    mf_auto_tar mf_tar files = {0};
    add_joined(&files, "/opt/mayfly/finish", &runtime->recipe.finish, "\n");
    mf_recipe_add_helpers(&files, &runtime->recipe);
    const mf_layer layer = {
        .tag = tag, .from = base.id.text, .steps = mf_asset_find(TOP_STEPS)->data, .files = &files};
    return mf_layer_build(builder, &layer, err);
}

int mf_recipe_top(mf_image *out, const mf_builder *builder, const mf_runtime *runtime,
                  mf_error *err)
{
    mf_layer_maker maker = {.make = make_top, .context = runtime};
    if (chosen_source(&maker.source, err) < 0 || mf_recipe_name_top(out, runtime, err) < 0)
        return -1;
    return mf_layer_ensure(out, builder, &maker, err);
}
