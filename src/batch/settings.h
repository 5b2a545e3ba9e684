/* All that a run's rows depend on, but for its records. */
#pragma once

#include "batch/runner.h"

/* Adds a member for each thing that is set. Files and variables are hashed, and secrets only named.
 */
int mf_settings_describe(json_object *out, const mf_run *run, mf_error *err);
