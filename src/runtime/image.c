#include "runtime/image.h"

#include "runtime/recipe.h"

#include <stdio.h>
#include <string.h>

/*
 * Nothing here runs any of the image's programs, so it needs no shell. NVIDIA's runtime, where it
 * is the engine's default, would give a container the host's GPUs because its image asks for them.
 */
#define CUSTOM_STEPS "ADD files.tar /\nENV NVIDIA_VISIBLE_DEVICES=void\n"

typedef struct {
    const char *reference, *id;
    bool flatten;
    const mf_recipe *recipe;
} custom_image;

static int make_custom(const mf_builder *builder, const char *tag, const void *context,
                       mf_error *err)
{
    const custom_image *custom = context;
    if (mf_layer_check_machine(builder, err) < 0)
        return -1;
    mf_progress_say(builder->progress, "adding the supervisor to %s, once", custom->reference);
    mf_auto_tar mf_tar files = {0};
    mf_recipe_add_helpers(&files, custom->recipe);
    mf_layer layer = {.tag = tag,
                      .from = custom->id,
                      .steps = CUSTOM_STEPS,
                      .files = &files,
                      .source = "image",
                      .needs = mf_asset_find("supervisor")->sha256};
    char steps[256];
    if (custom->flatten) {
        snprintf(steps, sizeof steps, "COPY --from=%s / /\n%s", custom->id, layer.steps);
        layer.from = NULL;
        layer.steps = steps;
    }
    return mf_layer_build(builder, &layer, err);
}

/*
 * FROM would run the image's ONBUILD triggers outside the sandbox, and a VOLUME cannot be unset: it
 * is writable and on the host's disk, or hides files if it is covered. Copying the files into an
 * empty image leaves both behind.
 */
static bool must_flatten(json_object *config)
{
    json_object *volumes = mf_json_get(config, "Volumes");
    return mf_json_length(mf_json_get(config, "OnBuild")) > 0 ||
           (json_object_is_type(volumes, json_type_object) && json_object_object_length(volumes));
}

static int check_platform(json_object *inspected, const char *reference, mf_error *err)
{
    const char *system = mf_json_string(inspected, "Os");
    const char *machine = mf_json_string(inspected, "Architecture");
    if (system && machine && strcmp(system, "linux") == 0 && strcmp(machine, MF_ARCHITECTURE) == 0)
        return 0;
    return mf_invalid(
        err,
        "the image %s is for %.20s/%.20s, and the sandbox needs linux/" MF_ARCHITECTURE
        "; build or pull it with --platform linux/" MF_ARCHITECTURE,
        reference, system ? system : "?", machine ? machine : "?");
}

static int ensure_custom(mf_image *out, const mf_builder *builder, const char *reference,
                         const mf_recipe *recipe, mf_error *err)
{
    mf_auto_json json_object *inspected = NULL;
    bool unreachable = false;
    if (mf_layer_fetch(&inspected, &unreachable, builder, reference, err) < 0 ||
        check_platform(inspected, reference, err) < 0)
        return -1;
    const custom_image custom = {reference, mf_json_string(inspected, "Id"),
                                 must_flatten(mf_json_get(inspected, "Config")), recipe};

    /* By id, so a tag that has moved gets a new layer. */
    mf_auto_buf mf_buf inputs = MF_BUF(MF_MIB);
    mf_buf_printf(&inputs, "%s %d " CUSTOM_STEPS, custom.id, custom.flatten);
    mf_recipe_hash_helpers(&inputs, recipe);
    const mf_layer_maker maker = {.make = make_custom, .context = &custom};
    if (mf_layer_name(out, "image", "", &inputs, err) < 0 ||
        mf_layer_ensure(out, builder, &maker, err) < 0 ||
        mf_image_read_config(out, inspected, err) < 0)
        return -1;
    mf_strv_free(&out->volumes);
    return 0;
}

int mf_image_ensure(mf_image *out, mf_engine *engine, const mf_runtime *runtime, const char *custom,
                    const mf_progress *progress, const mf_cancel *cancel, mf_error *err)
{
    const mf_builder builder = {engine, progress, cancel};
    *out = (mf_image){0};
    int status = custom ? ensure_custom(out, &builder, custom, &runtime->recipe, err)
                        : mf_recipe_top(out, &builder, runtime, err);
    if (status < 0)
        mf_image_free(out);
    return status;
}

void mf_image_free(mf_image *image)
{
    mf_strv_free(&image->env);
    mf_strv_free(&image->volumes);
    *image = (mf_image){0};
}
