#include "eval/program.h"

#include "eval/golang.h"

#include <string.h>

#define MAX_PROGRAM (MF_MAX_CODE + MF_MAX_RECORD)

static void replace(mf_buf *text, const char *old, const char *new)
{
    mf_buf changed = MF_BUF(text->max);
    const char *rest = mf_buf_text(text);
    for (const char *at; (at = strstr(rest, old)); rest = at + strlen(old)) {
        mf_buf_add(&changed, rest, (size_t)(at - rest));
        mf_buf_puts(&changed, new);
    }
    mf_buf_puts(&changed, rest);
    changed.failed |= text->failed;
    mf_buf_free(text);
    *text = changed;
}

static void add_rule(mf_buf *out, json_object *rules, const char *key)
{
    const char *text = mf_json_string(rules, key);
    mf_buf_puts(out, text ? text : "");
    mf_json_each(mf_json_get(rules, key), line)
        mf_buf_printf(out, "%s\n", json_object_get_string(line));
}

/*
 * Adds all of the prompt before the function, unless a whole program needs none of it. A helper
 * that the program defines too gets another name.
 */
static bool add_preamble(mf_buf *out, const mf_problem *problem, const char *code)
{
    const mf_language *language = problem->language;
    const char *rest = mf_buf_text(&problem->prompt);
    const char *end = mf_find_definition(language, rest, mf_buf_text(&problem->entry));
    if (!end || end == rest || mf_language_standalone(language, code))
        return false;
    mf_definition helper = {.next = rest};
    while (mf_next_definition(&helper, language) && helper.line < end) {
        const char *name = mf_find_word(helper.line, helper.name);
        if (name && name < helper.next && mf_find_definition(language, code, helper.name)) {
            mf_buf_printf(out, "%.*smayfly_", (int)(name - rest), rest);
            rest = name;
        }
    }
    mf_buf_add(out, rest, (size_t)(end - rest));
    return true;
}

static void add_whole(mf_buf *out, const mf_problem *problem, const mf_sample_code *sample)
{
    const mf_language *language = problem->language;
    mf_auto_buf mf_buf code = MF_BUF(out->max);
    mf_buf_puts(&code, mf_buf_text(&sample->code));
    mf_json_members(mf_json_get(language->rules, "renames"), rename)
        replace(&code, rename.key, json_object_get_string(rename.val));
    bool preamble = add_preamble(out, problem, mf_buf_text(&code));
    mf_buf_puts(out, mf_buf_text(&code));
    out->failed |= code.failed;
    if (preamble)
        add_rule(out, language->rules, "closer");

    /* MultiPL-E's tests close the function themselves, and later whatever is around it. */
    const char *tests = mf_buf_text(&problem->tests);
    if (tests[strspn(tests, " \t\r\n")] != '}')
        return;
    for (int i = mf_json_get(language->rules, "closer") ? 2 : 1; i > 0 && !out->failed; i--) {
        const char *brace = strrchr(mf_buf_text(out), '}');
        if (brace)
            mf_buf_cut(out, (size_t)(brace - out->data));
    }
}

static void add_body(mf_buf *out, const mf_problem *problem, const mf_sample_code *sample,
                     const char *evidence)
{
    const mf_language *language = problem->language;
    if (sample->whole) {
        add_whole(out, problem, sample);
    } else {
        mf_buf_puts(out, mf_buf_text(&problem->prompt));
        mf_buf_add(out, mf_buf_text(&sample->code), sample->code.len);
    }
    mf_buf_puts(out, "\n");
    add_rule(out, language->rules, "between");
    add_rule(out, mf_json_get(language->rules, "redirects"), mf_buf_text(&problem->entry));
    mf_buf_puts(out, mf_buf_text(&problem->tests));

    mf_auto_buf mf_buf tail = MF_BUF(out->max);
    const char *main_name = mf_json_string(language->rules, "main");
    add_rule(&tail, language->rules, "tail");
    replace(&tail, "{evidence}", evidence);
    replace(&tail, "{main}", main_name ? main_name : "");
    mf_buf_printf(out, "%s%s", mf_buf_text(&tail), mf_buf_text(&problem->imports));
    out->failed |= tail.failed;
}

static int set_command(mf_strv *command, json_object *rules, const char *key, mf_error *err)
{
    json_object *words = mf_json_get(rules, key);
    return words ? mf_json_want_strings(command, words, key, err) : 0;
}

int mf_program_job(mf_job *job, const mf_problem *problem, const mf_sample_code *sample,
                   const char *evidence, mf_error *err)
{
    json_object *rules = problem->language->rules;
    json_object *imports = mf_json_get(rules, "imports");
    mf_auto_buf mf_buf program = MF_BUF(MAX_PROGRAM);
    if (imports) {
        mf_auto_buf mf_buf body = MF_BUF(MAX_PROGRAM);
        add_body(&body, problem, sample, evidence);
        if (body.failed ||
            mf_go_program(&program, mf_json_string(rules, "head"), body.data, imports) < 0)
            return mf_no_memory(err);
    } else {
        add_rule(&program, rules, "head");
        add_body(&program, problem, sample, evidence);
    }
    if (program.failed || mf_set_string(&job->code_name, mf_json_string(rules, "file")) < 0)
        return mf_no_memory(err);
    if (set_command(&job->compile, rules, "compile", err) < 0 ||
        set_command(&job->run, rules, "run", err) < 0)
        return -1;
    return mf_job_set_code(job, program.data, program.len, err);
}
