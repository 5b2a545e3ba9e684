/* Containers started ahead of time for other processes: `mayfly warm`. */
#pragma once

#include "sandbox/client.h"

#define MF_SPARE_IDLE_MS (10 * INT64_C(60000))

/* Starts spares for jobs like this one until `count` are ready. */
int mf_spares_fill(mf_client *client, const mf_job *like, int64_t count, int64_t idle_ms,
                   const mf_cancel *cancel, mf_error *err);
/* Whether the client has claimed one. mf_spares_replace then starts another like it. */
bool mf_spares_claimed(const mf_client *client);
int mf_spares_replace(mf_client *client, mf_error *err);
/* Removes every spare that is not in use, and counts them. */
int mf_spares_stop(size_t *removed, mf_client *client, mf_error *err);
