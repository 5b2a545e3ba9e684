#include "batch/counts.h"

#include "sandbox/result.h"

#include <inttypes.h>
#include <string.h>

int mf_row_verdict(json_object *row)
{
    const char *name = mf_json_string(row, "status");
    int status = -1;
    for (int each = 0; name && each < MF_WRONG_ANSWER && status < 0; each++)
        if (strcmp(name, mf_status_name((mayfly_status)each)) == 0)
            status = each;
    json_object *passed = mf_json_get(row, "passed");
    if (!json_object_is_type(passed, json_type_boolean))
        return status;
    if (json_object_get_boolean(passed))
        return MAYFLY_OK;
    if (status >= 0)
        return status == MAYFLY_OK ? MF_WRONG_ANSWER : status;
    const char *result = mf_json_string(row, "result");
    return result && strcmp(result, "timed out") == 0 ? MAYFLY_TIMEOUT : MAYFLY_FAILED;
}

const char *mf_verdict_name(int verdict)
{
    if (verdict == MF_WRONG_ANSWER)
        return "wrong_answer";
    return verdict == MAYFLY_OK ? "passed" : mf_status_name((mayfly_status)verdict);
}

int64_t mf_counts_faults(const mf_counts *counts)
{
    return counts->verdicts[MAYFLY_INVALID] + counts->verdicts[MAYFLY_CANCELLED] +
           counts->verdicts[MAYFLY_SANDBOX_ERROR];
}

int mf_counts_describe(mf_buf *out, const mf_counts *counts)
{
    const char *separator = "";
    for (int verdict = 0; verdict < MF_VERDICTS; verdict++) {
        if (counts->verdicts[verdict] == 0)
            continue;
        mf_buf_printf(out, "%s%" PRId64 " %s", separator, counts->verdicts[verdict],
                      mf_verdict_name(verdict));
        separator = ", ";
    }
    return out->failed ? -1 : 0;
}
