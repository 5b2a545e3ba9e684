/* Verdicts already reached, so that a sample which comes again is not run again. Thread-safe. */
#pragma once

#include "base/json.h"

#include <pthread.h>

typedef struct {
    pthread_mutex_t lock;
    json_object *recent, *older; /* key to JSON text */
    size_t recent_bytes;
} mf_memo;

#define MF_MEMO ((mf_memo){.lock = PTHREAD_MUTEX_INITIALIZER})
void mf_memo_free(mf_memo *memo);
/* A copy that the caller owns, or NULL. */
json_object *mf_memo_get(mf_memo *memo, const char *key);
/* Keeps a copy. The oldest are forgotten, so that memory is bounded. */
void mf_memo_put(mf_memo *memo, const char *key, json_object *verdict);
