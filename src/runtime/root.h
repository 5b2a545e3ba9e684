/* A root file system assembled from the host's Debian sources, for hosts with no registry. */
#pragma once

#include "runtime/layer.h"

/* Returns an open tar that holds `packages`, from the cache if it has a recent one; or -1. */
int mf_root_open(const mf_strv *packages, const mf_builder *builder, mf_error *err);
/* Deletes the cached roots, or only those too old to be used, and returns their size. */
int64_t mf_root_prune(bool all);
