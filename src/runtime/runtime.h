/* Languages as data: the manifests in image/ and in the user's config directory. */
#pragma once

#include "base/limits.h"

/* How a runtime's image is made. */
typedef struct {
    char *base;            /* pinned by digest */
    mf_strv base_packages; /* stand in for what `base` holds, where no registry is used */
    mf_strv packages;
    mf_strv without;         /* dependencies of theirs that are not needed */
    mf_strv prepare, setup;  /* scripts in image/prepare, then commands: run in the base */
    mf_strv helpers, finish; /* folders in image/helpers, then commands: for the top layer */
} mf_recipe;

/* Commands, env and server_env may hold {file}, {stem}, {cpus} and {memory_mb}. */
typedef struct {
    char *name;
    mf_strv aliases, extensions;
    char *file;      /* what code is saved as when it has no name of its own, such as main.py */
    mf_strv compile; /* empty for an interpreter; it runs in /work and leaves its output there */
    mf_strv run;     /* the job's arguments follow */
    mf_strv env;     /* NAME=VALUE, on top of the image's own */
    mf_limits limits, compile_limits;

    /* If there is any, `run` with this added to its environment is a fork server. */
    mf_strv server_env;
    /* Prefixes of the variables that change how the interpreter starts, and so forbid forking. */
    mf_strv startup_env;
    /* If there is one, the command that keeps a session's variables. */
    mf_strv kernel;

    bool is_default;
    mf_recipe recipe;
} mf_runtime;

/* Reads a manifest strictly. *out must be freed even after a failure. */
int mf_runtime_parse(mf_runtime *out, const char *name, const char *text, size_t len,
                     mf_error *err);
void mf_runtime_free(mf_runtime *runtime);

/* Unchanging once loaded, so threads may share it. */
typedef struct {
    mf_runtime *items;
    size_t count;
} mf_runtimes;

int mf_runtimes_load(mf_runtimes *out, mf_error *err);
void mf_runtimes_free(mf_runtimes *runtimes);
/* By name or alias; NULL finds the default runtime. The error lists the names. */
int mf_runtime_find(const mf_runtime **out, const mf_runtimes *runtimes, const char *name,
                    mf_error *err);
/* By the extension of a file name. */
int mf_runtime_for_file(const mf_runtime **out, const mf_runtimes *runtimes, const char *file,
                        mf_error *err);
/* Appends `words` with their placeholders filled in. {cpus} is rounded up to a whole number. */
int mf_runtime_expand(mf_strv *out, const mf_strv *words, const char *file,
                      const mf_limits *limits);
