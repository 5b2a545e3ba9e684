#include "runtime/recipe.h"
#include "support/shell.h"

#include <stdio.h>

#define PIN "@sha256:0000000000000000000000000000000000000000000000000000000000000000"
#define MINIMAL "\"file\": \"a.x\", \"run\": [\"x\"]"

Test(manifest, a_dropped_in_manifest_is_a_runtime)
{
    /* It has bash's recipe and name, and so needs no image of its own. */
    assert_exit(
        sh("mkdir -p mayfly/runtimes; printf '\\xef\\xbb\\xbf' >mayfly/runtimes/bash.json\n"
           "sed 's/\\[\"bash\", /[\"awk\", \"-f\", /; s/\".bash\"/\".awk\"/; s/$/\\r/' " SOURCE_DIR
           "/image/bash.json >>mayfly/runtimes/bash.json"),
        0);
    put("a.awk", "BEGIN { print 6 * 7 }");
    cr_assert_str_eq(sh("XDG_CONFIG_HOME=$PWD mayfly run a.awk").out, "42\n");

    put("mayfly/runtimes/typo.json", "{" MINIMAL ", \"limit\": {}}");
    outcome run = sh("XDG_CONFIG_HOME=$PWD mayfly run a.awk");
    assert_exit(run, 125);
    assert_has(run.err, "runtimes/typo.json: ");
    assert_has(run.err, "limit");
}

Test(manifest, one_that_replaces_a_built_in_runtime_wins_over_the_others)
{
    put("mayfly/runtimes/bash.json",
        "{" MINIMAL ", \"default\": true, \"aliases\": [\"py\"], \"extensions\": [\".rs\"]}");
    put("mayfly/runtimes/python.json", "{" MINIMAL "}");
    setenv("XDG_CONFIG_HOME", scratch(), 1);
    MF_CLEANUP(mf_runtimes_free) mf_runtimes all = {0};
    const mf_runtime *found[3] = {0};
    cr_assert(mf_runtimes_load(&all, NULL) == 0 &&
              mf_runtime_find(&found[0], &all, NULL, NULL) == 0 &&
              mf_runtime_find(&found[1], &all, "py", NULL) == 0 &&
              mf_runtime_for_file(&found[2], &all, "a.rs", NULL) == 0);
    for (size_t i = 0; i < MF_COUNT(found); i++)
        cr_expect_str_eq(found[i]->name, "bash");
}

Test(manifest, mistakes_are_named)
{
    static const char *const cases[][2] = {
        {"[]", "manifest"},
        {"{\"run\": [\"x\"]}", "\"file\" is missing"},
        {"{\"file\": \"a\"}", "\"run\" is missing"},
        {"{\"file\": \"a\", \"run\": \"x\"}", "run"},
        {"{\"file\": \"../a\", \"run\": [\"x\"]}", "plain file name"},
        {"{" MINIMAL ", \"default\": 1}", "true or false"},
        {"{" MINIMAL ", \"env\": [\"A\"]}", "NAME=VALUE"},
        {"{" MINIMAL ", \"extensions\": [\"rb\"]}", "extension"},
        {"{" MINIMAL ", \"limits\": {\"memory\": \"lots\"}}", "limits"},
        {"{" MINIMAL ", \"image\": {\"package\": []}}", "package"},
        {"{" MINIMAL ", \"image\": {\"packages\": [\"a;b\"]}}", "Debian package"},
        {"{" MINIMAL ", \"image\": {\"packages\": [\"--x\"]}}", "Debian package"},
        {"{" MINIMAL ", \"image\": {\"prepare\": [\"none\"]}}", "own scripts"},
        {"{" MINIMAL ", \"image\": {\"helpers\": [\"pyhton\"]}}", "own folders"},
        {"{" MINIMAL ", \"image\": {\"base\": \"debian:12\"}}", "pinned"},
        {"{" MINIMAL ", \"image\": {\"base\": \"a\\nRUN b" PIN "\"}}", "pinned"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        MF_CLEANUP(mf_runtime_free) mf_runtime runtime = {0};
        mf_error err = {0};
        cr_assert_eq(mf_runtime_parse(&runtime, "x", cases[i][0], strlen(cases[i][0]), &err), -1);
        assert_has(err.message, cases[i][1]);
    }
}

Test(manifest, a_damaged_manifest_is_read_or_refused_with_a_reason)
{
    const mf_asset *asset = mf_asset_find("image/python.json");
    unsigned seed = 11;
    int refused = 0;
    for (int round = 0; round < 3000; round++) {
        mf_auto_free char *text = strdup(asset->data);
        text[(size_t)rand_r(&seed) % asset->size] = "\"{}[],:a1 /"[rand_r(&seed) % 11];
        MF_CLEANUP(mf_runtime_free) mf_runtime runtime = {0};
        mf_error err = {0};
        mf_image image = {0};
        if (mf_runtime_parse(&runtime, "x", text, asset->size, &err) == 0)
            cr_assert_eq(mf_recipe_name_top(&image, &runtime, NULL), 0);
        else
            refused += err.code == MAYFLY_EINVALID;
        cr_assert(image.tag[0] || err.message[0]);
    }
    cr_assert(refused > 500 && refused < 3000);
}

static mf_image named(const char *image, bool base)
{
    char text[256];
    snprintf(text, sizeof text, "{" MINIMAL ", \"image\": {%s}}", image);
    MF_CLEANUP(mf_runtime_free) mf_runtime runtime = {0};
    mf_image out = {0};
    cr_assert_eq(mf_runtime_parse(&runtime, "x", text, strlen(text), NULL), 0);
    cr_assert_eq((base ? mf_recipe_name_base : mf_recipe_name_top)(&out, &runtime, NULL), 0);
    return out;
}

Test(manifest, each_input_renames_its_layer_and_no_lower_one)
{
    const char *slow[] = {"\"packages\": [\"a\"]", "\"base_packages\": [\"a\"]",
                          "\"setup\": [\"a\"]", "\"prepare\": [\"go\"]", "\"base\": \"a" PIN "\""};
    const char *quick[] = {"\"finish\": [\"a\"]", "\"helpers\": [\"java\"]"};
    for (size_t i = 0; i < MF_COUNT(slow); i++) {
        cr_assert_neq(strcmp(named(slow[i], true).tag, named("", true).tag), 0);
        cr_assert_neq(strcmp(named(slow[i], false).tag, named("", false).tag), 0);
    }
    for (size_t i = 0; i < MF_COUNT(quick); i++) {
        cr_assert_eq(strcmp(named(quick[i], true).tag, named("", true).tag), 0);
        cr_assert_neq(strcmp(named(quick[i], false).tag, named("", false).tag), 0);
    }
}

Test(manifest, placeholders_are_filled_in_once)
{
    mf_auto_strv mf_strv words = {0};
    mf_auto_strv mf_strv out = {0};
    mf_strv_add(&words, "{file} {stem} {cpus} {memory_mb} {other}");
    const mf_limits limits = {.millicpus = 1001, .memory = MF_GIB};
    cr_assert_eq(mf_runtime_expand(&out, &words, "a.b/{cpus}.x.py", &limits), 0);
    cr_assert_str_eq(out.items[0], "a.b/{cpus}.x.py {cpus}.x 2 1024 {other}");
}

Test(manifest, a_mirror_stands_in_for_docker_hub_only)
{
    static const char *const cases[][3] = {
        {"python:3@d", "", "python:3@d"},
        {"python:3@d", "https://m.example/hub/", "m.example/hub/library/python:3@d"},
        {"team/x@d", "m:5000", "m:5000/team/x@d"},
        {"other.example/x@d", "m:5000", "other.example/x@d"},
        {"python@d", "mirror", ""},
        {"python@d", "m.example x", ""},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        mf_auto_buf mf_buf out = MF_BUF(1024);
        cr_assert_eq(mf_recipe_reference(&out, cases[i][0], cases[i][1], NULL),
                     *cases[i][2] ? 0 : -1);
        cr_assert_str_eq(mf_buf_text(&out), cases[i][2]);
    }
}
