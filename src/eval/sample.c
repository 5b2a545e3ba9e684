#include "eval/sample.h"

#include "eval/chat.h"

#include <string.h>

typedef struct {
    const char *name;
    bool may_be_whole;
} field;

static const field fields[] = {
    {"solution", true}, {"completion", false}, {"generation", false}, {"code", true}};

void mf_sample_free(mf_sample_code *sample)
{
    mf_buf_free(&sample->code);
}

static const field *find_field(json_object *object)
{
    const field *null = NULL;
    for (const field *f = fields; f < fields + MF_COUNT(fields); f++) {
        json_object *value = NULL;
        if (!json_object_object_get_ex(object, f->name, &value))
            continue;
        /* A row made from an MBPP problem has that problem's own solution in `code`. */
        if (value)
            return null && strcmp(f->name, "code") == 0 ? null : f;
        null = f;
    }
    return null;
}

static void fit(mf_sample_code *sample, const mf_problem *problem, bool may_be_whole)
{
    const char *code = mf_buf_text(&sample->code);
    const mf_buf *prompt = &problem->prompt;
    if (!problem->continued) {
        sample->whole = true;
    } else if (!sample->extracted && prompt->len && strncmp(code, prompt->data, prompt->len) == 0) {
        mf_buf_drop(&sample->code, prompt->len);
    } else if (may_be_whole) {
        sample->whole = mf_find_definition(problem->language, code, mf_buf_text(&problem->entry));
        /* EvalPlus runs a solution by itself. */
        sample->bare = sample->whole && !sample->extracted && problem->method == MF_BY_REFERENCE;
    }
}

int mf_sample_read(mf_sample_code *out, json_object *object, const mf_problem *problem,
                   const mf_languages *languages, mf_error *err)
{
    *out = (mf_sample_code){.code = MF_BUF(MF_MAX_CODE),
                            .language_name = problem->language_name,
                            .language = problem->language};
    const char *own_language = mf_json_string(object, "language");
    if (own_language && problem->method == MF_BY_OUTPUT) {
        out->language_name = own_language;
        out->language = mf_language_find(languages, own_language, false);
    }
    const field *source = find_field(object);
    if (!source)
        return mf_invalid(err,
                          "a sample needs its code in completion, solution, generation or code");
    if (!mf_json_get(object, source->name))
        return mf_invalid(err, "%s is null; give \"\" to score a missing answer as a failure",
                          source->name);
    const char *text = mf_json_string(object, source->name);
    if (!text)
        return mf_invalid(err, "%s must be a string; give each sample a row of its own",
                          source->name);
    size_t len = (size_t)json_object_get_string_len(mf_json_get(object, source->name));
    if (len > MF_MAX_CODE)
        return mf_invalid(err, "%s is above the limit of %s", source->name,
                          mf_format_size(MF_MAX_CODE).text);

    int found = mf_chat_extract(&out->code, text, out->language, mf_buf_text(&problem->entry));
    if (found < 0 || (!found && mf_buf_add(&out->code, text, len) < 0))
        return mf_no_memory(err);
    out->extracted = found;
    fit(out, problem, source->may_be_whole || out->extracted);
    return 0;
}
