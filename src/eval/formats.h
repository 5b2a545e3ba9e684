/* Telling a problem's format from its fields, and reading it. */
#pragma once

#include "eval/problem.h"

/* Fills in all but the id. `language` is for a problem that names none. */
int mf_format_read(mf_problem *problem, json_object *object, const mf_record *record,
                   const mf_languages *languages, const char *language, mf_error *err);
