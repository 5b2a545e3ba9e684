/* Tries each protection from inside real containers. */
#pragma once

#include "sandbox/client.h"

/* The caller sets this variable, and a probe checks that it does not reach the job. */
#define MF_CANARY "MAYFLY_CANARY"

/* Makes `job` run the probes in probes.py with these names, under limits that they can pass. */
int mf_probe_job(mf_job *job, const mf_strv *names, mf_error *err);

/* Gives the report that docs/doctor.md describes. A protection that is missing is no failure. */
int mf_doctor(json_object **out, mf_client *client, const char *oci_runtime,
              const mf_cancel *cancel, mf_error *err);
