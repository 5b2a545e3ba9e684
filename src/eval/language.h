/*
 * What judging needs to know about each language, from languages.json. An entry is named after its
 * runtime, and its "multipl-e" object replaces members for problems in that style.
 *
 *   aliases     other names, in problem files and on Markdown fences
 *   judge       the Python judge runs the tests, and only the next five members apply
 *   timeout     seconds for a sample, without compiling
 *   definition  matches a line that defines a function; group `name_group` is its name
 *   import_starts   how a line that imports may begin
 *   missing     precedes the name of a module that could not be imported
 *   probe       tests that pass, to show that the image can judge at all
 *   head, between, tail   go around the sample and the tests; a list is lines. The tail writes
 *               {evidence} to descriptor 3 once the tests have passed, and may use {main}
 *   redirects   by entry point, text that keeps the tests from calling a library's function of
 *               that name in place of the sample's
 *   file, compile, run    in place of the runtime's
 *   imports     Go's packages, imported when used
 *   assertion   output that means that a test failed, and not that the program crashed
 * For a sample that is a whole program:
 *   renames     text to replace, so that its own main does not clash with the tests'
 *   standalone  matches a line showing that it needs nothing from the prompt
 *   closer      ends what the prompt opened around the function
 */
#pragma once

#include "base/json.h"

#include <regex.h>

typedef struct {
    const char *name;
    bool multipl_e;
    json_object *rules;
    regex_t definition, standalone;
} mf_language;

/* Unchanging once loaded, so threads may share it. */
typedef struct {
    json_object *table;
    mf_language *items;
    size_t count;
} mf_languages;

int mf_languages_load(mf_languages *out, mf_error *err);
void mf_languages_free(mf_languages *languages);
/* By name or alias, in any case; NULL if there is none. */
const mf_language *mf_language_find(const mf_languages *languages, const char *name,
                                    bool multipl_e);
bool mf_language_is(const mf_language *language, const char *name);
bool mf_language_standalone(const mf_language *language, const char *code);

/* Start with {.next = code}. */
typedef struct {
    const char *next;
    const char *line; /* where the definition starts */
    char name[128];
} mf_definition;

bool mf_next_definition(mf_definition *cursor, const mf_language *language);
/* The line of the last definition of `name`, or NULL. */
const char *mf_find_definition(const mf_language *language, const char *code, const char *name);
/* The first place where `word` is not part of a longer name, or NULL. */
const char *mf_find_word(const char *code, const char *word);
