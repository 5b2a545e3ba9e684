/* A root file system assembled from the host's Debian sources, for hosts with no registry. */
#pragma once

#include "runtime/layer.h"

/* Appends the entry for dpkg's status file, if any, that makes apt leave out recipe->without. */
void mf_root_stub(mf_buf *out, const mf_recipe *recipe);
/* Returns an open tar with all the recipe's packages, from the cache if it is recent; or -1. */
int mf_root_open(const mf_recipe *recipe, const mf_builder *builder, mf_error *err);
/* Deletes the cached roots, or only those too old to be used, and returns their size. */
int64_t mf_root_prune(bool all);
