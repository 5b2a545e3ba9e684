/*
 * A trial runs one job twice: through mayfly, and straight through the engine in a container whose
 * spec the test has weakened. mayfly itself has no way to weaken one.
 */
#pragma once

#include "sandbox/box.h"
#include "sandbox/client.h"
#include "support/shell.h"

typedef struct {
    mf_client *client;
    mf_job job;
    mf_shape shape;
    json_object *spec, *host; /* the real spec and its HostConfig, for the test to change */
    mf_result result;         /* of the job under mayfly */
    mf_buf output;
} trial;

/* Both give a trial that lasts until the test ends. Names are of doctor's probes. */
trial *trial_of_probes(const char *names, mf_limits limits);
trial *trial_of_code(const char *python);

/* Each gives standard output, valid until the next call. */
const char *run_protected(trial *it);
const char *run_weakened(trial *it);

/* Starts the supervisor in the trial's spec. */
mf_box *start_supervisor(trial *it);
/* Fails the test unless the start-up check refuses the spec, for this fact. */
void assert_refused(trial *it, const char *fact);

/* Sets a member to the value that `json` spells. */
void change(json_object *object, const char *key, const char *json);
/* Replaces text in one of the spec's tmpfs options, or in its seccomp profile. */
void change_mount(trial *it, const char *path, const char *from, const char *to);
void change_profile(trial *it, const char *from, const char *to);
