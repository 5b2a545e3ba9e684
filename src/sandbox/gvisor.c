#include "sandbox/gvisor.h"

#include <string.h>

static bool is_runsc(json_object *info, const char *name)
{
    json_object *runtime = mf_json_get(mf_json_get(info, "Runtimes"), name);
    const char *path = mf_json_string(runtime, "path");
    /* From Docker 23 it may be a containerd shim, which can also be named with no entry. */
    const char *shim = runtime ? mf_json_string(runtime, "runtimeType") : name;
    if (path && *path)
        return strstr(basename(path), "runsc");
    return shim && strstr(shim, "containerd") && strstr(shim, "runsc");
}

/* A name with a dot may be a containerd shim, which needs no entry. */
static int check_known(json_object *info, const char *name, mf_error *err)
{
    json_object *runtimes = mf_json_get(info, "Runtimes");
    if (!runtimes || mf_json_get(runtimes, name) || strchr(name, '.'))
        return 0;
    return mf_invalid(
        err,
        "the engine has no OCI runtime \"%s\"; register it under \"runtimes\" in its daemon.json",
        name);
}

int mf_gvisor_detect(bool *out, mf_engine *engine, const char *oci_runtime, const mf_cancel *cancel,
                     mf_error *err)
{
    static const char *const limits[] = {"MemoryLimit", "SwapLimit", "CpuCfsQuota", "PidsLimit"};
    json_object *info = NULL;
    if (*oci_runtime &&
        (mf_engine_info(&info, engine, cancel, err) < 0 || check_known(info, oci_runtime, err) < 0))
        return -1;
    *out = info && is_runsc(info, oci_runtime);
    for (size_t i = 0; *out && i < MF_COUNT(limits); i++)
        if (!mf_json_bool(info, limits[i]))
            return mf_fail(err, MAYFLY_EENGINE,
                           "nothing was run, since the engine cannot give gVisor its %s: enable "
                           "the cpu, memory and pids cgroup controllers, and swap accounting",
                           limits[i]);
    return 0;
}
