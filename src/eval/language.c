#include "eval/language.h"

#include "base/assets.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Only the start of a line is matched, which bounds the cost of a pattern. */
#define MAX_LINE 400

static int add(mf_languages *all, const char *name, json_object *entry, bool multipl_e)
{
    mf_auto_json json_object *rules = NULL;
    if (json_object_deep_copy(entry, &rules, NULL) < 0)
        return -1;
    mf_json_members(multipl_e ? mf_json_get(entry, "multipl-e") : NULL, member)
        mf_json_set(rules, member.key, json_object_get(member.val));

    mf_language *language = &all->items[all->count];
    const char *standalone = mf_json_string(rules, "standalone");
    if (regcomp(&language->definition, mf_json_string(rules, "definition"), REG_EXTENDED) != 0)
        return -1;
    if (standalone && regcomp(&language->standalone, standalone, REG_EXTENDED | REG_NEWLINE) != 0) {
        regfree(&language->definition);
        return -1;
    }
    language->name = name;
    language->multipl_e = multipl_e;
    language->rules = mf_steal(&rules);
    all->count++;
    return 0;
}

int mf_languages_load(mf_languages *out, mf_error *err)
{
    *out = (mf_languages){0};
    const mf_asset *asset = mf_asset_find("src/eval/languages.json");
    if (mf_json_parse(&out->table, asset->data, asset->size, err) < 0)
        return -1;
    out->items = calloc(2 * (size_t)json_object_object_length(out->table), sizeof *out->items);
    if (!out->items)
        return mf_no_memory(err);
    mf_json_members(out->table, entry)
        if (add(out, entry.key, entry.val, false) < 0 || add(out, entry.key, entry.val, true) < 0)
            return mf_no_memory(err);
    return 0;
}

void mf_languages_free(mf_languages *languages)
{
    for (size_t i = 0; i < languages->count; i++) {
        mf_language *language = &languages->items[i];
        regfree(&language->definition);
        if (mf_json_get(language->rules, "standalone"))
            regfree(&language->standalone);
        json_object_put(language->rules);
    }
    free(languages->items);
    json_object_put(languages->table);
    *languages = (mf_languages){0};
}

bool mf_language_is(const mf_language *language, const char *name)
{
    mf_json_each(mf_json_get(language->rules, "aliases"), alias)
        if (strcasecmp(json_object_get_string(alias), name) == 0)
            return true;
    return strcasecmp(language->name, name) == 0;
}

const mf_language *mf_language_find(const mf_languages *languages, const char *name, bool multipl_e)
{
    for (size_t i = 0; i < languages->count; i++) {
        const mf_language *language = &languages->items[i];
        if (language->multipl_e == multipl_e && mf_language_is(language, name))
            return language;
    }
    return NULL;
}

bool mf_language_standalone(const mf_language *language, const char *code)
{
    return mf_json_get(language->rules, "standalone") &&
           regexec(&language->standalone, code, 0, NULL, 0) == 0;
}

bool mf_next_definition(mf_definition *cursor, const mf_language *language)
{
    int64_t group = mf_json_int(language->rules, "name_group", 1);
    while (*cursor->next) {
        cursor->line = cursor->next;
        size_t len = strcspn(cursor->line, "\n");
        cursor->next += len + (cursor->line[len] == '\n');
        char line[MAX_LINE + 1] = "";
        memcpy(line, cursor->line, MF_MIN(len, MAX_LINE));
        regmatch_t groups[4];
        if (regexec(&language->definition, line, MF_COUNT(groups), groups, 0) == 0) {
            snprintf(cursor->name, sizeof cursor->name, "%.*s",
                     (int)(groups[group].rm_eo - groups[group].rm_so), line + groups[group].rm_so);
            return true;
        }
    }
    return false;
}

const char *mf_find_definition(const mf_language *language, const char *code, const char *name)
{
    const char *found = NULL;
    mf_definition cursor = {.next = code};
    while (mf_next_definition(&cursor, language))
        if (strcmp(cursor.name, name) == 0)
            found = cursor.line;
    return found;
}

static bool in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

const char *mf_find_word(const char *code, const char *word)
{
    size_t len = strlen(word);
    for (const char *at = code; len && (at = strstr(at, word)); at += len)
        if ((at == code || !in_name(at[-1])) && !in_name(at[len]))
            return at;
    return NULL;
}
