#include "support/jobs.h"

json_object *run_python(const char *options, const char *code)
{
    put("job.py", code);
    outcome run = shf("mayfly run --json %s job.py", options);
    cr_assert(*run.out, "exit %d: %s", run.code, run.err);
    return parsed(run.out);
}
