/* A call as JSON, for the audit log and the approval command. docs/policy.md gives the format. */
#pragma once

#include "gateway/call.h"

typedef enum {
    MF_DIGESTS,   /* of code, input and files */
    MF_WITH_CODE, /* and the code itself */
    MF_IN_FULL,   /* and the input, the files and the variables' values */
} mf_detail;

/* Who asks for what. All that the caller wrote is under "request". */
json_object *mf_record_request(const mf_tool_call *call, const char *id, const char *event,
                               mf_detail detail);
/* The verdict and the usage. What the caller or the job wrote is under "error" and "egress". */
json_object *mf_record_outcome(const mf_tool_call *call, const char *id, int64_t elapsed_us);
