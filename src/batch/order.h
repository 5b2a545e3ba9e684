/*
 * Turns rows that finish in any order into JSON Lines in their own. A few small ones wait in
 * memory and the rest on disk, so memory does not grow with their number or size. One thread at a
 * time.
 */
#pragma once

#include "batch/row.h"

typedef struct mf_order mf_order;

/* `first` is the position of the first row. Unnamed files are made in `directory` when needed. */
mf_order *mf_order_new(int64_t first, const char *directory, mf_text_sink *sink, void *context);
void mf_order_free(mf_order *order);
/* Each position must come once. After a failure, only mf_order_free may be called. */
int mf_order_put(mf_order *order, int64_t position, json_object *row, mf_error *err);
