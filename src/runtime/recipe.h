/* The two layers of a runtime's image: a slow base, and a quick top that holds the supervisor. */
#pragma once

#include "base/assets.h"
#include "runtime/layer.h"

/* The script of this name in image/prepare, or NULL. */
const mf_asset *mf_recipe_script(const char *name);
/* Whether image/helpers has this folder. */
bool mf_recipe_has_helpers(const char *folder);

/* The supervisor, the mount points and the recipe's helpers: their files, and their hashes. */
void mf_recipe_add_helpers(mf_tar *files, const mf_recipe *recipe);
void mf_recipe_hash_helpers(mf_buf *inputs, const mf_recipe *recipe);

/* Both set only the tag, and ask the engine nothing. */
int mf_recipe_name_base(mf_image *out, const mf_runtime *runtime, mf_error *err);
int mf_recipe_name_top(mf_image *out, const mf_runtime *runtime, mf_error *err);

int mf_recipe_base(mf_image *out, const mf_builder *builder, const mf_runtime *runtime,
                   mf_error *err);
int mf_recipe_top(mf_image *out, const mf_builder *builder, const mf_runtime *runtime,
                  mf_error *err);

/* Appends the reference to pull for a pinned base: from `mirror`, unless that is NULL or empty. */
int mf_recipe_reference(mf_buf *out, const char *base, const char *mirror, mf_error *err);
