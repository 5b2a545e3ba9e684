/* Keeping secrets' values out of what comes back from a container. */
#pragma once

#include "sandbox/result.h"

#define MF_MASK_TEXT "***"

/* One stream or file being masked. Zero is a new one. Give it the same secrets at each call. */
typedef struct {
    struct mf_mask_search *search;
    bool found; /* a value has been seen */
} mf_mask;

/*
 * Appends data to `out` with each value replaced, holding back what is not yet certain. Values that
 * touch or overlap are replaced as one. With a NULL `out` it only sets `found`.
 */
int mf_mask_feed(mf_buf *out, mf_mask *mask, const mf_secret *secrets, size_t count,
                 const char *data, size_t len);
/*
 * Appends what was held back, unless out is NULL, and wipes the mask but for `found`. Pass NULL for
 * a stream that a limit cut short: its tail may be most of a value.
 */
int mf_mask_finish(mf_buf *out, mf_mask *mask);
/* Masks the rest of what a job can put in a result: file names, a wanted host and the error. */
int mf_mask_result(mf_result *result, const mf_secret *secrets, size_t count);
int mf_mask_egress(json_object *attempts, const mf_secret *secrets, size_t count);
