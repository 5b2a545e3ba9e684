#include "eval/problem.h"

#include "eval/formats.h"
#include "eval/score.h"

typedef struct {
    mf_problems *problems;
    const char *language;
} loading;

json_object *mf_problem_id(json_object *object)
{
    static const char *const names[] = {"task_id", "problem_id", "question_id", "name", "id"};
    for (size_t i = 0; i < MF_COUNT(names); i++) {
        json_object *id = NULL;
        /* Where the first is bad, a later one, such as a row's own id, names another problem. */
        if (json_object_object_get_ex(object, names[i], &id))
            return mf_id_text(id) ? id : NULL;
    }
    return NULL;
}

bool mf_problem_has_plus(const mf_problem *problem)
{
    return problem->method == MF_BY_REFERENCE || problem->plus_tests.len > 0;
}

static int add(void *context, json_object *object, const mf_record *record, mf_error *err)
{
    const loading *load = context;
    mf_problems *problems = load->problems;
    const char *id = json_object_get_string(mf_problem_id(object));
    if (!id)
        return mf_invalid(err,
                          "a problem needs a task_id, which is a string or digits with no point");
    if (mf_problems_find(problems, id))
        return mf_invalid(err, "there are two problems called %.200s", id);
    mf_problem *problem = MF_PUSH(problems->items, problems->count);
    if (!problem || mf_set_string(&problem->id, id) < 0)
        return mf_no_memory(err);
    mf_json_set_int(problems->index, mf_id_key(id), (int64_t)problems->count - 1);
    if (mf_format_read(problem, object, record, &problems->languages, load->language, err) < 0)
        return mf_context(err, "%.200s", id);
    if (!mf_strv_has(&problems->formats, problem->format) &&
        mf_strv_add(&problems->formats, problem->format) < 0)
        return mf_no_memory(err);
    mf_digest_add(&problems->digest, record->text.data, record->text.len);
    return 0;
}

int mf_problems_load(mf_problems *out, const char *path, const char *language,
                     const mf_cancel *cancel, mf_error *err)
{
    *out = (mf_problems){.index = json_object_new_object()};
    if (!out->index)
        return mf_no_memory(err);
    loading load = {out, language ? language : "python"};
    if (mf_languages_load(&out->languages, err) < 0 ||
        mf_records_each(path, add, &load, cancel, err) < 0)
        return -1;
    return out->count ? 0 : mf_invalid(err, "%s holds no problems", path);
}

static void free_problem(mf_problem *problem)
{
    mf_buf *texts[] = {&problem->prompt,     &problem->entry,    &problem->imports, &problem->tests,
                       &problem->plus_tests, &problem->solution, &problem->record};
    for (size_t i = 0; i < MF_COUNT(texts); i++)
        mf_buf_free(texts[i]);
    for (size_t i = 0; i < problem->case_count; i++) {
        mf_buf_free(&problem->cases[i].input);
        mf_buf_free(&problem->cases[i].expected);
    }
    free(problem->cases);
    free(problem->language_name);
    free(problem->id);
}

void mf_problems_free(mf_problems *problems)
{
    for (size_t i = 0; i < problems->count; i++)
        free_problem(&problems->items[i]);
    free(problems->items);
    json_object_put(problems->index);
    mf_strv_free(&problems->formats);
    mf_languages_free(&problems->languages);
    *problems = (mf_problems){0};
}

const mf_problem *mf_problems_find(const mf_problems *problems, const char *id)
{
    int64_t at = mf_json_int(problems->index, mf_id_key(id), -1);
    return at < 0 ? NULL : &problems->items[at];
}
