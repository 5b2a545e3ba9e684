/* SandboxFusion's POST /run_code, translated to and from a call. */
#pragma once

#include "gateway/call.h"

/* Builds the call's job, or refuses the call. */
void mf_fusion_read(mf_tool_call *call, json_object *request, const mf_runtimes *runtimes);
/* For a call that ran. `wanted` is the request's fetch_files. */
json_object *mf_fusion_reply(const mf_tool_call *call, json_object *wanted);
