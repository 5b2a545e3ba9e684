#include "eval/score.h"

#include "base/limits.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* A sample chooses the name, so their number needs a bound. */
#define MAX_MODULES 10000
#define SHOWN_MODULES 10

void mf_scores_free(mf_scores *scores)
{
    for (size_t i = 0; i < scores->count; i++)
        free(scores->items[i].task_id);
    free(scores->items);
    json_object_put(scores->index);
    json_object_put(scores->missing_modules);
    *scores = (mf_scores){0};
}

const char *mf_id_text(json_object *id)
{
    if (json_object_is_type(id, json_type_string) || json_object_is_type(id, json_type_int))
        return json_object_get_string(id);
    return NULL;
}

const char *mf_id_key(const char *id)
{
    return strncasecmp(id, "mbpp/", strlen("mbpp/")) == 0 ? id + strlen("mbpp/") : id;
}

const char *mf_task_id(json_object *row)
{
    return mf_id_text(mf_json_get(row, "task_id"));
}

bool mf_row_judged(json_object *row)
{
    return json_object_is_type(mf_json_get(row, "passed"), json_type_boolean);
}

static mf_tally *find_or_add(mf_scores *scores, const char *task_id)
{
    int64_t at = mf_json_int(scores->index, mf_id_key(task_id), -1);
    if (at >= 0)
        return &scores->items[at];
    if (!scores->index)
        scores->index = json_object_new_object();
    mf_tally *tally = scores->index ? MF_PUSH(scores->items, scores->count) : NULL;
    if (!tally || mf_set_string(&tally->task_id, task_id) < 0)
        return NULL;
    mf_json_set_int(scores->index, mf_id_key(task_id), (int64_t)scores->count - 1);
    return tally;
}

static void count_module(mf_scores *scores, const char *name)
{
    if (!scores->missing_modules)
        scores->missing_modules = json_object_new_object();
    if (!scores->missing_modules)
        return;
    int64_t seen = mf_json_int(scores->missing_modules, name, 0);
    if (seen || json_object_object_length(scores->missing_modules) < MAX_MODULES)
        mf_json_set_int(scores->missing_modules, name, seen + 1);
}

int mf_scores_add(mf_scores *scores, json_object *row, mf_error *err)
{
    const char *task_id = mf_task_id(row);
    if (!task_id || !mf_row_judged(row)) {
        scores->unjudged++;
        return 0;
    }
    mf_tally *tally = find_or_add(scores, task_id);
    if (!tally)
        return mf_no_memory(err);
    bool has_plus = mf_json_get(row, "plus_passed") != NULL;
    bool passed = mf_json_bool(row, has_plus ? "base_passed" : "passed");
    bool plus_passed = has_plus ? mf_json_bool(row, "plus_passed") : passed;
    tally->samples++;
    tally->passed += passed;
    tally->plus_passed += plus_passed;
    scores->samples++;
    scores->passed += passed;
    scores->plus_passed += plus_passed;
    scores->has_plus |= has_plus;
    const char *module = mf_json_string(row, "missing_module");
    if (module)
        count_module(scores, module);
    return 0;
}

const mf_tally *mf_scores_fewest(const mf_scores *scores)
{
    const mf_tally *fewest = NULL;
    for (size_t i = 0; i < scores->count; i++)
        if (!fewest || scores->items[i].samples < fewest->samples)
            fewest = &scores->items[i];
    return fewest;
}

int mf_ks_parse(mf_ks *out, const char *text, mf_error *err)
{
    *out = (mf_ks){0};
    mf_auto_free char *copy = strdup(text);
    if (!copy)
        return mf_no_memory(err);
    char *rest = NULL;
    for (char *word = strtok_r(copy, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
        if (out->count == MF_COUNT(out->values))
            return mf_invalid(err, "-k takes at most %zu numbers", MF_COUNT(out->values));
        if (mf_parse_count(&out->values[out->count++], word, 1, 1000000000, err) < 0)
            return mf_context(err, "-k");
    }
    return out->count ? 0 : mf_invalid(err, "-k needs a list of numbers, such as " MF_DEFAULT_KS);
}

double mf_pass_at_k(int64_t n, int64_t c, int64_t k)
{
    if (n - c < k)
        return 1;
    if (k == 1)
        return (double)c / (double)n;
    /* C(n - c, k) / C(n, k), as a product that cannot overflow. */
    double none = 1;
    for (int64_t i = n - c + 1; i <= n; i++)
        none *= 1 - (double)k / (double)i;
    return 1 - none;
}

double mf_scores_pass_at(const mf_scores *scores, int64_t k, bool plus)
{
    const mf_tally *fewest = mf_scores_fewest(scores);
    if (!fewest || fewest->samples < k)
        return -1;
    double sum = 0;
    for (size_t i = 0; i < scores->count; i++) {
        const mf_tally *tally = &scores->items[i];
        sum += mf_pass_at_k(tally->samples, plus ? tally->plus_passed : tally->passed, k);
    }
    return sum / (double)scores->count;
}

mf_score_key mf_score_name(int64_t k, bool plus)
{
    mf_score_key key;
    snprintf(key.text, sizeof key.text, "%spass@%" PRId64, plus ? "plus_" : "", k);
    return key;
}

static void set_rates(json_object *out, const mf_scores *scores, const mf_ks *ks, bool plus)
{
    for (size_t i = 0; i < ks->count; i++) {
        double rate = mf_scores_pass_at(scores, ks->values[i], plus);
        if (rate >= 0)
            mf_json_set(out, mf_score_name(ks->values[i], plus).text,
                        mf_json_new_decimal(rate, 12));
    }
}

json_object *mf_commonest(json_object *counts, int kept)
{
    json_object *top = json_object_new_object();
    for (int i = 0; top && i < kept; i++) {
        const char *best = NULL;
        int64_t most = 0;
        mf_json_members(counts, member) {
            int64_t count = json_object_get_int64(member.val);
            if (count > most && !mf_json_get(top, member.key)) {
                best = member.key;
                most = count;
            }
        }
        if (!best)
            break;
        mf_json_set_int(top, best, most);
    }
    return top;
}

json_object *mf_scores_to_json(const mf_scores *scores, const mf_ks *ks)
{
    json_object *out = json_object_new_object();
    set_rates(out, scores, ks, false);
    if (scores->has_plus)
        set_rates(out, scores, ks, true);
    mf_json_set_int(out, "samples", scores->samples);
    mf_json_set_int(out, "passed", scores->passed);
    if (scores->has_plus)
        mf_json_set_int(out, "plus_passed", scores->plus_passed);
    mf_json_set_int(out, "problems", (int64_t)scores->count);
    mf_json_set_int(out, "unjudged", scores->unjudged);
    mf_json_set(out, "missing_modules", mf_commonest(scores->missing_modules, SHOWN_MODULES));
    return out;
}
