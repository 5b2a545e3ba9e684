#include "eval/memo.h"

#include "base/limits.h"

#define GENERATION_BYTES (4 * MF_MIB)
#define ENTRY_OVERHEAD 256

void mf_memo_free(mf_memo *memo)
{
    mf_json_release(&memo->recent);
    mf_json_release(&memo->older);
}

json_object *mf_memo_get(mf_memo *memo, const char *key)
{
    pthread_mutex_lock(&memo->lock);
    const char *text = mf_json_string(memo->recent, key);
    if (!text)
        text = mf_json_string(memo->older, key);
    json_object *verdict = text ? json_tokener_parse(text) : NULL;
    pthread_mutex_unlock(&memo->lock);
    return verdict;
}

void mf_memo_put(mf_memo *memo, const char *key, json_object *verdict)
{
    size_t len = 0;
    const char *text = mf_json_text(verdict, &len);
    pthread_mutex_lock(&memo->lock);
    if (!memo->recent || memo->recent_bytes > GENERATION_BYTES) {
        json_object_put(memo->older);
        memo->older = memo->recent;
        memo->recent = json_object_new_object();
        memo->recent_bytes = 0;
    }
    mf_json_set_string(memo->recent, key, text);
    memo->recent_bytes += len + ENTRY_OVERHEAD;
    pthread_mutex_unlock(&memo->lock);
}
