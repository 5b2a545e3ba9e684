/* --pip: packages installed once, in a sandbox, into a cached image layer. */
#pragma once

#include "sandbox/client.h"

bool mf_pip_supports(const mf_runtime *runtime);
/* Fails unless spec is a requirement that names a package: no option, URL or path. */
int mf_pip_check(const char *spec, mf_error *err);
/* Appends a requirement, or for "@FILE" those in that file. */
int mf_pip_add(mf_strv *specs, const char *argument, mf_error *err);
/* Finds or builds `base` with the job's packages on top. It may run jobs on the client. */
int mf_pip_image(mf_image *out, mf_client *client, const mf_job *job, const mf_image *base,
                 const mf_cancel *cancel, mf_error *err);
