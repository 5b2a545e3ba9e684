#include "sandbox/check.h"

#include "engine/container.h"
#include "sandbox/spec.h"

#include <string.h>

#define CGROUP_FIX(controller) "enable the " controller " cgroup controller; " MF_ROOTLESS_FIX

/* gVisor's /proc is its own, and mf_gvisor_detect has asked the engine about the two limits. */
static bool unseen_in_gvisor(const char *name)
{
    return strcmp(name, "masked_proc") == 0 || strcmp(name, "swap") == 0 ||
           strcmp(name, "cpu_quota_us") == 0;
}

void mf_check_facts(mf_check out[MF_CHECKS], json_object *facts, const mf_limits *limits)
{
    const struct {
        const char *name, *protection, *fix;
        int64_t least, most;
    } rules[MF_CHECKS] = {
        {"pid", "a process namespace", MF_ENGINE_FIX, 1, 1},
        {"uid", "a non-root user", MF_ENGINE_FIX, MF_SANDBOX_UID, MF_SANDBOX_UID},
        {"gid", "a non-root group", MF_ENGINE_FIX, MF_SANDBOX_UID, MF_SANDBOX_UID},
        {"capabilities", "no capabilities", MF_ENGINE_FIX, 0, 0},
        {"no_new_privileges", "no-new-privileges", MF_ENGINE_FIX, 1, 1},
        {"seccomp", "mayfly's seccomp filter", "use a kernel and an engine built with seccomp", 1,
         1},
        {"read_only_root", "a read-only root", MF_ENGINE_FIX, 1, 1},
        /* The kernel rounds a size up to whole pages. */
        {"mounts", "sized, nosuid and nodev mounts", MF_ENGINE_FIX, 1, limits->disk + 64 * MF_KIB},
        {"masked_proc", "Docker's masked /proc paths", MF_ENGINE_FIX, 1, 1},
        {"core_size", "no core dumps", MF_ENGINE_FIX, 0, 0},
        {"open_files", "the open-file limit", MF_ENGINE_FIX, 1, MF_OPEN_FILES},
        {"interfaces", "no network", MF_ENGINE_FIX, 0, 0},
        {"memory", "the memory limit", CGROUP_FIX("memory"), 1, limits->memory},
        {"swap", "no swap", "boot the engine's kernel with swapaccount=1", 0, 0},
        {"cpu_quota_us", "the CPU limit", CGROUP_FIX("cpu"), 1, limits->millicpus * 100},
        {"pids", "the process limit", CGROUP_FIX("pids"), 1, limits->pids + 2},
    };
    for (size_t i = 0; i < MF_CHECKS; i++) {
        int64_t found = mf_json_int(facts, rules[i].name, -1);
        bool held = (found >= rules[i].least && found <= rules[i].most) ||
                    (mf_json_bool(facts, "gvisor") && unseen_in_gvisor(rules[i].name));
        out[i] = (mf_check){rules[i].name, rules[i].protection, rules[i].fix, held, found};
    }
}

int mf_check_require(json_object *facts, const mf_limits *limits, mf_error *err)
{
    mf_check checks[MF_CHECKS];
    mf_check_facts(checks, facts, limits);
    for (size_t i = 0; i < MF_CHECKS; i++)
        if (!checks[i].held)
            return mf_fail(err, MAYFLY_EENGINE,
                           "nothing was run, since the engine did not give the container %s: %s",
                           checks[i].protection, checks[i].fix);
    return 0;
}
