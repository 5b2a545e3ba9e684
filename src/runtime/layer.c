#include "runtime/layer.h"

#include "base/codec.h"
#include "base/dirs.h"
#include "runtime/transcript.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#define SWEEP_TRIES 10
#define SWEEP_PAUSE_MS 200

int mf_layer_name(mf_image *image, const char *name, const char *kind, const mf_buf *inputs,
                  mf_error *err)
{
    if (inputs->failed)
        return mf_no_memory(err);
    char hash[MF_SHA256_HEX];
    mf_sha256_hex(hash, mf_buf_text(inputs), inputs->len);
    /* With no slash it is no name that anyone could register on Docker Hub. */
    snprintf(image->tag, sizeof image->tag, "mayfly-%s:%s%.20s", name, kind, hash);
    return 0;
}

int mf_image_read_config(mf_image *image, json_object *inspected, mf_error *err)
{
    json_object *config = mf_json_get(inspected, "Config");
    mf_strv_free(&image->env);
    mf_strv_free(&image->volumes);
    mf_json_each(mf_json_get(config, "Env"), item) {
        const char *variable = json_object_get_string(item);
        if (variable && strchr(variable, '=') && mf_strv_add(&image->env, variable) < 0)
            return mf_no_memory(err);
    }
    mf_json_members(mf_json_get(config, "Volumes"), volume)
        if (mf_strv_add(&image->volumes, volume.key) < 0)
            return mf_no_memory(err);
    return 0;
}

/* 1 if it is there, 0 if it is not. */
static int find(mf_image *image, mf_engine *engine, const char *source, mf_error *err)
{
    mf_auto_json json_object *found = NULL;
    mf_error why = {0};
    if (mf_image_inspect(&found, engine, image->tag, &why) < 0)
        return why.code == MAYFLY_ENOTFOUND ? 0 : mf_fail(err, why.code, "%s", why.message);
    const char *id = mf_json_string(found, "Id");
    if (!id)
        return mf_fail(err, MAYFLY_EENGINE, "the engine gave no id for %s", image->tag);
    json_object *labels = mf_json_get(mf_json_get(found, "Config"), "Labels");
    const char *made_by = mf_json_string(labels, MF_LABEL_SOURCE);
    if (source && (!made_by || strcmp(made_by, source) != 0))
        return 0;
    snprintf(image->id.text, sizeof image->id.text, "%s", id);
    return mf_image_read_config(image, found, err) < 0 ? -1 : 1;
}

int mf_layer_ensure(mf_image *image, const mf_builder *builder, const mf_layer_maker *maker,
                    mf_error *err)
{
    int found = find(image, builder->engine, maker->source, err);
    if (found != 0)
        return found < 0 ? -1 : 0;

    char name[1024];
    snprintf(name, sizeof name, "%s %s", image->tag, mf_engine_host(builder->engine));
    mf_auto_close int lock = -1;
    if (mf_cache_lock(&lock, name, builder->progress, builder->cancel, err) < 0)
        return -1;
    found = find(image, builder->engine, maker->source, err);
    if (found == 0 && maker->make(builder, image->tag, maker->context, err) < 0)
        return -1;
    if (found == 0)
        found = find(image, builder->engine, NULL, err);
    if (found == 0)
        return mf_fail(err, MAYFLY_EENGINE, "%s was removed as soon as it was built", image->tag);
    return found < 0 ? -1 : 0;
}

/* Removes the steps that one build had finished. The engine may still be stopping the last. */
static void sweep(mf_engine *engine, const char *build_label)
{
    for (int try = 0; try < SWEEP_TRIES; try++) {
        mf_wait(-1, 0, mf_now_ms() + SWEEP_PAUSE_MS, NULL, NULL);
        mf_auto_json json_object *images = NULL;
        if (mf_image_list(&images, engine, build_label, NULL) < 0 || !mf_json_length(images))
            return;
        mf_json_each(images, image)
            if (mf_json_string(image, "Id"))
                mf_image_remove(engine, mf_json_string(image, "Id"), NULL);
    }
}

static int write_context(mf_tar *context, const mf_layer *layer, const char *build_label,
                         mf_error *err)
{
    /* The labels come first, so that even an unfinished step has them. */
    mf_auto_buf mf_buf text = MF_BUF(MF_MIB);
    mf_buf_printf(&text, "FROM %s\nLABEL " MF_LABEL "=image " MF_LABEL_TAG "=%s %s",
                  layer->from ? layer->from : "scratch", layer->tag, build_label);
    if (layer->needs)
        mf_buf_printf(&text, " " MF_LABEL_NEEDS "=%s", layer->needs);
    if (layer->source)
        mf_buf_printf(&text, " " MF_LABEL_SOURCE "=%s", layer->source);
    mf_buf_printf(&text, "\n%s%s", layer->root_fd ? "ADD root.tar /\n" : "", layer->steps);
    if (text.failed)
        return mf_no_memory(err);
    mf_tar_add_text(context, "Dockerfile", text.data);
    if (layer->root_fd)
        mf_tar_add_fd(context, "root.tar", 0644, *layer->root_fd);
    if (layer->files) {
        int fd = mf_tar_finish(layer->files, err);
        if (fd < 0)
            return -1;
        mf_tar_add_fd(context, "files.tar", 0644, fd);
    }
    return mf_tar_finish(context, err);
}

int mf_layer_build(const mf_builder *builder, const mf_layer *layer, mf_error *err)
{
    /* Unique, so that this build shares no step with another and may remove its own. */
    char nonce[17];
    if (mf_random_hex(nonce, sizeof nonce, err) < 0)
        return -1;
    char build_label[64];
    snprintf(build_label, sizeof build_label, "mayfly.build=%s", nonce);

    mf_auto_tar mf_tar context = {0};
    mf_transcript transcript = {.progress = builder->progress};
    const mf_build build = {
        .tag = layer->tag,
        .context_fd = write_context(&context, layer, build_label, err),
        .network = layer->network,
        .progress = &(mf_progress){mf_transcript_line, &transcript},
    };
    if (build.context_fd < 0)
        return -1;
    mf_image_id id;
    if (mf_image_build(&id, builder->engine, &build, builder->cancel, err) == 0)
        return 0;
    if (!mf_cancel_raised(builder->cancel))
        mf_transcript_replay(&transcript);
    sweep(builder->engine, build_label);
    return mf_context(err, "cannot build %s", layer->tag);
}

int mf_layer_check_machine(const mf_builder *builder, mf_error *err)
{
    json_object *info = NULL;
    struct utsname host;
    if (mf_engine_info(&info, builder->engine, builder->cancel, err) < 0)
        return -1;
    const char *machine = mf_json_string(info, "Architecture");
    if (!machine || uname(&host) < 0 || strcmp(machine, host.machine) == 0 ||
        strcmp(machine, MF_ARCHITECTURE) == 0)
        return 0;
    return mf_fail(err, MAYFLY_EENGINE,
                   "the engine runs on %s, but this mayfly is for %s; use a build for %s", machine,
                   host.machine, machine);
}

int mf_layer_fetch(json_object **out, bool *unreachable, const mf_builder *builder,
                   const char *reference, mf_error *err)
{
    mf_engine *engine = builder->engine;
    mf_error why = {0};
    if (mf_image_inspect(out, engine, reference, &why) < 0) {
        if (why.code != MAYFLY_ENOTFOUND)
            return mf_fail(err, why.code, "%s", why.message);
        if (mf_image_pull(unreachable, engine, reference, builder->progress, builder->cancel, err) <
                0 ||
            mf_image_inspect(out, engine, reference, err) < 0)
            return -1;
    }
    /* It goes into a Dockerfile. */
    const char *id = mf_json_string(*out, "Id");
    if (!id || !*id || id[strspn(id, "sh:0123456789abcdef")])
        return mf_fail(err, MAYFLY_EENGINE, "the engine gave no id for %s", reference);
    return 0;
}
