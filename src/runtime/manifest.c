/* Reading one runtime's manifest. */
#include "runtime/runtime.h"

#include "base/text.h"
#include "runtime/recipe.h"

#include <stddef.h>
#include <string.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"
#define MAX_NAME 40
#define DEFAULT_BASE        \
    "debian:bookworm-slim@" \
    "sha256:abd67ffcfa541b485a3dff59865ab629aa048a6c613e639d36e7456b0b229241"

static bool made_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

/* It becomes part of an image's name. */
static bool is_name(const char *text)
{
    size_t len = strlen(text);
    return made_of(text, LOWER DIGITS "-") && len <= MAX_NAME && text[0] != '-' &&
           text[len - 1] != '-';
}

static bool is_extension(const char *text)
{
    return text[0] == '.' && text[1] && !strchr(text, '/');
}

static bool is_variable(const char *text)
{
    return text[0] != '=' && strchr(text, '=');
}

static bool is_package(const char *text)
{
    return made_of(text, LOWER DIGITS "+.-") && strchr(LOWER DIGITS, text[0]);
}

static bool is_script(const char *text)
{
    return mf_recipe_script(text) != NULL;
}

static bool is_pinned(const char *text)
{
    const char *digest = strstr(text, "@sha256:");
    return made_of(text, LOWER DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._-/:@") && digest &&
           digest != text && strlen(digest + 8) == 64 && made_of(digest + 8, DIGITS "abcdef");
}

typedef struct {
    const char *key;
    size_t offset;
    bool (*valid)(const char *text);
    const char *wanted;
} list_field;

static const list_field runtime_lists[] = {
    {"aliases", offsetof(mf_runtime, aliases), NULL, NULL},
    {"extensions", offsetof(mf_runtime, extensions), is_extension, "an extension such as .rb"},
    {"compile", offsetof(mf_runtime, compile), NULL, NULL},
    {"run", offsetof(mf_runtime, run), NULL, NULL},
    {"env", offsetof(mf_runtime, env), is_variable, "NAME=VALUE"},
    {"server_env", offsetof(mf_runtime, server_env), is_variable, "NAME=VALUE"},
    {"startup_env", offsetof(mf_runtime, startup_env), NULL, NULL},
    {"kernel", offsetof(mf_runtime, kernel), NULL, NULL},
    {0},
};

static const list_field recipe_lists[] = {
    {"base_packages", offsetof(mf_recipe, base_packages), is_package, "a Debian package's name"},
    {"packages", offsetof(mf_recipe, packages), is_package, "a Debian package's name"},
    {"without", offsetof(mf_recipe, without), is_package, "a Debian package's name"},
    {"prepare", offsetof(mf_recipe, prepare), is_script, "one of mayfly's own scripts"},
    {"setup", offsetof(mf_recipe, setup), NULL, NULL},
    {"helpers", offsetof(mf_recipe, helpers), mf_recipe_has_helpers, "one of mayfly's own folders"},
    {"finish", offsetof(mf_recipe, finish), NULL, NULL},
    {0},
};

static mf_strv *list_in(void *owner, const list_field *field)
{
    return (mf_strv *)((char *)owner + field->offset);
}

static int read_lists(void *owner, const list_field *fields, json_object *object, mf_error *err)
{
    for (const list_field *field = fields; field->key; field++) {
        json_object *value = mf_json_get(object, field->key);
        mf_strv *list = list_in(owner, field);
        if (value && mf_json_want_strings(list, value, field->key, err) < 0)
            return -1;
        for (size_t i = 0; field->valid && i < list->count; i++)
            if (!field->valid(list->items[i]))
                return mf_invalid(err, "\"%s\" in %s is not %s", list->items[i], field->key,
                                  field->wanted);
    }
    return 0;
}

static int read_string(char **out, json_object *object, const char *key, const char *fallback,
                       mf_error *err)
{
    json_object *value = mf_json_get(object, key);
    const char *text = fallback;
    if (value && mf_json_want_string(&text, value, key, err) < 0)
        return -1;
    if (!text)
        return mf_invalid(err, "\"%s\" is missing", key);
    return mf_set_string(out, text) < 0 ? mf_no_memory(err) : 0;
}

static int read_limits(mf_limits *out, json_object *object, const char *key, mf_error *err)
{
    json_object *value = mf_json_get(object, key);
    return value && mf_limits_from_json(out, value, err) < 0 ? mf_context(err, "%s", key) : 0;
}

static int read_recipe(mf_recipe *out, json_object *object, mf_error *err)
{
    static const char *const keys[] = {"base",  "base_packages", "packages", "without", "prepare",
                                       "setup", "helpers",       "finish",   NULL};
    if ((object && mf_json_want_keys(object, keys, "image", err) < 0) ||
        read_lists(out, recipe_lists, object, err) < 0 ||
        read_string(&out->base, object, "base", DEFAULT_BASE, err) < 0)
        return -1;
    if (!is_pinned(out->base))
        return mf_invalid(err, "base must be pinned by digest, as NAME@sha256:DIGEST");
    return 0;
}

int mf_runtime_parse(mf_runtime *out, const char *name, const char *text, size_t len, mf_error *err)
{
    static const char *const keys[] = {
        "default", "aliases",        "extensions", "file",        "compile", "run",   "env",
        "limits",  "compile_limits", "server_env", "startup_env", "kernel",  "image", NULL};
    *out = (mf_runtime){0};
    if (!is_name(name))
        return mf_invalid(err, "name the file with up to %d lower-case letters, digits and hyphens",
                          MAX_NAME);
    if (mf_set_string(&out->name, name) < 0)
        return mf_no_memory(err);

    size_t mark = mf_utf8_mark(text, len);
    mf_auto_json json_object *object = NULL;
    if (mf_json_parse(&object, text + mark, len - mark, err) < 0 ||
        mf_json_want_keys(object, keys, "a manifest", err) < 0 ||
        read_lists(out, runtime_lists, object, err) < 0 ||
        read_string(&out->file, object, "file", NULL, err) < 0 ||
        read_limits(&out->limits, object, "limits", err) < 0 ||
        read_limits(&out->compile_limits, object, "compile_limits", err) < 0 ||
        read_recipe(&out->recipe, mf_json_get(object, "image"), err) < 0)
        return -1;

    json_object *is_default = mf_json_get(object, "default");
    if (is_default && !json_object_is_type(is_default, json_type_boolean))
        return mf_invalid(err, "default must be true or false");
    out->is_default = mf_json_bool(object, "default");
    if (!out->run.count)
        return mf_invalid(err, "\"run\" is missing; give a command such as [\"ruby\", \"{file}\"]");
    if (strchr(".-", out->file[0]) || strchr(out->file, '/'))
        return mf_invalid(err, "file must be a plain file name, such as main.rb");
    return 0;
}

void mf_runtime_free(mf_runtime *runtime)
{
    for (const list_field *field = runtime_lists; field->key; field++)
        mf_strv_free(list_in(runtime, field));
    for (const list_field *field = recipe_lists; field->key; field++)
        mf_strv_free(list_in(&runtime->recipe, field));
    free(runtime->name);
    free(runtime->file);
    free(runtime->recipe.base);
    *runtime = (mf_runtime){0};
}
