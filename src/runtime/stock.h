/* The images that mayfly has made on an engine. */
#pragma once

#include "runtime/layer.h"

/*
 * A list, newest first, of objects with tag (null for what a killed build left), id, source, size,
 * created (seconds since 1970) and current: whether this mayfly would still use it.
 */
int mf_stock_list(json_object **out, mf_engine *engine, const mf_runtimes *runtimes, mf_error *err);

/*
 * Removes those that are not current, or all of them, and the cached root file systems. An image
 * that a container or another image needs is kept. Gives an object with removed and kept, both
 * lists of names, and cache_bytes.
 */
int mf_stock_prune(json_object **out, const mf_builder *builder, const mf_runtimes *runtimes,
                   bool all, mf_error *err);
