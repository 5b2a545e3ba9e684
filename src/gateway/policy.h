/* The policy file: what each role may do. docs/policy.md gives the format. */
#pragma once

#include "gateway/jwt.h"
#include "runtime/runtime.h"

typedef enum {
    MF_EXECUTE_CODE,
    MF_RUN_COMMAND,
    MF_READ_FILE,
    MF_WRITE_FILE,
    MF_LIST_FILES,
    MF_START_SESSION,
    MF_END_SESSION,
    MF_TOOL_COUNT /* also stands for no tool */
} mf_tool;

/* A set of tools has this bit for each. */
#define MF_TOOL(tool) (1U << (unsigned)(tool))
#define MF_FILE_TOOLS (MF_TOOL(MF_READ_FILE) | MF_TOOL(MF_WRITE_FILE) | MF_TOOL(MF_LIST_FILES))

#define MF_MAX_SESSIONS 1024

/* NULL for MF_TOOL_COUNT, which is what an unknown name finds. */
const char *mf_tool_name(mf_tool tool);
mf_tool mf_tool_find(const char *name);

/* Which calls need approval. An empty list does not narrow the rule. */
typedef struct {
    unsigned tools;
    mf_strv programs, paths;
} mf_rule;

typedef struct {
    char *name;
    unsigned tools;
    mf_strv runtimes; /* names, never aliases */
    mf_strv programs, paths, hosts, secrets, packages;
    mf_limits limits;
    int64_t sessions;
    mf_rule *rules;
    size_t rule_count;
} mf_policy_role;

typedef struct {
    mf_policy_role *roles;
    size_t role_count;
    mf_jwt jwt; /* its issuer is NULL if there is none */
    mf_strv approver;
    int64_t approval_ms;
    bool audit_code;
    char *directory; /* the file's, which paths in it start from */
} mf_policy;

#define mf_auto_policy MF_CLEANUP(mf_policy_free)

/* Each starts from a zeroed policy, which must be freed even after a failure. */
int mf_policy_parse(mf_policy *out, const char *text, size_t len, const mf_runtimes *runtimes,
                    mf_error *err);
/* Parses the file, and reads the keys that it names. */
int mf_policy_load(mf_policy *out, const char *path, const mf_runtimes *runtimes, mf_error *err);
/* What stands in for a file: one role, with every tool, runtime, program and path. */
int mf_policy_default(mf_policy *out, const mf_runtimes *runtimes, mf_error *err);
void mf_policy_free(mf_policy *policy);

bool mf_programs_allow(const mf_strv *programs, const char *program);
/* By the last part of the path, or /bin/rm would get past a rule for rm. */
bool mf_programs_resemble(const mf_strv *programs, const char *program);
bool mf_paths_match(const mf_strv *globs, const char *path);
