/* Go refuses an import that is missing, unused, repeated or late, so a program's are rebuilt. */
#pragma once

#include "base/json.h"

/*
 * Appends the package clause, the imports that are used, `head`, and `source` without its own
 * package and import lines. The imports come from those lines and from the list `candidates`.
 */
int mf_go_program(mf_buf *out, const char *head, const char *source, json_object *candidates);
