#include "eval/formats.h"

#include "base/text.h"
#include "eval/exact.h"
#include "sandbox/compare.h"

#include <stdio.h>
#include <string.h>

/* EvalPlus's limits for a whole suite and for one call. */
#define PLUS_TIMEOUT_MS 60000
#define PLUS_CALL_SECONDS 4

/* One problem being read. The first error stays, so that a run of reads needs one check. */
typedef struct {
    mf_problem *problem;
    json_object *object;
    const mf_record *record;
    const mf_languages *languages;
    const char *language;
    mf_error error;
} reading;

#define refuse(r, ...) \
    ((r)->error.code ? (void)0 : mf_error_set(&(r)->error, MAYFLY_EINVALID, __VA_ARGS__))

static bool has(const reading *r, const char *key)
{
    return mf_json_get(r->object, key) != NULL;
}

static void append(reading *r, mf_buf *out, const char *text, size_t len)
{
    out->max = MF_MAX_RECORD;
    if (mf_buf_add(out, text, len) < 0)
        refuse(r, "it does not fit in memory");
}

/* Appends a string, or a list of strings as lines. Null is nothing. */
static void append_text(reading *r, mf_buf *out, json_object *value, const char *what)
{
    if (json_object_is_type(value, json_type_string))
        append(r, out, json_object_get_string(value), (size_t)json_object_get_string_len(value));
    else if (value && !json_object_is_type(value, json_type_array))
        refuse(r, "%s must be text, or a list of lines", what);
    mf_json_each(value, line) {
        append_text(r, out, line, what);
        append(r, out, "\n", 1);
    }
}

static void optional(reading *r, mf_buf *out, const char *key)
{
    append_text(r, out, mf_json_get(r->object, key), key);
}

static void required(reading *r, mf_buf *out, const char *key)
{
    size_t before = out->len;
    optional(r, out, key);
    const char *text = mf_buf_text(out) + before;
    text += strspn(text, " \t\r\n");
    if (!*text)
        refuse(r, "a problem in %s format needs a %s that is not empty", r->problem->format, key);
    /* An export by way of CSV does this. As code it is a literal, which every sample passes. */
    if (text[0] == '[' && text[1] && strchr("\"'{]\n", text[1]))
        refuse(r, "%s is a list inside a string; make it a JSON list", key);
}

/* From its own field, or an id such as Go/12, or else -l. */
static void choose_language(reading *r, bool multipl_e)
{
    char prefix[32];
    snprintf(prefix, sizeof prefix, "%.*s", (int)strcspn(r->problem->id, "/"), r->problem->id);
    const char *name = mf_json_string(r->object, "language");
    if (!name && strchr(r->problem->id, '/') && mf_language_find(r->languages, prefix, false))
        name = prefix;
    if (!name)
        name = r->language;
    if (mf_set_string(&r->problem->language_name, name) < 0)
        refuse(r, "it does not fit in memory");
    r->problem->language = mf_language_find(r->languages, name, multipl_e);
    if (!r->problem->language && r->problem->method != MF_BY_OUTPUT)
        refuse(r,
               "tests in %.40s cannot be judged: the languages are Python, JavaScript, C++, Java, "
               "Go, Rust and Bash, or any runtime for problems on standard input and output",
               name);
}

static bool in_python(const reading *r)
{
    return r->problem->language && mf_json_bool(r->problem->language->rules, "judge");
}

static void want_python(reading *r)
{
    choose_language(r, false);
    if (!in_python(r))
        refuse(r, "%s problems are in Python, not %.40s", r->problem->format,
               r->problem->language_name);
}

static void set_entry(reading *r, const char *name)
{
    mf_buf_cut(&r->problem->entry, 0);
    append(r, &r->problem->entry, name, strlen(name));
}

static void read_prompt(reading *r)
{
    mf_problem *problem = r->problem;
    problem->continued = true;
    optional(r, &problem->prompt, "prompt");
    optional(r, &problem->entry, "entry_point");
    optional(r, &problem->solution, "canonical_solution");
    if (!problem->language)
        return;
    /* Some of HumanEvalPack's entry points are not the function that the prompt opens. */
    const char *prompt = mf_buf_text(&problem->prompt);
    if (problem->entry.len && (!has(r, "declaration") ||
                               mf_find_definition(problem->language, prompt, problem->entry.data)))
        return;
    mf_definition cursor = {.next = prompt};
    while (mf_next_definition(&cursor, problem->language))
        set_entry(r, cursor.name);
}

static void read_humaneval(reading *r)
{
    mf_problem *problem = r->problem;
    choose_language(r, false);
    read_prompt(r);
    required(r, &problem->tests, "test");
    optional(r, &problem->imports, "test_setup");
    append(r, &problem->imports, "\n", 1);
    optional(r, &problem->imports, "import");
    if (!in_python(r) || r->error.code)
        return;
    const char *tests = mf_buf_text(&problem->tests);
    if (mf_find_definition(problem->language, tests, "check") && !strstr(tests, "\ncheck(")) {
        if (!problem->entry.len)
            refuse(r, "its test defines check, so it needs an entry_point to call that with");
        if (mf_buf_printf(&problem->tests, "\ncheck(%s)\n", mf_buf_text(&problem->entry)) < 0)
            refuse(r, "it does not fit in memory");
    } else if (!has(r, "declaration") && has(r, "entry_point") && !strstr(tests, "\ncheck(") &&
               !mf_find_word(tests, mf_buf_text(&problem->entry))) {
        refuse(r, "its test neither defines check nor uses %.100s", mf_buf_text(&problem->entry));
    }
}

static void read_pack(reading *r)
{
    r->problem->supplied = "modules";
    read_humaneval(r);
}

static void read_plus(reading *r)
{
    mf_problem *problem = r->problem;
    if (has(r, "assertion"))
        refuse(r, "this form of MBPP+ loses the types of its inputs; use the one whose tests are "
                  "code, MbppPlus-OriginFmt.jsonl.gz");
    if (!mf_json_length(mf_json_get(r->object, "base_input")) || !has(r, "plus_input") ||
        !has(r, "canonical_solution") || !has(r, "entry_point"))
        refuse(r, "a HumanEval+ problem needs base_input, plus_input, entry_point and "
                  "canonical_solution");
    problem->timeout_ms = PLUS_TIMEOUT_MS;
    problem->call_seconds = PLUS_CALL_SECONDS;
    want_python(r);
    read_prompt(r);
    append(r, &problem->record, r->record->text.data, r->record->text.len);
}

static void read_mbpp(reading *r)
{
    mf_problem *problem = r->problem;
    want_python(r);
    optional(r, &problem->prompt, "test_imports");
    optional(r, &problem->solution, "code");
    /* After the sample, since it may use a class that the sample defines. */
    optional(r, &problem->tests, "test_setup_code");
    append(r, &problem->tests, "\n", 1);
    size_t setup = problem->tests.len;
    required(r, &problem->tests, "test_list");
    optional(r, &problem->plus_tests, "test");
    if (r->error.code)
        return;
    /* The entry point is whichever of the solution's names the asserts use first. */
    const char *first = NULL;
    mf_definition cursor = {.next = mf_buf_text(&problem->solution)};
    while (mf_next_definition(&cursor, problem->language)) {
        const char *use = mf_find_word(problem->tests.data + setup, cursor.name);
        if (use && (!first || use < first)) {
            first = use;
            set_entry(r, cursor.name);
        }
    }
}

static void read_multipl_e(reading *r)
{
    choose_language(r, true);
    read_prompt(r);
    required(r, &r->problem->tests, "tests");
}

static mf_test *add_case(reading *r)
{
    mf_test *test = MF_PUSH(r->problem->cases, r->problem->case_count);
    if (!test)
        refuse(r, "it does not fit in memory");
    return test;
}

static void add_streams(reading *r, json_object *input, json_object *expected)
{
    mf_test *test = add_case(r);
    if (!expected)
        refuse(r, "test %zu has no expected output", r->problem->case_count);
    if (test) {
        append_text(r, &test->input, input, "a test's input");
        append_text(r, &test->expected, expected, "a test's expected output");
    }
}

static void append_json(reading *r, mf_buf *out, json_object *value)
{
    size_t len = 0;
    const char *text = mf_json_text(value, &len);
    append(r, out, text, len);
}

static void add_call(reading *r, json_object *arguments, json_object *expected)
{
    mf_test *test = add_case(r);
    if (!json_object_is_type(arguments, json_type_array))
        refuse(r, "input %zu must be a list of arguments", r->problem->case_count);
    r->problem->boxed &= mf_json_length(expected) == 1;
    if (test) {
        append_json(r, &test->input, arguments);
        append_json(r, &test->expected, expected);
    }
}

/* APPS, as published, holds JSON inside strings. Returns a new reference. */
static json_object *unwrap(reading *r, json_object *value, const char *what)
{
    if (!json_object_is_type(value, json_type_string))
        return json_object_get(value);
    json_object *inner = NULL;
    mf_error err;
    size_t len = (size_t)json_object_get_string_len(value);
    if (len && mf_json_parse_marked(&inner, json_object_get_string(value), len, &err) < 0)
        refuse(r, "%s is %.500s", what, err.message);
    return inner;
}

static void read_apps_cases(reading *r, json_object *cases)
{
    mf_problem *problem = r->problem;
    json_object *inputs = mf_json_get(cases, "inputs");
    json_object *outputs = mf_json_get(cases, "outputs");
    const char *function = mf_json_string(cases, "fn_name");
    if (mf_json_length(inputs) != mf_json_length(outputs)) {
        refuse(r, "it has %zu inputs but %zu outputs", mf_json_length(inputs),
               mf_json_length(outputs));
        return;
    }
    if (function && *function) {
        problem->method = MF_BY_CALL;
        problem->supplied = "names";
        problem->boxed = true;
        set_entry(r, function);
        want_python(r);
    } else {
        choose_language(r, false);
    }
    mf_json_each(inputs, input) {
        json_object *output = json_object_array_get_idx(outputs, input_index);
        (problem->method == MF_BY_CALL ? add_call : add_streams)(r, input, output);
    }
}

static void read_apps(reading *r)
{
    mf_auto_json json_object *exact = NULL;
    json_object *field = mf_json_get(r->object, "input_output");
    if (!json_object_is_type(field, json_type_string) &&
        mf_json_parse_marked(&exact, r->record->text.data, r->record->text.len, &r->error) == 0)
        field = mf_json_get(exact, "input_output");
    mf_auto_json json_object *cases = unwrap(r, field, "input_output");
    read_apps_cases(r, cases);

    mf_auto_json json_object *all = unwrap(r, mf_json_get(r->object, "solutions"), "solutions");
    if (mf_json_length(all))
        append_text(r, &r->problem->solution, json_object_array_get_idx(all, 0), "a solution");
    else
        optional(r, &r->problem->solution, "canonical_solution");
}

static void read_streams(reading *r)
{
    static const char *const keys[] = {"stdin", "expected", NULL};
    choose_language(r, false);
    optional(r, &r->problem->solution, "canonical_solution");
    mf_json_each(mf_json_get(r->object, "tests"), test) {
        if (r->error.code || mf_json_want_keys(test, keys, "a test", &r->error) < 0)
            return;
        add_streams(r, mf_json_get(test, "stdin"), mf_json_get(test, "expected"));
    }
    if (!r->problem->case_count)
        refuse(r, "it has no tests");
}

typedef struct {
    const char *name;
    const char *field, *other_field; /* that a problem in this format has */
    json_type type;                  /* of `field`; null is any */
    mf_method method;
    void (*read)(reading *r);
} format;

/* The first that fits is taken, so richer formats come before those whose fields they share. */
static const format formats[] = {
    {"HumanEval+", "plus_input", NULL, json_type_null, MF_BY_REFERENCE, read_plus},
    {"HumanEval+", "base_input", NULL, json_type_null, MF_BY_REFERENCE, read_plus},
    {"MBPP+", "test_list", "test", json_type_null, MF_BY_TESTS, read_mbpp},
    {"MBPP (sanitized)", "test_list", "test_imports", json_type_null, MF_BY_TESTS, read_mbpp},
    {"MBPP", "test_list", NULL, json_type_null, MF_BY_TESTS, read_mbpp},
    {"APPS", "input_output", NULL, json_type_null, MF_BY_OUTPUT, read_apps},
    {"input and output", "tests", NULL, json_type_array, MF_BY_OUTPUT, read_streams},
    {"MultiPL-E", "tests", "prompt", json_type_string, MF_BY_TESTS, read_multipl_e},
    {"HumanEvalPack", "test", "declaration", json_type_null, MF_BY_TESTS, read_pack},
    {"HumanEval", "test", "prompt", json_type_null, MF_BY_TESTS, read_humaneval},
};

static const format *recognise(const reading *r)
{
    for (const format *f = formats; f < formats + MF_COUNT(formats); f++) {
        json_object *value = mf_json_get(r->object, f->field);
        if (value && (f->type == json_type_null || json_object_is_type(value, f->type)) &&
            (!f->other_field || has(r, f->other_field)))
            return f;
    }
    return NULL;
}

/* EvalPlus's tests as code use numpy, and make hundreds of calls. */
static void notice_numpy(mf_problem *problem)
{
    const mf_buf *tests = problem->plus_tests.len ? &problem->plus_tests : &problem->tests;
    problem->needs_numpy = strstr(mf_buf_text(tests), "import numpy") != NULL;
    if (problem->plus_tests.len ||
        (problem->needs_numpy && strstr(mf_buf_text(tests), "def assertion(")))
        problem->timeout_ms = PLUS_TIMEOUT_MS;
}

int mf_format_read(mf_problem *problem, json_object *object, const mf_record *record,
                   const mf_languages *languages, const char *language, mf_error *err)
{
    reading r = {problem, object, record, languages, language, {0}};
    const format *found = recognise(&r);
    if (!found)
        return mf_invalid(err, "this is not a problem in a known format: it needs prompt and test "
                               "(HumanEval), test_list (MBPP), input_output (APPS) or tests");
    problem->format = found->name;
    problem->method = found->method;
    problem->supplied = "";
    found->read(&r);
    json_object *tolerance = mf_json_get(r.object, "tolerance");
    if (tolerance && !r.error.code)
        mf_tolerance_from_json(&r.problem->tolerance, tolerance, &r.error);
    if (r.error.code)
        return mf_fail(err, r.error.code, "%s", r.error.message);
    if (in_python(&r))
        notice_numpy(problem);
    return 0;
}
