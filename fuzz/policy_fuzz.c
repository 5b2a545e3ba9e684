/* A policy file. It is only parsed, so the keys and the approver that it names are not opened. */
#include "fuzz.h"

#include "gateway/grant.h"
#include "gateway/tools.h"

void fuzz(const char *text, size_t len)
{
    static json_object *tools;
    CHECK(tools || mf_tools_load(&tools, NULL) == 0);
    mf_auto_policy mf_policy policy = {0};
    mf_error err = {0};
    if (mf_policy_parse(&policy, text, len, fuzz_runtimes(), &err) < 0) {
        CHECK(err.code == MAYFLY_EINVALID && *err.message);
        return;
    }
    for (size_t i = 0; i < policy.role_count; i++) {
        const mf_policy_role *role = &policy.roles[i];
        MF_CLEANUP(mf_grant_free) mf_grant grant = {0};
        mf_paths_match(&role->paths, "data/a.txt");
        if (mf_grant_make(&grant, &policy, role, &MF_JOB, fuzz_runtimes(), &err) < 0)
            continue;
        fuzz_check_job(&grant.base, &role->hosts);
        fuzz_check_json(mf_tools_list(tools, &grant, 60000));
    }
}
